"""Applying edits to a torch model, and taking them off again."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from harness_ext.backends.support import IN_MODEL
from harness_ext.errors import UserError
from harness_ext.modifiers.contract import Modifier
from harness_ext.modifiers.edits import (
    AddUnits,
    BiasLogits,
    Edit,
    EditModule,
    MaskLogits,
    ScaleUnits,
    UnitEdit,
)
from harness_ext.modifiers.layout import Layout, Output, find_layout, tensor_of

_THE_MODEL = "the model"


@contextmanager
def modify(
    model: Any, *modifiers: Modifier, tokenizer: Any = None, language: str | None = None
) -> Iterator[Any]:
    """Apply modifiers, in order, to a transformers model for the length of a `with` block.

    `language` stands in for the one that a task would declare.
    """
    for modifier in modifiers:
        modifier.require(IN_MODEL, "a bare transformers model")
    layout = find_layout(model, tokenizer)
    edits = [edit for m in modifiers for edit in m.checked_edits(layout.info, language)]
    with applying(layout, edits):
        yield model


@contextmanager
def applying(layout: Layout, edits: Sequence[Edit]) -> Iterator[Callable[[], None]]:
    """Put the edits in force. Gives the check that each has fired, which also runs at the end."""
    watch = _Watch()
    with ExitStack() as undo:
        undo.enter_context(watch.module(layout.model.get_input_embeddings(), _THE_MODEL))
        for edit in edits:
            if isinstance(edit, UnitEdit):
                output = layout.outputs[edit.site]
                undo.enter_context(watch.module(output.module, f"at {edit.site}"))
                undo.enter_context(output.module.register_forward_hook(_unit_hook(edit, output)))
            elif isinstance(edit, BiasLogits | MaskLogits):
                undo.enter_context(_biasing_logits(edit, layout.logits, watch))
            elif isinstance(edit, EditModule):
                before = _hook_counts(layout.model)
                undo.enter_context(edit.attach(layout.model))
                for (name, module), count in _hook_counts(layout.model).items():
                    if count > before.get((name, module), 0) and name:
                        undo.enter_context(watch.module(module, f"at {name}"))
        yield watch.check
    watch.check()


class _Watch:
    """Knows which places have not run yet."""

    def __init__(self) -> None:
        self.silent: set[str] = set()

    def check(self) -> None:
        if self.silent and _THE_MODEL not in self.silent:
            raise UserError(
                f"The edit {min(self.silent)} never fired, so the results would be the unmodified "
                "model's. Name a module that the model calls, and do not compile it beforehand."
            )

    def module(self, module: nn.Module, place: str) -> Any:
        def ran(*_: object) -> None:
            self.silent.discard(place)
            handle.remove()  # Once is proof enough, and costs nothing per token.

        self.silent.add(place)
        handle = module.register_forward_pre_hook(ran)
        return handle


def _hook_counts(model: nn.Module) -> dict[tuple[str, nn.Module], int]:
    modules: Iterable[tuple[str, nn.Module]] = model.named_modules()
    return {(n, m): len(m._forward_hooks) + len(m._forward_pre_hooks) for n, m in modules}


def _on(output: Output, values: ArrayLike, dtype: torch.dtype) -> torch.Tensor:
    """Made once, where the layer runs, so that no token waits for a copy from the host."""
    return torch.tensor(np.array(values), device=output.device, dtype=dtype)


def _unit_hook(edit: UnitEdit, output: Output) -> Callable[..., Any]:
    values = _on(output, edit.values, output.dtype)
    if not values.isfinite().all():
        raise UserError(f"The values for {edit.site} overflow {output.dtype}. Use a wider dtype.")
    units = (..., slice(None) if edit.units is None else _on(output, edit.units, torch.long))
    adds, scales = isinstance(edit, AddUnits), isinstance(edit, ScaleUnits)

    def hook(module: nn.Module, inputs: Any, result: Any) -> Any:
        tensor = tensor_of(result)
        if tensor.requires_grad:  # Autograd may need the unedited tensor.
            tensor = tensor.clone()
            result = (tensor, *result[1:]) if isinstance(result, tuple | list) else tensor
        # Autocast can give a layer another dtype than it had in the trial pass.
        operand = values if tensor.dtype is values.dtype else values.to(tensor.dtype)
        if adds:
            tensor[units] += operand
        elif scales:
            tensor[units] *= operand
        else:
            tensor[units] = operand
        return result

    return hook


@contextmanager
def _biasing_logits(edit: BiasLogits | MaskLogits, logits: Output, watch: _Watch) -> Iterator[None]:
    """Wraps `forward`: PEFT skips the model's hooks, and the LM head comes before soft-capping."""
    dense = np.zeros(logits.width)
    dense[np.asarray(edit.tokens)] = edit.values if isinstance(edit, BiasLogits) else -np.inf
    bias, model = _on(logits, dense, logits.dtype), logits.module
    forward, had_own = model.forward, "forward" in vars(model)

    @wraps(forward)
    def biased(*args: Any, **kwargs: Any) -> Any:
        watch.silent.discard("of the logits")
        result = forward(*args, **kwargs)
        result.logits = result.logits + bias
        return result

    watch.silent.add("of the logits")
    model.forward = biased
    try:
        yield
    finally:
        if had_own:
            model.forward = forward
        else:
            del model.forward
