"""Which of a model's arguments are secret."""

import re
from collections.abc import Mapping
from typing import Any

from harness_ext.io.digest import digest

SECRET_NAME = re.compile(
    r"(^|[_.-])((api)?key|secret|password|headers?|authorization|cookie|credentials?)$"
    r"|(^|[_.-])(hf|hub|auth|access|api|bearer|session|ad)_token$|(^|\.)token$",
    re.IGNORECASE,
)
_IN_A_URL = re.compile(r"(?<=://)[^/\s]+@|\?[^\s?=]+=\S*")


def without_secrets(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _clean(value) for name, value in arguments.items() if not SECRET_NAME.search(name)
    }


def _clean(value: Any) -> Any:
    if isinstance(value, Mapping):
        return without_secrets({str(name): item for name, item in value.items()})
    if not (isinstance(value, str) and re.match("https?://", value)):
        return value
    # A query can hold a key, but can also choose the model, so a hash of it stays.
    hidden = _IN_A_URL.findall(value)
    return _IN_A_URL.sub("", value) + (f"#{digest(hidden)}" if hidden else "")
