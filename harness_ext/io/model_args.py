"""How a model's arguments are written, and which are secret."""

import ast
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from inspect import signature
from typing import Any

from harness_ext.errors import UserError
from harness_ext.io.digest import digest
from harness_ext.io.redaction import SECRET_NAME, redact, secrets_in

_IN_A_URL = re.compile(r"(?<=://)[^/\s]+@|\?[^\s?=]+=\S*")


def check_items(items: Iterable[str]) -> None:
    """Refuse an item that is not name=value, without quoting it: it may be a key."""
    name = ""
    for item in filter(str.strip, items):
        if not (found := re.match(r"([^=:]+)=", item)):
            place = f"The argument after {name}" if name else "The first argument"
            remedy = (
                f"Join {name} with +, as in {name}=a+b."
                if name in ("modifiers", "plugins")
                else "Write name=value,name=value, and join the items of a list with +."
            )
            raise UserError(f"{place} is not name=value. {remedy}")
        name = found[1].strip()


def unquoted_readings(text: str) -> list[object]:
    """List the values other than text that lm-eval or YAML make of `text` without quotes."""
    import yaml

    readings: list[object] = [{"true": True, "false": False, "none": None}.get(text.lower(), text)]
    for read in (float, ast.literal_eval, yaml.safe_load):
        with suppress(ValueError, TypeError, SyntaxError, yaml.YAMLError):
            readings.append(read(text))
    return [reading for reading in readings if not isinstance(reading, str)]


def constructor_arguments(model_class: Any) -> set[str]:
    """List the arguments that a harness model's class, or one that it passes them on to, names."""
    return {name for base in model_class.__mro__ for name in signature(base.__init__).parameters}


def without_secrets(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _clean(name, value)
        for name, value in arguments.items()
        if not SECRET_NAME.search(name)
    }


def _clean(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return without_secrets({str(key): item for key, item in value.items()})
    if not (isinstance(value, str) and re.match(r"(?i)\s*https?://", value)):
        return value
    # A query or a path can hold a key, but can also choose the model, so a hash of it stays.
    hidden, bare = _IN_A_URL.findall(value), _IN_A_URL.sub("", value)
    if (shown := redact(bare, *secrets_in({name: bare}))) != bare:
        hidden.append(bare)
    return shown + (f"#{digest(hidden)}" if hidden else "")
