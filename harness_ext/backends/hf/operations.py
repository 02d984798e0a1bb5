"""What each declared edit does to a module's result.

Operands are made once, where the layer runs, so that no token waits for a copy from the host.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.linalg import vector_norm

from harness_ext.backends.hf.layout import Layout, Output, tensor_of
from harness_ext.backends.hf.passes import Passes
from harness_ext.errors import UserError
from harness_ext.modifiers.affine import LOGITS, SMALLEST_NORM, fold
from harness_ext.modifiers.edits import (
    AddUnits,
    BiasLogits,
    MaskLogits,
    ProcessLogits,
    ScaleUnits,
    SetUnits,
    SiteEdit,
    SubspaceEdit,
    UnitEdit,
)

Change = Callable[[Any], Any]
_Operation = Callable[[Tensor, Tensor | None], Tensor]
"""Takes a site's vectors, which it may overwrite, and the mask of those to edit, if not all."""


def site_change(edit: SiteEdit, output: Output, passes: Passes) -> Change:
    if isinstance(edit, UnitEdit):
        operation = _on_units(edit, output)
    else:
        assert isinstance(edit, SubspaceEdit)
        operation = _on_subspace(edit, output)
    if edit.keep_norm:
        operation = _keeping_norm(operation, _wide(output.dtype))

    def change(result: Any) -> Any:
        tensor = tensor_of(result)
        if (gate := passes.gate(edit, tensor)) is False:
            return result
        edited = operation(tensor, None if gate is True else gate)
        if edited is tensor:
            return result
        return (edited, *result[1:]) if isinstance(result, tuple | list) else edited

    is_plain = not (edit.is_scoped or edit.keep_norm)
    if isinstance(edit, SetUnits) and is_plain and edit.units is not None:
        return _forcing_one_token(edit, output, change)
    return change


def _forcing_one_token(edit: SetUnits, output: Output, otherwise: Change) -> Change:
    """Take a short cut at batch size 1, where hundreds of sites make each call count."""
    units = _on(output, edit.units, torch.long)  # type: ignore[arg-type]
    values = _on(output, np.broadcast_to(edit.values, units.shape), dtype := output.dtype)
    shape = (1, 1, output.width)

    def change(result: Any) -> Any:
        is_one = type(result) is Tensor and result.shape == shape and result.dtype is dtype
        return (
            result.put_(units, values) if is_one and not result.requires_grad else otherwise(result)
        )

    return change


def logit_change(edit: BiasLogits | MaskLogits, layout: Layout) -> Change:
    """Make a hook for the model's result, since the LM head comes before any soft-capping."""
    bias = _on(layout.logits, fold([edit], layout.info)[LOGITS][0].shift, layout.logits.dtype)

    def change(result: Any) -> Any:
        result.logits = result.logits + bias
        return result

    return change


def processor_change(edit: ProcessLogits, passes: Passes) -> Change:
    def change(result: Any) -> Any:
        logits, highest = result.logits.flatten(0, -2), []
        for index, prompt, reply in passes.predictions(len(logits)):
            logits[index] = edit.process(prompt, reply, logits[index].float())
            highest.append(logits[index].max())
        if highest and not torch.stack(highest).isfinite().all():
            raise UserError(
                "A modifier's `process` gives NaN or infinity, or rules out every token. "
                "Have it leave a finite logit, whatever the reply so far."
            )
        result.logits = logits.view_as(result.logits)
        return result

    return change


def _on(output: Output, values: ArrayLike, dtype: torch.dtype) -> Tensor:
    return torch.tensor(np.asarray(values).copy(), device=output.device, dtype=dtype)


def _fitting(edit: SiteEdit, output: Output, values: ArrayLike) -> Tensor:
    if not (tensor := _on(output, values, output.dtype)).isfinite().all():
        raise UserError(f"The values for {edit.site} overflow {output.dtype}. Use a wider dtype.")
    return tensor


def _wide(dtype: torch.dtype) -> torch.dtype:
    """Sums over a vector's units lose too much in half precision, or overflow."""
    return torch.promote_types(dtype, torch.float32)


def _on_units(edit: UnitEdit, output: Output) -> _Operation:
    values = _fitting(edit, output, edit.values)
    units = (..., slice(None) if edit.units is None else _on(output, edit.units, torch.long))
    adds, scales, dtype = isinstance(edit, AddUnits), isinstance(edit, ScaleUnits), output.dtype
    adds_vector = adds and edit.units is None

    def operation(tensor: Tensor, gate: Tensor | None) -> Tensor:
        # Autocast can give a layer another dtype than it had in the trial pass.
        operand = values if tensor.dtype is dtype else values.to(tensor.dtype)
        if adds_vector and gate is None:
            return tensor + operand
        if tensor.requires_grad or edit.keep_norm:  # Either needs the unedited tensor.
            tensor = tensor.clone()
        unedited = None if gate is None else tensor[units].clone()
        if adds:
            tensor[units] += operand
        elif scales:
            tensor[units] *= operand
        else:
            tensor[units] = operand
        if gate is not None and unedited is not None:
            tensor[units] = torch.where(gate, tensor[units], unedited)
        return tensor

    return operation


def _on_subspace(edit: SubspaceEdit, output: Output) -> _Operation:
    factors, wide, device = edit.factors(), _wide(output.dtype), output.device.type
    _fitting(edit, output, factors[2] @ factors[0])
    write, read, offset = (_on(output, factor, wide) for factor in factors)
    read = read.T

    def operation(tensor: Tensor, gate: Tensor | None) -> Tensor:
        rows = tensor.flatten(0, -2).to(wide)
        narrows = torch.is_autocast_enabled(device)
        with torch.autocast(device, enabled=False) if narrows else nullcontext():
            rows = torch.addmm(rows, torch.addmm(offset, rows, read), write)
        edited = rows.to(tensor.dtype).view_as(tensor)
        return edited if gate is None else torch.where(gate, edited, tensor)

    return operation


def _keeping_norm(operation: _Operation, wide: torch.dtype) -> _Operation:
    def keeping_norm(tensor: Tensor, gate: Tensor | None) -> Tensor:
        edited = operation(tensor, None)
        before, after = (vector_norm(t, dim=-1, keepdim=True, dtype=wide) for t in (tensor, edited))
        edited = (edited * (before / after.clamp_min(SMALLEST_NORM))).to(tensor.dtype)
        return edited if gate is None else torch.where(gate, edited, tensor)

    return keeping_norm
