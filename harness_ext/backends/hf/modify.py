"""`modify`: a stack of modifiers on an application's own transformers model."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, wraps
from typing import Any

from torch import Tensor
from transformers import LogitsProcessorList

from harness_ext.backends.hf.constraints import Grammars, ReplyConstraint, constrain
from harness_ext.backends.hf.edits import applying
from harness_ext.backends.hf.layout import find_layout
from harness_ext.backends.hf.passes import GenerateCall
from harness_ext.backends.markers import Markers
from harness_ext.backends.patching import patched
from harness_ext.backends.support import IN_MODEL
from harness_ext.core.reasoning import LONGEST_MARKER, strip_reasoning
from harness_ext.errors import UserError
from harness_ext.modifiers.contract import Modifier
from harness_ext.modifiers.edits import CONSTRAINTS, ConstrainJson, ConstrainRegex, Edit

_GUESSING = ("assistant_model", "prompt_lookup_num_tokens", "assistant_early_exit", "use_mtp")


class _Thread(threading.local):
    is_constrained = False


@contextmanager
def modify(
    model: Any,
    *modifiers: Modifier,
    tokenizer: Any = None,
    language: str | None = None,
    schema: Mapping[str, Any] | None = None,
) -> Iterator[Any]:
    """Apply modifiers, in order, to a transformers model for the length of a `with` block.

    `language` and the JSON `schema` of a reply stand in for those that a task would declare.
    """
    for modifier in modifiers:
        modifier.require(IN_MODEL | {*CONSTRAINTS}, "a bare transformers model")
        if tokenizer is None and {*CONSTRAINTS} & {*modifier.edit_types_in_use}:
            raise UserError(f"{modifier.name} constrains replies. Give `modify` a tokenizer=.")
    layout = find_layout(model, tokenizer)
    edits = [edit for m in modifiers for edit in m.checked_edits(layout.info, language)]
    with ExitStack() as undo:
        if constraints := [edit for edit in edits if type(edit) in CONSTRAINTS]:
            undo.enter_context(_constraining(layout.model, tokenizer, constraints, schema))
        undo.enter_context(applying(layout, [edit for edit in edits if type(edit) in IN_MODEL]))
        yield model


@contextmanager
def _constraining(
    model: Any, tokenizer: Any, edits: Sequence[Edit], schema: Mapping[str, Any] | None
) -> Iterator[None]:
    """Add the constraints to every call of `generate`."""
    schemas = [edit.schema or schema for edit in edits if isinstance(edit, ConstrainJson)]
    patterns = [edit.pattern for edit in edits if isinstance(edit, ConstrainRegex)]
    if len(schemas) > 1:
        raise UserError("Two modifiers constrain the reply to a JSON schema. Keep one.")
    if not all(schemas):
        raise UserError("A modifier takes its JSON schema from the task. Give `modify` a schema=.")
    generate, markers = model.generate, Markers(tokenizer)
    grammars = cache(lambda ends: Grammars(tokenizer, ends))
    prepare, thread = model.prepare_inputs_for_generation, _Thread()

    @wraps(prepare)
    def refusing_other_calls(*args: Any, **kwargs: Any) -> Any:
        if not thread.is_constrained:
            raise UserError(
                "This `generate` was taken from the model before `modify`, so it has no "
                "constraints. Write `model.generate` inside the block."
            )
        return prepare(*args, **kwargs)

    @wraps(generate)
    def constrained(*args: Any, **kwargs: Any) -> Any:
        call = GenerateCall(model, args, kwargs)
        if (call.setting("num_beams") or 1) > 1 or any(map(call.setting, _GUESSING)):
            raise UserError(
                "A constraint needs plain greedy or sampled decoding. "
                "Drop beams, prompt lookup and any assistant from `generate`."
            )
        if not (ends := tuple(call.end_tokens)):
            raise UserError("A constrained reply has to end. Give `generate` an eos_token_id.")
        padding = call.setting("pad_token_id")
        rows: list[ReplyConstraint | None] = []
        start = 0

        def hold_to_constraints(ids: Tensor, scores: Tensor) -> Tensor:
            nonlocal start
            if not rows:
                start = ids.shape[1]
                for prompt in tokenizer.batch_decode(ids):
                    json = next(iter(schemas), None)
                    reasons = markers.opens(prompt)
                    rows.append(ReplyConstraint(grammars(ends), json, patterns, reasons))
            tails = ids[:, max(start, ids.shape[1] - LONGEST_MARKER // 2) :].tolist()
            for index, (row, tail) in enumerate(zip(rows, tails, strict=True)):
                if not (row and tail):
                    continue
                # A row that has ended, by a stop string too, is fed padding.
                if tail[-1] in ends or (tail[-1] == padding and not row.allows(padding)):
                    rows[index] = None
                    continue
                row.add(tail[-1])
                if row.is_reasoning:
                    text = markers.standardise(tokenizer.decode(tail))
                    row.is_reasoning = strip_reasoning(text, True) is None
            return constrain(scores, [row.matchers if row else [] for row in rows])

        processors = [*(call.arguments.get("logits_processor") or ()), hold_to_constraints]
        call.arguments["logits_processor"] = LogitsProcessorList(processors)
        with patched(thread, "is_constrained", True):
            output = generate(**call.arguments)
        if not rows:
            raise UserError("This way of decoding skips constraints. Drop any custom_generate.")
        return output

    with (
        patched(model, "generate", constrained),
        patched(model, "prepare_inputs_for_generation", refusing_other_calls),
    ):
        yield
