"""Applying edits to a torch model, and taking them off again."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from typing import Any

import torch
from torch import nn

from harness_ext.backends.hf.layout import InputOf, Layout, trial_logits
from harness_ext.backends.hf.operations import Change, logit_change, processor_change, site_change
from harness_ext.backends.hf.passes import Passes
from harness_ext.backends.patching import patched
from harness_ext.backends.support import IN_MODEL
from harness_ext.backends.weights import weights_digest
from harness_ext.errors import UserError
from harness_ext.modifiers.affine import fold
from harness_ext.modifiers.edits import (
    BiasLogits,
    Edit,
    EditModule,
    MaskLogits,
    ProcessLogits,
    SiteEdit,
)

_THE_MODEL = "the model"


@contextmanager
def applying(layout: Layout, edits: Sequence[Edit]) -> Iterator[Callable[[], None]]:
    """Put the edits in force. Gives the check that each has fired, which also runs at the end."""
    for edit in edits:
        if type(edit) not in IN_MODEL:
            raise UserError(f"{type(edit).__name__} is not an edit that acts inside a model.")
        if isinstance(edit, EditModule):
            _check_that_it_attaches(edit, layout.model)
    fold([edit for edit in edits if isinstance(edit, MaskLogits)], layout.info)  # Leaves a token.
    scoped = [edit for edit in edits if isinstance(edit, SiteEdit) and edit.is_scoped]
    watch, passes = _Watch(), Passes(scoped, any(isinstance(e, ProcessLogits) for e in edits))
    with ExitStack() as undo:
        undo.enter_context(watch.module(layout.model.get_input_embeddings(), _THE_MODEL))
        for edit in edits:
            if isinstance(edit, SiteEdit):
                output = layout.outputs[edit.site]
                change, place = site_change(edit, output, passes), f"at {edit.site}"
                # An earlier modifier's hook has to act first, and a later one's on an input last.
                if output.module._forward_hooks or isinstance(output.module, InputOf):
                    undo.enter_context(_hook(output.module, change, watch.expect(place)))
                else:
                    undo.enter_context(_changing(output.module, change, place, watch))
            elif isinstance(edit, BiasLogits | MaskLogits):
                change = logit_change(edit, layout)
                undo.enter_context(_changing(layout.model, change, "of the logits", watch))
            elif isinstance(edit, ProcessLogits):
                change = processor_change(edit, passes)
                undo.enter_context(_changing(layout.model, change, "of the logits", watch))
            elif isinstance(edit, EditModule):
                before = _hook_counts(layout.model)
                undo.enter_context(edit.attach(layout.model))
                for (name, module), count in _hook_counts(layout.model).items():
                    if count > before.get((name, module), 0) and name:
                        undo.enter_context(watch.module(module, f"at {name}"))
        for module in layout.model.modules():
            if len(module._forward_hooks) > 1:
                undo.enter_context(_recording_last(module))
        undo.enter_context(passes.following(layout.model))  # Last, so it is around the others.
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


def _hook(module: nn.Module, change: Change, fired: Callable[[], None]) -> Any:
    def changed(module: nn.Module, inputs: Any, result: Any) -> Any:
        fired()
        return change(result)

    return module.register_forward_hook(changed)


@contextmanager
def _recording_last(module: nn.Module) -> Iterator[None]:
    """Put transformers' hooks for `output_hidden_states` and the like after those that edit."""
    hooks: Any = module._forward_hooks
    order = list(hooks)
    for key in order:
        if str(getattr(hooks[key], "__module__", "")).startswith("transformers."):
            hooks.move_to_end(key)
    try:
        yield
    finally:
        for key in filter(hooks.__contains__, reversed(order)):
            hooks.move_to_end(key, last=False)


def _hook_counts(model: nn.Module) -> dict[tuple[str, nn.Module], int]:
    modules: Iterable[tuple[str, nn.Module]] = model.named_modules()
    return {(n, m): len(m._forward_hooks) + len(m._forward_pre_hooks) for n, m in modules}


def _changing(module: nn.Module, change: Change, place: str, watch: _Watch) -> Any:
    """Wraps `forward`, which costs half what a hook does, and which PEFT does not skip."""
    fired = watch.expect(place)
    forward = module.forward

    @wraps(forward)
    def changed(*args: Any, **kwargs: Any) -> Any:
        fired()
        return change(forward(*args, **kwargs))

    return patched(module, "forward", changed)
