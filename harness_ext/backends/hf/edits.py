"""Applying edits to a torch model, and taking them off again."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from harness_ext.backends.hf.layout import Layout, Output, find_layout, tensor_of, trial_logits
from harness_ext.backends.patching import patched
from harness_ext.backends.support import IN_MODEL
from harness_ext.backends.weights import weights_digest
from harness_ext.errors import UserError
from harness_ext.modifiers.affine import LOGITS, fold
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

Change = Callable[[Any], Any]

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
    for edit in edits:
        if type(edit) not in IN_MODEL:
            raise UserError(f"{type(edit).__name__} is not an edit that acts inside a model.")
        if isinstance(edit, EditModule):
            _check_that_it_attaches(edit, layout.model)
    fold([edit for edit in edits if isinstance(edit, MaskLogits)], layout.info)  # Leaves a token.
    watch, padding = _Watch(), _Padding()
    with ExitStack() as undo:
        undo.enter_context(watch.module(layout.model.get_input_embeddings(), _THE_MODEL))
        undo.enter_context(padding.following(layout.model))
        for edit in edits:
            if isinstance(edit, UnitEdit):
                output = layout.outputs[edit.site]
                change, place = _unit_change(edit, output, padding), f"at {edit.site}"
                if output.module._forward_hooks:  # An earlier modifier's hook has to act first.
                    undo.enter_context(watch.module(output.module, place))
                    undo.enter_context(_hook(output.module, change))
                else:
                    undo.enter_context(_changing(output.module, change, place, watch))
            elif isinstance(edit, BiasLogits | MaskLogits):
                change = _logit_change(edit, layout)
                undo.enter_context(_changing(layout.model, change, "of the logits", watch))
            elif isinstance(edit, EditModule):
                before = _hook_counts(layout.model)
                undo.enter_context(edit.attach(layout.model))
                for (name, module), count in _hook_counts(layout.model).items():
                    if count > before.get((name, module), 0) and name:
                        undo.enter_context(watch.module(module, f"at {name}"))
        yield watch.check
    watch.check()


def _check_that_it_attaches(edit: EditModule, model: nn.Module) -> None:
    """Refuse an edit that adds no hook and changes no attribute, logit or weight."""

    def structure() -> list[object]:
        members = [{**vars(m), **m._modules}.items() for m in model.modules()]
        return [_hook_counts(model), [[(name, id(v)) for name, v in own] for own in members]]

    bare = structure()
    with edit.attach(model):
        if structure() != bare:
            return
        logits = trial_logits(model)
    if not torch.equal(logits, trial_logits(model)):
        return
    with edit.attach(model):
        weights = weights_digest(model)
    if weights == weights_digest(model):
        raise UserError(
            "An EditModule's `attach` changes nothing, so the results would be the unmodified "
            "model's. Check the names of the modules that it looks for."
        )


class _Padding:
    """Knows which positions of the pass in progress are padding.

    Attention ignores whatever is written there, but a recurrent layer takes it into its state.
    """

    def __init__(self) -> None:
        self._mask: torch.Tensor | None = None

    @contextmanager
    def following(self, model: Any) -> Iterator[None]:
        forward = model.forward

        @wraps(forward)
        def noting_the_mask(*args: Any, **kwargs: Any) -> Any:
            given = kwargs.get("attention_mask", args[1] if len(args) > 1 else None)
            masks = given.values() if isinstance(given, dict) else [given]
            self._mask = next((m for m in masks if getattr(m, "ndim", 0) == 2), None)
            try:
                return forward(*args, **kwargs)
            finally:
                self._mask = None

        if model.config.is_encoder_decoder:  # The mask is the encoder's.
            yield
            return
        with patched(model, "forward", noting_the_mask):
            yield

    def real(self, units: torch.Tensor) -> torch.Tensor | None:
        """Give the mask in the shape of a site's output. A step of decoding has no padding."""
        mask = self._mask
        if mask is None or units.ndim != 3 or not 1 < units.shape[1] <= mask.shape[1]:
            return None
        if len(units) != len(mask):
            return None
        return mask[:, -units.shape[1] :, None].to(units.device, torch.bool)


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

    def expect(self, place: str) -> Callable[[], None]:
        """Return the function to call when the place runs."""
        self.silent.add(place)
        return partial(self.silent.discard, place)

    def module(self, module: nn.Module, place: str) -> Any:
        def ran(*_: object) -> None:
            fired()
            handle.remove()  # Once is proof enough, and costs nothing per token.

        fired = self.expect(place)
        handle = module.register_forward_pre_hook(ran)
        return handle


def _hook(module: nn.Module, change: Change) -> Any:
    return module.register_forward_hook(lambda module, inputs, result: change(result))


def _hook_counts(model: nn.Module) -> dict[tuple[str, nn.Module], int]:
    modules: Iterable[tuple[str, nn.Module]] = model.named_modules()
    return {(n, m): len(m._forward_hooks) + len(m._forward_pre_hooks) for n, m in modules}


def _on(output: Output, values: ArrayLike, dtype: torch.dtype) -> torch.Tensor:
    """Made once, where the layer runs, so that no token waits for a copy from the host."""
    return torch.tensor(np.asarray(values).copy(), device=output.device, dtype=dtype)


def _unit_change(edit: UnitEdit, output: Output, padding: _Padding) -> Change:
    values = _on(output, edit.values, output.dtype)
    if not values.isfinite().all():
        raise UserError(f"The values for {edit.site} overflow {output.dtype}. Use a wider dtype.")
    units = (..., slice(None) if edit.units is None else _on(output, edit.units, torch.long))
    adds, scales, dtype = isinstance(edit, AddUnits), isinstance(edit, ScaleUnits), output.dtype

    def change(result: Any) -> Any:
        tensor = tensor_of(result)
        if tensor.requires_grad:  # Autograd may need the unedited tensor.
            tensor = tensor.clone()
            result = (tensor, *result[1:]) if isinstance(result, tuple | list) else tensor
        # Autocast can give a layer another dtype than it had in the trial pass.
        operand = values if tensor.dtype is dtype else values.to(tensor.dtype)
        real = padding.real(tensor)
        unedited = None if real is None else tensor[units].clone()
        if adds:
            tensor[units] += operand
        elif scales:
            tensor[units] *= operand
        else:
            tensor[units] = operand
        if real is not None and unedited is not None:
            tensor[units] = torch.where(real, tensor[units], unedited)
        return result

    return change


def _logit_change(edit: BiasLogits | MaskLogits, layout: Layout) -> Change:
    """Make a hook for the model's result, since the LM head comes before any soft-capping."""
    bias = _on(layout.logits, fold([edit], layout.info)[LOGITS][1], layout.logits.dtype)

    def change(result: Any) -> Any:
        result.logits = result.logits + bias
        return result

    return change


def _changing(module: nn.Module, change: Change, place: str, watch: _Watch) -> Any:
    """Wraps `forward`, which costs half what a hook does, and which PEFT does not skip."""
    fired = watch.expect(place)
    forward = module.forward

    @wraps(forward)
    def changed(*args: Any, **kwargs: Any) -> Any:
        fired()
        return change(forward(*args, **kwargs))

    return patched(module, "forward", changed)
