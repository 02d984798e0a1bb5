"""Folding edits into a model's weights, so that any engine serves them with no plugin."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from harness_ext.backends.hf.edits import applying
from harness_ext.backends.hf.layout import Layout, linear_layers, tensor_of, trial_logits
from harness_ext.errors import UserError
from harness_ext.modifiers.affine import fold
from harness_ext.modifiers.edits import AddUnits, Edit, ScaleUnits, SetUnits
from harness_ext.modifiers.sites import Site

BAKEABLE = frozenset[type[Edit]]({SetUnits, AddUnits, ScaleUnits})
# Other architectures have such switches too, but vLLM may skip their biases without a word.
_BIAS_SWITCHES = {"llama": ("attention_bias", "mlp_bias")}
_OPEN_GATE = 16.0  # Every usual activation passes it unchanged, and dividing by it is exact.


@torch.no_grad()
def bake(layout: Layout, edits: Sequence[Edit]) -> None:
    """Change the weights in place, and check that the logits are the edited model's."""
    with applying(layout, edits):
        expected = _logits(layout)
    rows: list[tuple[Any, torch.Tensor, torch.Tensor]] = []
    columns: list[tuple[Any, torch.Tensor]] = []
    # In the order in which the model computes them, where two sites meet in one layer.
    order = ("linear", "mlp", "residual")
    for site, values in sorted(
        fold(edits, layout.info).items(), key=lambda e: order.index(e[0].kind)
    ):
        scale, shift = torch.from_numpy(values).float()
        if site.kind == "linear":
            rows.append((layout.outputs[site].module, scale, shift))
        elif site.kind == "residual":
            rows.append((_last_in_stream(layout, site, scale), scale, shift))
        else:
            gate, down = _around_activation(layout, site, scale, shift)
            # A forced unit's gate is held open, and its value goes into the next layer's column.
            forced = shift != 0
            rows.append((gate, (~forced).float(), forced * _OPEN_GATE))
            columns.append((down, torch.where(forced, shift / _OPEN_GATE, scale)))
    for layer in [entry[0] for entry in rows] + [entry[0] for entry in columns]:
        if type(layer) not in (nn.Linear, Conv1D) or layer.weight.is_meta:
            raise UserError(
                f"Cannot bake into a {type(layer).__name__} that is quantised, adapted or "
                "offloaded. Load plain weights."
            )
    _add_biases(
        layout.model, [layer for layer, _, shift in rows if shift.any() and layer.bias is None]
    )
    for layer, scale, shift in rows:
        _multiply(_weight(layer), scale[:, None])
        if layer.bias is not None:
            layer.bias.copy_(layer.bias.cpu().float() * scale + shift)
    for layer, scale in columns:
        _multiply(_weight(layer), scale)
    tolerance = 1e-3 if layout.logits.dtype.itemsize >= 4 else 0.1
    if not (_logits(layout) - expected).std() <= tolerance * expected.std():
        raise UserError("The baked model's logits are not the edited model's. Use --model ext.")


def _logits(layout: Layout) -> torch.Tensor:
    return trial_logits(layout.model).float()


def _weight(layer: Any) -> torch.Tensor:
    """Give a layer's weight as outputs by inputs."""
    weight: torch.Tensor = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
    return weight


def _multiply(weight: torch.Tensor, factors: torch.Tensor) -> None:
    weight.copy_(weight.float() * factors.to(weight.device))


def _last_in_stream(layout: Layout, site: Site, scale: torch.Tensor) -> nn.Module:
    """Find the linear layer whose output is added, as it is, to the residual stream."""
    if (scale != 1).any():
        raise UserError(f"No weight sets or scales {site}; only adding to it can be baked.")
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


def _around_activation(
    layout: Layout, site: Site, scale: torch.Tensor, shift: torch.Tensor
) -> tuple[nn.Module, nn.Module]:
    if ((scale != 0) & (shift != 0)).any():
        raise UserError(f"No weight adds to {site}; only setting or scaling it can be baked.")
    activation = layout.outputs[site].module
    mlp = next(module for module in layout.model.modules() if activation in module.children())
    layers = [module for _, module in linear_layers(mlp)]
    inputs = _recorded(layout, activation)[0]
    gates = [layer for layer in layers if torch.equal(_recorded(layout, layer)[1], inputs)]
    if not gates or _weight(layers[-1]).shape[1] != len(scale):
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
