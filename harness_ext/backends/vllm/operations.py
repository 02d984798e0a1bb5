"""The tensor operations that go into vLLM's model.

They have no branch on a value and keep their buffers' addresses, so they compile into the model's
graph, and a captured CUDA graph sees new values.
"""

from typing import Any

import torch
from torch import nn


class Affine(nn.Module):
    scale: torch.Tensor
    shift: torch.Tensor

    def __init__(self, width: int, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__()
        self.register_buffer("scale", torch.ones(width, device=device, dtype=dtype), False)
        self.register_buffer("shift", torch.zeros(width, device=device, dtype=dtype), False)

    def forward(self, units: torch.Tensor) -> torch.Tensor:
        return torch.addcmul(self.shift, units, self.scale)


class EditedActivation(nn.Module):
    """Wraps and edits an activation, which vLLM may reuse in other layers or fuse away by type."""

    def __init__(self, activation: nn.Module, affine: Affine, gated: bool) -> None:
        super().__init__()
        self.activation, self.affine, self.gated = activation, affine, gated

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs = self.activation(inputs)
        if not self.gated:
            return self.affine.forward(outputs)
        # vLLM gives act(gate) * up in one step, and the edit belongs between the two.
        up = inputs[..., inputs.shape[-1] // 2 :]
        return torch.addcmul(outputs * self.affine.scale, up, self.affine.shift)


def edit_output(module: nn.Module, affine: Affine) -> None:
    module.harness_ext = affine
    module.register_forward_hook(_edited)


def _edited(module: Any, inputs: Any, output: Any) -> Any:
    """Edit a linear layer's (output, no bias) or a decoder layer's two parts of the stream."""
    affine = module.harness_ext
    if not isinstance(output, tuple):
        return affine(output)
    first, second = output
    return affine(first), None if second is None else second * affine.scale
