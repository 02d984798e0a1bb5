"""Reading what a service says when it gives no reply. The wordings are the providers' own."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from textwrap import shorten
from typing import Any

from harness_ext.io.redaction import redact_message

_BLOCKED = re.compile(
    r"content.?(filter|policy|management|exists risk)|responsibleai|invalid_prompt|\bflagged\b"
    r"|usage (policy|guidelines)|moderation|prohibited_content|data_inspection_failed|\bsafety\b"
)
_NO_CREDIT = re.compile(r"insufficient.(quota|balance)|credit|spend(ing)?.limit|usage_limit|perday")
_TOO_LONG = re.compile(
    r"context.(length|size|window)|too (long|large)|maximum (prompt|number of tokens)"
    r"|reduce the length|max_(completion_|new_)?tokens"
)
_UNSUPPORTED = re.compile(
    r"unsupported|not (support|permitted|allowed)|unknown|unexpected|unrecogni[sz]ed|extra"
)
_WAIT_IN_TEXT = re.compile(r"(?:retry|try again) (?:in|after) (\d+(?:\.\d+)?) ?(ms|s)")
# Some servers quote the request back, and with it every parameter's name and the prompt.
_ECHOES = {"input", "flagged_input", "failed_generation"}


@dataclass
class Failure(Exception):
    """A response that holds no reply. `status` is None if none came at all."""

    status: int | None
    body: Any
    headers: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        self.body = _without_echoes(self.body)
        self.text = (self.body if isinstance(self.body, str) else json.dumps(self.body)).lower()

    def __str__(self) -> str:
        message = shorten(redact_message(_message(self.body)), 240, placeholder=" ...")
        message = "".join(filter(str.isprintable, message)).rstrip(".")
        return ": ".join(filter(None, [f"HTTP {self.status}" if self.status else "", message]))

    @property
    def blames_request(self) -> bool:
        return self.status in (400, 413, 422)

    @property
    def is_blocked(self) -> bool:
        return self.status in (200, 400, 403, 422, 451) and bool(_BLOCKED.search(self.text))

    @property
    def is_rate_limit(self) -> bool:
        return self.status == 429

    @property
    def is_out_of_credit(self) -> bool:
        return self.status in (400, 402, 429) and bool(_NO_CREDIT.search(self.text))

    @property
    def is_passing(self) -> bool:
        """Whether the same request may succeed in a moment."""
        return (
            not self.status
            or self.status in (200, 408, 409, 425)
            or self.status >= 500
            or "json_validate_failed" in self.text
        )

    @property
    def is_too_long(self) -> bool:
        return bool(_TOO_LONG.search(self.text))

    @property
    def is_unsupported(self) -> bool:
        return bool(_UNSUPPORTED.search(self.text))

    @property
    def wait(self) -> float | None:
        """How many seconds the service asks for."""
        headers = self.headers or {}
        for name, unit in [("retry-after-ms", 1000), ("retry-after", 1)]:
            with suppress(KeyError, ValueError):
                return max(0, float(headers[name]) / unit)
        with suppress(KeyError, ValueError, TypeError):
            until = parsedate_to_datetime(headers["retry-after"])
            return max(0, (until - datetime.now(UTC)).total_seconds())
        found = _WAIT_IN_TEXT.search(self.text)
        return float(found[1]) / (1000 if found[2] == "ms" else 1) if found else None

    def names(self, candidates: Collection[str]) -> list[str]:
        """Give those of the candidates that the service mentions, the first mentioned first."""
        places = {
            name: re.search(rf"\b{re.escape(name.lower())}\b", self.text) for name in candidates
        }
        return sorted((name for name in places if places[name]), key=lambda n: places[n].start())  # type: ignore[union-attr]


def _without_echoes(body: Any) -> Any:
    if isinstance(body, dict):
        return {key: _without_echoes(value) for key, value in body.items() if key not in _ECHOES}
    return list(map(_without_echoes, body)) if isinstance(body, list) else body


def _message(body: Any) -> str:
    if isinstance(body, list) and body:
        return _message(body[0])
    if isinstance(body, dict):
        inner = next(filter(None, map(body.get, ("error", "message", "detail"))), None)
        return _message(inner) if inner else json.dumps(body)
    return re.sub(r"(?s)<(style|head)\b.*?</\1>|<[^<>]*>", " ", str(body or "")[:5000])
