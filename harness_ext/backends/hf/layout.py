"""Finding the sites of a transformers model from its module tree and one trial pass."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import nn

from harness_ext.backends.hf.passes import on_trial
from harness_ext.errors import UserError, brief
from harness_ext.modifiers.sites import ModelInfo, Site

ACTIVATION = re.compile(r"gelu|silu|relu|swish|mish|activation", re.IGNORECASE)
# Routed experts get their tokens in another order, even when one of them gets them all.
ROUTED_EXPERTS = re.compile(r"(^|\.)experts(\.|$)")
OTHER_MODALITY = re.compile(r"vision|visual|image|audio|projector")
_MLP = re.compile(r"mlp|ffn|feed_?forward|intermediate|shared_expert")
_ATTENTION = re.compile(r"Attention|Attn|MLA")
_OUTPUT_PROJECTIONS = {"o_proj", "out_proj", "c_proj", "dense", "wo", "o"}
_TRIAL_TOKENS = 7


class InputOf(nn.Module):
    """Stands for a module whose output is another's input: a hook on it reads or replaces that."""

    def __init__(self, consumer: nn.Module) -> None:
        super().__init__()
        self.consumer = consumer

    def register_forward_hook(self, hook: Callable[..., Any], **options: Any) -> Any:
        def before(consumer: nn.Module, inputs: tuple[Any, ...]) -> Any:
            changed = hook(self, inputs, inputs[0]) if inputs else None
            return None if changed is None else (changed, *inputs[1:])

        return self.consumer.register_forward_pre_hook(before, **options)


@dataclass(frozen=True)
class Output:
    """A module that computes a site, and the form of what it returns."""

    module: nn.Module
    width: int
    device: torch.device
    dtype: torch.dtype


@dataclass(frozen=True)
class Layout:
    model: Any
    outputs: dict[Site, Output]
    logits: Output
    info: ModelInfo


def unwrap(model: Any) -> Any:
    """Return the transformers model inside a PEFT wrapper."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def adapter_reads_prompt(model: Any) -> bool:
    """Whether a PEFT wrapper does more than its layers do, as one with a learnt prompt does."""
    return any(
        config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None)
        for config in getattr(model, "peft_config", {}).values()
    )


def input_device(model: Any) -> torch.device:
    """Give the device for a model's inputs. accelerate takes them from the CPU if it offloads."""
    offloaded = model.device.type == "meta" and hasattr(model, "hf_device_map")
    return torch.device("cpu" if offloaded else model.device)


def tensor_of(output: Any) -> torch.Tensor:
    """Some layers return their hidden states first in a tuple."""
    tensor: torch.Tensor = output[0] if isinstance(output, tuple | list) else output
    return tensor


@torch.no_grad()
def find_layout(model: Any, tokenizer: Any = None, saved_config: Any = None) -> Layout:
    """Find the sites: modules that run once a pass, with one vector for each token.

    That leaves out what an edit could not reach at every position: experts that see only some
    tokens, a vision tower, and modules whose weights a fused kernel reads directly.
    `saved_config` is the checkpoint's own, in case the embeddings have been resized since.
    """
    model = unwrap(model)
    candidates = list(_candidates(model))
    seen: dict[int, list[Output | None]] = defaultdict(list)

    def observe(index: int, module: nn.Module, inputs: Any, output: Any) -> None:
        tensor = tensor_of(output)
        per_token = torch.is_tensor(tensor) and tensor.shape[:-1].numel() == _TRIAL_TOKENS
        seen[index].append(_describe(module, tensor) if per_token else None)

    tokens = torch.tensor([trial_tokens(model.config)], device=input_device(model))
    with ExitStack() as hooks:
        for index, (_, module) in enumerate(candidates):
            hooks.enter_context(module.register_forward_hook(partial(observe, index)))
        logits = trial_logits(model)
    outputs: dict[Site, Output] = {}
    for index, (site, _) in enumerate(candidates):
        if len(seen[index]) == 1 and (output := seen[index][0]):
            outputs.setdefault(site, output)

    heads = {}
    for index, layer in enumerate(decoder_layers(model)):
        if output := outputs.get(Site.heads(index)):
            attention = next(a for a, p in output_projections(layer) if p is output.module.consumer)
            heads[Site.heads(index)] = _count_heads(attention, output.width, model.config)

    def sample(config: Any) -> tuple[float, ...]:
        ids = trial_tokens(config)
        if tokens.is_meta or ids[-1] >= model.config.get_text_config().vocab_size:
            return ()
        return weight_sample(model.get_input_embeddings()(tokens.new_tensor(ids)))

    info = ModelInfo(
        model.config.name_or_path or type(model).__name__,
        {site: output.width for site, output in outputs.items()},
        logits.shape[-1],
        sample(model.config),
        tokenizer,
        sample(saved_config) if saved_config else (),
        heads,
    )
    return Layout(model, outputs, _describe(model, logits), info)


@torch.no_grad()
def trial_logits(model: Any) -> torch.Tensor:
    tokens = torch.tensor([trial_tokens(model.config)], device=input_device(model))
    inputs = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
    inputs |= {"decoder_input_ids": tokens} if model.config.is_encoder_decoder else {}
    try:
        with on_trial():
            logits: torch.Tensor = model(**inputs, use_cache=False).logits
    except UserError:
        raise
    except Exception as error:  # Each architecture fails in its own way.
        raise UserError(
            f"transformers cannot run this {model.config.model_type} model on text alone "
            f"({brief(error)}), so it cannot be modified."
        ) from error
    return logits


def trial_tokens(config: Any) -> list[int]:
    return [n * config.get_text_config().vocab_size // 16 for n in range(1, _TRIAL_TOKENS + 1)]


def weight_sample(embedded: torch.Tensor) -> tuple[float, ...]:
    """Sample the embeddings of the trial tokens."""
    return tuple(embedded[:, :32].flatten().tolist())


def _describe(module: nn.Module, tensor: torch.Tensor) -> Output:
    return Output(module, tensor.shape[-1], tensor.device, tensor.dtype)


def _candidates(model: Any) -> Iterator[tuple[Site, nn.Module]]:
    head = model.get_output_embeddings()
    for path, module in linear_layers(model.base_model):
        if module is not head and not ROUTED_EXPERTS.search(path):
            yield Site.linear(path), module
    for index, layer in enumerate(decoder_layers(model)):
        for _, projection in output_projections(layer):
            yield Site.heads(index), InputOf(projection)
        activations = {
            path: module
            for path, module in layer.named_modules()
            if ACTIVATION.search(type(module).__name__)
        }
        # A layer can have others: in a recurrent mixer, or for Gemma's per-layer inputs.
        for path, module in activations.items():
            if (len(activations) == 1 or _MLP.search(path)) and not ROUTED_EXPERTS.search(path):
                yield Site.mlp(index), module
        yield Site.residual(index), layer


def output_projections(layer: nn.Module) -> Iterator[tuple[nn.Module, nn.Module]]:
    """Find a layer's attention modules, each with the linear layer that joins its heads."""
    for module in layer.modules():
        if _ATTENTION.search(type(module).__name__):
            for name, child in module.named_children():
                if name in _OUTPUT_PROJECTIONS:
                    yield module, child


def _count_heads(attention: nn.Module, width: int, config: Any) -> int:
    """Ask the module first, since some models' layers differ from their config."""
    for name in ("v_head_dim", "head_dim", "head_size"):
        if isinstance(size := getattr(attention, name, None), int) and size and not width % size:
            return width // size
    return int(getattr(config.get_text_config(), "num_attention_heads", 0))


def linear_layers(parent: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    """Find them by attribute, so GPT-2's Conv1D, quantised layers and LoRA wrappers count."""
    for name, module in parent.named_children():
        if hasattr(module, "out_features") or hasattr(module, "nf"):
            yield prefix + name, module
        else:
            yield from linear_layers(module, f"{prefix}{name}.")


def decoder_layers(model: Any) -> nn.ModuleList:
    """Find the list of modules in the text's decoder that holds the most weights."""
    for root in (model.get_decoder(), model):  # Some models call another part their decoder.
        stacks = [
            module
            for path, module in root.named_modules()
            if isinstance(module, nn.ModuleList) and not OTHER_MODALITY.search(path)
        ]
        if stacks:
            return max(stacks, key=lambda stack: sum(w.numel() for w in stack.parameters()))
    return nn.ModuleList()
