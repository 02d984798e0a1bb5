"""Which of a model's arguments are secret, and which shape its replies."""

import re
from collections.abc import Mapping
from typing import Any

from harness_ext.io.digest import digest

SECRET_NAME = re.compile(
    r"(^|[_.-])((api)?key|secret|password|headers?|authorization|cookie|credentials?)$"
    r"|(^|[_.-])(hf|hub|auth|access|api|bearer|session|ad)_token$|(^|\.)token$",
    re.IGNORECASE,
)
_NO_EFFECT_ON_REPLIES = {
    "batch_size",
    "max_batch_size",
    "num_concurrent",
    "max_retries",
    "timeout",
    "reasoning_tokens",
}
_IN_A_URL = re.compile(r"(?<=://)[^/\s]+@|\?[^\s?=]+=\S*")


def without_secrets(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _clean(value) for name, value in arguments.items() if not SECRET_NAME.search(name)
    }


def shaping_replies(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in without_secrets(arguments).items() if k not in _NO_EFFECT_ON_REPLIES}


def _clean(value: Any) -> Any:
    if isinstance(value, Mapping):
        return without_secrets({str(name): item for name, item in value.items()})
    if not (isinstance(value, str) and re.match("https?://", value)):
        return value
    # A query can hold a key, but can also choose the model, so a hash of it stays.
    hidden = _IN_A_URL.findall(value)
    return _IN_A_URL.sub("", value) + (f"#{digest(hidden)}" if hidden else "")
