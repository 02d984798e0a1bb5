"""Finding a checkpoint's sites, in transformers' terms, without loading its weights."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from accelerate import init_empty_weights
from safetensors import safe_open
from torch._subclasses.fake_tensor import FakeTensorMode
from transformers import AutoConfig, AutoTokenizer
from transformers.utils.hub import cached_file

from harness_ext.backends.hf.layout import find_layout, trial_tokens, weight_sample
from harness_ext.backends.hf.loading import auto_class
from harness_ext.errors import UserError, brief
from harness_ext.io.files import read_text
from harness_ext.modifiers.sites import ModelInfo, Site


@dataclass(frozen=True)
class Checkpoint:
    info: ModelInfo
    layers: str
    """The path of the list of decoder layers, in the base model."""


def describe(name: str, arguments: Mapping[str, Any]) -> Checkpoint:
    """Find a checkpoint's sites, given the `arguments` of lm-eval's `vllm` model."""
    trust = {"trust_remote_code": bool(arguments.get("trust_remote_code"))}
    source = {"revision": arguments.get("revision"), "cache_dir": arguments.get("download_dir")}
    try:
        config = AutoConfig.from_pretrained(name, **source, **trust)
        repository, revision = arguments.get("tokenizer"), arguments.get("tokenizer_revision")
        tokenizer = AutoTokenizer.from_pretrained(repository or name, revision=revision, **trust)
        with init_empty_weights(include_buffers=False):
            # On the meta device, grouped experts exist only in bfloat16.
            model = auto_class(config).from_config(config, dtype=torch.bfloat16, **trust)
        sample = _embedding_sample(model, name, source)
        model.to("meta").eval()
        # transformers leaves out its checks on values only for fake tensors.
        with FakeTensorMode(allow_non_fake_inputs=True):
            layout = find_layout(model, tokenizer)
        first = layout.outputs[Site.residual(0)].module
    except Exception as error:  # Each architecture fails in its own way.
        raise UserError(
            f"Cannot find the sites of {name} for vLLM ({brief(error)}). "
            "Check the name, or use base=hf."
        ) from None
    path = next(path for path, module in model.base_model.named_modules() if module is first)
    return Checkpoint(replace(layout.info, weight_sample=sample), path.removesuffix(".0"))


@torch.no_grad()
def _embedding_sample(model: Any, name: str, source: dict[str, Any]) -> tuple[float, ...]:
    """Return the weight sample. Without safetensors it is empty, and needs `any_weights`."""
    embeddings = model.get_input_embeddings()
    path = next(path for path, module in model.named_modules() if module is embeddings)
    ending = f"{path.rpartition('.')[2]}.weight"
    optional = source | {"_raise_exceptions_for_missing_entries": False}
    shards = ["model.safetensors"]
    if index := cached_file(name, "model.safetensors.index.json", **optional):
        files = json.loads(read_text(Path(index)))["weight_map"]
        shards = [shard for key, shard in files.items() if key.endswith(ending)]
    for shard in filter(None, (cached_file(name, shard, **optional) for shard in shards)):
        with safe_open(shard, "pt") as file:
            for key in [key for key in file.keys() if key.endswith(ending)]:  # noqa: SIM118
                if (table := file.get_slice(key)).get_shape() == list(embeddings.weight.shape):
                    rows = torch.stack([table[token] for token in trial_tokens(model.config)])
                    # Through the module, which in some models scales its rows.
                    embeddings.padding_idx = None
                    weights, ids = {"weight": rows.float()}, torch.arange(len(rows))
                    return weight_sample(torch.func.functional_call(embeddings, weights, ids))
    return ()
