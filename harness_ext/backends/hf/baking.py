"""Folding edits into a model's weights, so that any engine serves them with no plugin."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from harness_ext.backends.hf.edits import applying
from harness_ext.backends.hf.layout import InputOf, Layout, linear_layers, tensor_of, trial_logits
from harness_ext.errors import UserError
from harness_ext.modifiers.affine import Step, fold
from harness_ext.modifiers.edits import SITE_EDITS, AddUnits, Edit, SiteEdit
from harness_ext.modifiers.sites import Site

BAKEABLE = frozenset[type[Edit]](SITE_EDITS)
# Other architectures have such switches too, but vLLM may skip their biases without a word.
_BIAS_SWITCHES = {"llama": ("attention_bias", "mlp_bias")}
_OPEN_GATE = 16.0  # Every usual activation passes it unchanged, and dividing by it is exact.
_OTHER_ROUTE = "Use --model ext, or `modify` in an application."


@torch.no_grad()
def bake(layout: Layout, edits: Sequence[Edit]) -> None:
    """Change the weights in place, and check that the logits are the edited model's."""
    for edit in edits:
        if isinstance(edit, SiteEdit) and (edit.is_scoped or edit.keep_norm):
            raise UserError(
                f"Cannot bake {edit.site}: weights treat all tokens alike and cannot keep a norm. "
                "Drop `positions`, `skip_first` and `keep_norm`, or use --model ext or `modify`."
            )
    with applying(layout, edits):
        expected = _logits(layout)
    after: list[tuple[Any, Step]] = []
    before: list[tuple[Any, Step]] = []
    # In the order in which the model computes them, where two sites meet in one layer.
    order = ("heads", "linear", "mlp", "residual")
    for site, steps in sorted(
        fold(edits, layout.info).items(), key=lambda e: order.index(e[0].kind)
    ):
        module, step = layout.outputs[site].module, steps[0]
        if isinstance(module, InputOf):
            before += [(module.consumer, step) for step in steps]
        elif site.kind == "linear":
            after += [(module, step) for step in steps]
        elif site.kind == "residual":
            after.append((_last_in_stream(layout, site, steps), step))
        elif len(steps) > 1:
            down = _after_ungated_activation(layout, site)
            before += [(down, step) for step in steps]
        else:
            gate, down = _around_activation(layout, site, step)
            # A forced unit's gate is held open, and its value goes into the next layer's column.
            forced = step.shift != 0
            after.append((gate, replace(step, scale=1.0 * ~forced, shift=forced * _OPEN_GATE)))
            scale = np.where(forced, step.shift / _OPEN_GATE, step.scale)
            before.append((down, replace(step, scale=scale, shift=0 * scale)))
    for layer, _ in after + before:
        if type(layer) not in (nn.Linear, Conv1D) or layer.weight.is_meta:
            raise UserError(
                f"Cannot bake into a {type(layer).__name__} that is quantised, adapted or "
                "offloaded. Load plain weights."
            )
    shifted = [layer for layer, step in after + before if step.shift.any()]
    _add_biases(layout.model, [layer for layer in shifted if layer.bias is None])
    for layer, step in reversed(before):
        _absorb(layer, step, on_input=True)
    for layer, step in after:
        _absorb(layer, step, on_input=False)
    tolerance = 1e-3 if layout.logits.dtype.itemsize >= 4 else 0.1
    if not (_logits(layout) - expected).std() <= tolerance * expected.std():
        raise UserError("The baked model's logits are not the edited model's. Use --model ext.")


def _logits(layout: Layout) -> torch.Tensor:
    return trial_logits(layout.model).float()


def _weight(layer: Any) -> torch.Tensor:
    """Give a layer's weight as outputs by inputs."""
    weight: torch.Tensor = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
    return weight


def _absorb(layer: Any, step: Step, on_input: bool) -> None:
    """Make a linear layer compute what it did with `step` applied to its input or its output."""
    weight = _weight(layer).float()
    scale, shift, read, write = (
        weight.new_tensor(part) for part in (step.scale, step.shift, step.read, step.write)
    )
    bias = weight.new_zeros(len(weight)) if layer.bias is None else layer.bias.float()
    if on_input:
        weight, bias = weight * scale + weight @ write.T @ read, bias + weight @ shift
    else:
        weight = weight * scale[:, None] + write.T @ (read @ weight)
        bias = bias * scale + shift + read @ bias @ write
    _weight(layer).copy_(weight)
    if layer.bias is not None:
        layer.bias.copy_(bias)


def _last_in_stream(layout: Layout, site: Site, steps: Sequence[Step]) -> nn.Module:
    """Find the linear layer whose output is added, as it is, to the residual stream."""
    if len(steps) > 1 or (steps[0].scale != 1).any():
        raise UserError(
            f"No weight sets, scales or projects {site}; only adding to it can be baked. "
            + _OTHER_ROUTE
        )
    layer = layout.outputs[site].module
    inside = {module for _, module in linear_layers(layer)}
    last = [s for s, output in layout.outputs.items() if output.module in inside][-1]
    before = _recorded(layout, layer)[1]
    step = 4 * float(before.abs().max())
    with applying(layout, [AddUnits(last, step)]):
        moved = _recorded(layout, layer)[1] - before
    if not torch.allclose(moved, torch.full_like(moved, step), rtol=0.02):
        raise UserError(
            f"Cannot bake {site}: this architecture puts a norm, a factor or experts between "
            "its last linear layer and the residual stream. Use --model ext."
        )
    return layout.outputs[last].module


def _mlp_layers(layout: Layout, activation: nn.Module) -> list[nn.Module]:
    mlp = next(module for module in layout.model.modules() if activation in module.children())
    return [module for _, module in linear_layers(mlp)]


def _after_ungated_activation(layout: Layout, site: Site) -> nn.Module:
    activation = layout.outputs[site].module
    outputs = _recorded(layout, activation)[1]
    for layer in _mlp_layers(layout, activation):
        if torch.equal(_recorded(layout, layer)[0], outputs):
            return layer
    raise UserError(
        f"Cannot bake a low-rank edit at {site}: its MLP is gated, so no weight reads those "
        f"units as they are. {_OTHER_ROUTE}"
    )


def _around_activation(layout: Layout, site: Site, step: Step) -> tuple[nn.Module, nn.Module]:
    if ((step.scale != 0) & (step.shift != 0)).any():
        raise UserError(
            f"No weight adds to {site}; only setting or scaling it can be baked. {_OTHER_ROUTE}"
        )
    activation = layout.outputs[site].module
    layers = _mlp_layers(layout, activation)
    inputs = _recorded(layout, activation)[0]
    gates = [layer for layer in layers if torch.equal(_recorded(layout, layer)[1], inputs)]
    if not gates or _weight(layers[-1]).shape[1] != len(step.scale):
        raise UserError(f"Cannot bake {site}: its MLP's layers are fused. Use --model ext.")
    return gates[0], layers[-1]


def _recorded(layout: Layout, module: nn.Module) -> tuple[torch.Tensor, torch.Tensor]:
    """Record a module's first input and its output on the trial tokens."""
    seen = []

    def record(module: nn.Module, inputs: Any, output: Any) -> None:
        seen.append((inputs[0].float().clone(), tensor_of(output).float().clone()))

    with module.register_forward_hook(record):
        _logits(layout)
    return seen[0]


def _add_biases(model: Any, needing: Sequence[nn.Module]) -> None:
    """Switch biases on in the config, and give each layer that then has one a bias of zero."""
    modules: Mapping[str, Any] = dict(model.named_modules())
    lacking = {path for path, module in modules.items() if module in needing}
    for switch in _BIAS_SWITCHES.get(model.config.model_type, ()):
        config = deepcopy(model.config)
        setattr(config, switch, True)
        with torch.device("meta"):
            biased = {name.removesuffix(".bias") for name in type(model)(config).state_dict()}
        gained = {path for path in biased & modules.keys() if modules[path].bias is None}
        if gained & lacking:
            setattr(model.config, switch, True)
            for layer in map(modules.__getitem__, gained):
                layer.bias = nn.Parameter(layer.weight.new_zeros(layer.out_features))
            lacking -= gained
    if lacking:
        raise UserError(
            f"These edits need a bias in {min(lacking)}, and the {model.config.model_type} "
            "architecture has none there that every engine loads. Use --model ext."
        )
