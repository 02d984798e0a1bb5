"""The stacks that a sweep compares, from `--vary` or from a suite."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lm_eval.utils import handle_arg_string

from harness_ext.errors import UserError
from harness_ext.io.model_args import without_secrets
from harness_ext.workflows.suite.grid import (
    Entry,
    as_text,
    expand,
    options_for,
    point_name,
    points,
    stack_names,
)


@dataclass(frozen=True)
class Candidate:
    entry: Entry
    """An entry of a suite's `modifiers`, with a name and no grid."""
    options: Mapping[str, Any]
    """What tells it from the others."""


def from_flags(
    arguments: Mapping[str, Any], vary: Sequence[tuple[str, str]]
) -> tuple[dict[str, Any], list[Candidate]]:
    """Return the model's arguments, and the stacks that `--vary` makes of the other ones."""
    axes = {key: [part.strip() for part in text.split(",") if part.strip()] for key, text in vary}
    if len(axes) < len(vary):
        raise UserError("--vary names an option twice. Give all its values at once, as in a,b,c.")
    options = {key: value for key, value in arguments.items() if "." in key}
    shared = {"plugins": arguments["plugins"]} if "plugins" in arguments else {}
    model = {k: v for k, v in arguments.items() if k not in {*options, *shared, "modifiers"}}
    named = axes.pop("modifiers", None)
    stacks = list(points({"modifiers": [arguments.get("modifiers")] if named is None else named}))
    if not (stacks := list(filter(stack_names, stacks))):
        raise UserError("There is nothing to sweep. Add modifiers=NAME to --model_args.")
    values = {key: list(map(handle_arg_string, texts)) for key, texts in axes.items()}
    given = options | values
    if unused := set(given).difference(*(options_for(stack, given) for stack in stacks)):
        raise UserError(
            f"{min(unused)} is no option of a modifier in the sweep. Write it as NAME.option, "
            "with NAME in modifiers=."
        )
    candidates = []
    for stack in stacks:
        for point in points(options_for(stack, values)):
            # None leaves an option at its default.
            own = {k: v for k, v in options_for(stack, options | point).items() if v is not None}
            shown = {key: value for key, value in point.items() if value is not None}
            entry = stack | shared | own | {"name": point_name(stack, shown)}
            candidates.append(Candidate(entry, point if point and not named else stack | point))
    return model, candidates


def from_suite(entries: Sequence[Entry]) -> list[Candidate]:
    """Return each point of the suite's `modifiers`, but for `none`."""
    stacks = [point for entry in entries for point in expand(entry) if stack_names(point)]
    if not stacks:
        raise UserError("There is nothing to sweep. List some `modifiers` in the suite.")
    if any("tasks" in stack for stack in stacks):
        raise UserError("A sweep runs every setting on every task. Drop `tasks` from `modifiers`.")
    names, candidates = [point_name(stack, {}) for stack in stacks], []
    for stack, name in zip(stacks, names, strict=True):
        own = options_for(stack, stack)
        entry = stack | {"name": point_name(stack, own) if names.count(name) > 1 else name}
        candidates.append(Candidate(entry, {"modifiers": as_text(stack["modifiers"])} | own))
    return candidates


def as_model_args(arguments: Mapping[str, Any]) -> str:
    """Write arguments for `lm_eval`, less any key: as name=value, or as JSON if that would fail."""
    kept = {key: value for key, value in without_secrets(arguments).items() if value is not None}
    texts = {key: as_text(value) for key, value in kept.items()}
    is_plain = all(
        not {*",\n"} & {*text}
        and (kept[key] == handle_arg_string(text) or (isinstance(kept[key], list) and text))
        for key, text in texts.items()
    )
    pairs = ",".join(f"{key}={text}" for key, text in texts.items())
    return pairs if is_plain else json.dumps(kept, ensure_ascii=False)
