"""Which edits each backend applies. Listing them loads no backend."""

from collections.abc import Iterable

from harness_ext.modifiers.edits import (
    AddUnits,
    BiasLogits,
    ConstrainJson,
    ConstrainRegex,
    Edit,
    EditModule,
    MaskLogits,
    RewriteRequest,
    ScaleUnits,
    SetUnits,
)

IN_MODEL: frozenset[type[Edit]] = frozenset(
    {SetUnits, AddUnits, ScaleUnits, BiasLogits, MaskLogits, EditModule}
)
SUPPORTED: dict[str, frozenset[type[Edit]]] = {
    "hf": IN_MODEL | {ConstrainJson, ConstrainRegex, RewriteRequest},
    "vllm": IN_MODEL - {EditModule} | {ConstrainJson, ConstrainRegex, RewriteRequest},
    "openai": frozenset({ConstrainJson, RewriteRequest}),
    "other": frozenset({RewriteRequest}),
}


def backends_of(edit_types: Iterable[type[Edit]]) -> list[str]:
    return [name for name, supported in SUPPORTED.items() if supported.issuperset(edit_types)]
