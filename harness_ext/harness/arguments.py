"""`--model_args`: the part that names modifiers, and the part for the model."""

import json
import os
import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from harness_ext.core.options import split_names
from harness_ext.errors import UserError
from harness_ext.io.model_args import check_items
from harness_ext.modifiers.contract import Modifier
from harness_ext.modifiers.registry import Registry

_OWN = ("base", "modifiers", "plugins", "reasoning_tokens", "score_missing")


def parse_arguments(given: str | Mapping[str, Any] | None) -> dict[str, Any]:
    """Read name=value,name=value or JSON as lm-eval does, but check it, and allow spaces."""
    from lm_eval.utils import simple_parse_args_string

    if isinstance(given, str) and given.lstrip().startswith("{"):
        try:
            given = json.loads(given)
        except json.JSONDecodeError as error:
            raise UserError(f"The arguments are not valid JSON: {error}. Mend them.") from None
    if isinstance(given, str):
        check_items(given.split(","))
        return parse_arguments(simple_parse_args_string(given))
    return {name.strip(): value for name, value in (given or {}).items() if name.strip()}


def split_arguments(arguments: Mapping[str, Any]) -> tuple[list[Modifier], dict[str, Any]]:
    """Give the modifiers, built and checked, and the other arguments."""
    if any(":" in name for name in arguments):  # YAML reads {api_key:KEY} as a name.
        raise UserError(
            "An argument's name has a colon. Write name=value, or `name: value` in YAML."
        )
    model = str(arguments.get("pretrained"))
    # It may hold a key, and would go to the Hub. Path.exists fails on a long name.
    if re.match(r"\s*[\w.]+\s*=", model) and not os.path.exists(model):  # noqa: PTH110
        raise UserError(
            "A model's name is a list of arguments. In a suite, write them as a mapping: "
            "{base: ..., model: ...}."
        )
    rest = {name: value for name, value in arguments.items() if "." not in name}
    options = {name: value for name, value in arguments.items() if "." in name}
    given, plugins = rest.pop("modifiers", None), rest.pop("plugins", None)
    for name in rest.keys() - set(_OWN):
        # API models ignore unknown arguments, so a slip would run the unmodified model.
        if close := get_close_matches(name.lower(), _OWN, 1, 0.8):
            raise UserError(f"ext has no argument {name}. Did you mean {close[0]}?")
    if isinstance(given, list | tuple) and all(isinstance(item, Modifier) for item in given):
        if options:
            raise UserError(f"The modifiers are already built, so {min(options)} cannot be set.")
        return list(given), rest
    return Registry(split_names(plugins)).stack(split_names(given), options), rest
