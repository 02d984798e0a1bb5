"""Which edits each backend applies. Listing them loads no backend."""

from collections.abc import Iterable

from harness_ext.modifiers.edits import (
    CONSTRAINTS,
    LOGIT_EDITS,
    SITE_EDITS,
    ConstrainJson,
    Edit,
    EditModule,
    ProcessLogits,
    RewriteRequest,
)

IN_MODEL: frozenset[type[Edit]] = frozenset({*SITE_EDITS, *LOGIT_EDITS, EditModule})
SUPPORTED: dict[str, frozenset[type[Edit]]] = {
    "hf": IN_MODEL | {*CONSTRAINTS, RewriteRequest},
    "vllm": IN_MODEL - {EditModule, ProcessLogits} | {*CONSTRAINTS, RewriteRequest},
    "openai": frozenset({ConstrainJson, RewriteRequest}),
    "other": frozenset({RewriteRequest}),
}


def backends_of(edit_types: Iterable[type[Edit]]) -> list[str]:
    return [name for name, supported in SUPPORTED.items() if supported.issuperset(edit_types)]
