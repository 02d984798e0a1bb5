"""The tensor operations that go into vLLM's model.

They have no branch on a value and keep their buffers' addresses, so they compile into the model's
graph, and a captured CUDA graph sees new values.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from harness_ext.modifiers.affine import SMALLEST_NORM
from harness_ext.modifiers.scopes import covered_roles


class Slot(nn.Module):
    """Holds any `Step` up to a rank, for this worker's units of a site. It starts as none."""

    scale: Tensor
    shift: Tensor
    read: Tensor
    write: Tensor
    keep_norm: Tensor
    covers: Tensor
    roles: Tensor | None

    def __init__(
        self,
        local: slice,
        device: torch.device,
        rank: int,
        keep_norm: bool,
        roles: Tensor | None = None,
        all_reduce: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        """`roles` has each token's, for a scope. `all_reduce` sums over a split site's workers."""
        super().__init__()
        self.start, self.stop, self.all_reduce = local.start, local.stop, all_reduce
        self.rank, self.may_keep_norm, width = rank, keep_norm, local.stop - local.start
        buffers = {
            "scale": torch.ones(width, dtype=torch.float32),
            "shift": torch.zeros(width, dtype=torch.float32),
            "read": torch.zeros(rank, width, dtype=torch.float32),
            "write": torch.zeros(rank, width, dtype=torch.float32),
            "keep_norm": torch.tensor([False]),
            "covers": torch.tensor(covered_roles()),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer.to(device), False)
        self.register_buffer("roles", roles, False)

    def forward(self, units: Tensor) -> Tensor:
        before = units[..., self.start : self.stop].float()
        after = torch.addcmul(self.shift, before, self.scale)
        if self.rank:
            after = after + self._total(before @ self.read.T) @ self.write
        if self.may_keep_norm:
            squares = torch.stack([before.square().sum(-1), after.square().sum(-1)], -1)
            norms = self._total(squares).sqrt()
            ratio = norms[..., :1] / norms[..., 1:].clamp_min(SMALLEST_NORM)
            after = after * torch.where(self.keep_norm, ratio, 1)
        if self.roles is not None:
            covered = self.covers[self.roles.narrow(0, 0, units.shape[-2])]
            after = torch.where(covered[:, None], after, before)
        after = after.to(units.dtype)
        if after.shape[-1] == units.shape[-1]:
            return after
        return torch.cat([units[..., : self.start], after, units[..., self.stop :]], -1)

    def _total(self, parts: Tensor) -> Tensor:
        return parts if self.all_reduce is None else self.all_reduce(parts)


class Affine(nn.Module):
    """A scale and a shift for every token, and then the slots for whatever those cannot do."""

    scale: Tensor
    shift: Tensor
    second_part: Tensor
    """Of a decoder layer's second output: how much is in the stream, and how much is passed on."""

    def __init__(self, width: int, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__()
        self.register_buffer("scale", torch.ones(width, device=device, dtype=dtype), False)
        self.register_buffer("shift", torch.zeros(width, device=device, dtype=dtype), False)
        self.register_buffer("second_part", torch.ones(2, device=device, dtype=dtype), False)
        self.slots = nn.ModuleList()

    def forward(self, units: Tensor) -> Tensor:
        return self.through_slots(torch.addcmul(self.shift, units, self.scale))

    def through_slots(self, units: Tensor) -> Tensor:
        for slot in self.slots:
            units = slot.forward(units)
        return units


class EditedActivation(nn.Module):
    """Wraps and edits an activation, which vLLM may reuse in other layers or fuse away by type."""

    def __init__(self, activation: nn.Module, affine: Affine, gated: bool) -> None:
        super().__init__()
        self.activation, self.affine, self.gated = activation, affine, gated

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.gated:
            return self.affine.forward(self.activation(inputs))
        # vLLM gives act(gate) * up in one step, and the edit belongs between the two.
        gate, up = inputs.chunk(2, -1)
        if len(self.affine.slots):
            alone = self.activation(torch.cat([gate, torch.ones_like(up)], -1))
            return self.affine.forward(alone) * up
        return torch.addcmul(self.activation(inputs) * self.affine.scale, up, self.affine.shift)


def edit_output(module: nn.Module, affine: Affine) -> None:
    module.harness_ext = affine
    module.register_forward_hook(_edited)


def edit_input(module: nn.Module, affine: Affine) -> None:
    module.harness_ext_input = affine
    module.register_forward_pre_hook(_edited_input)


def _edited_input(module: Any, inputs: Any) -> Any:
    return module.harness_ext_input(inputs[0]), *inputs[1:]


def _edited(module: Any, inputs: Any, output: Any) -> Any:
    """Edit a linear layer's (output, no bias) or a decoder layer's two parts of the stream."""
    affine = module.harness_ext
    if not isinstance(output, tuple):
        return affine(output)
    first, second = output
    if second is None:
        return affine(first), None
    first, second = torch.addcmul(affine.shift, first, affine.scale), second * affine.scale
    if not len(affine.slots):
        return first, second
    stream = first.float() + second * affine.second_part[0]
    change = affine.through_slots(stream) - stream
    return (first + change).to(first.dtype), second * affine.second_part[1]
