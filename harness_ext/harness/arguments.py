"""`--model_args`: the part that names modifiers, and the part for the model."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from harness_ext.core.options import split_names
from harness_ext.errors import UserError
from harness_ext.modifiers.contract import Modifier
from harness_ext.modifiers.registry import Registry

_OWN = ("base", "modifiers", "plugins", "reasoning_tokens", "score_missing")


def split_arguments(arguments: Mapping[str, Any]) -> tuple[list[Modifier], dict[str, Any]]:
    """The modifiers, built and checked, and the other arguments."""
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
