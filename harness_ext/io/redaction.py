"""Keeping keys and passwords out of logs, the terminal and files, whoever writes them."""

import logging
import os
import re
import sys
import traceback
from base64 import b64encode
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any
from urllib.parse import quote, unquote

SECRET_NAME = re.compile(
    r"(^|[_.-])((api)?key|secret|password|headers?|authorization|cookie|credentials?)$"
    r"|(^|[_.-])(hf|hub|auth|access|api|bearer|session|ad)_token$|(^|\.)token$",
    re.IGNORECASE,
)
HIDDEN = "***"
# A shorter value, such as api_key=EMPTY, could be any word. It is hidden only beside its name.
_MIN_LENGTH = 8
_SECRET_VARIABLE = re.compile(r"(API_?KEY|_TOKEN|_SECRET|_ACCESS_KEY|PASSWORD)$")
_PUBLIC_HEADER = re.compile(r"content-type|accept|user-agent|.*version|.*-beta", re.IGNORECASE)
_URL_LOGIN = re.compile(r"(?<=://)([^/\s:@]*):?([^/\s]*)@")
_URL_PARAMETER = re.compile(
    r"[?&][^=&\s]*(?:key|token|sig|secret|pass|code|auth)[^=&\s]*=([^&\s]+)", re.I
)
_ADDRESS_NAME = re.compile(r"(url|api_base|endpoint)$", re.I)
# A part of a path with a key's prefix, a UUID, or a longer run of characters than a name has.
_KEY_IN_PATH = re.compile(
    r"(?<=[^/]/)(?=sk-|AIza|[^/?#]*(?:[A-Za-z\d]{20}|(?:-[\da-f]{4}){3}-[\da-f]{12}))[^/?#]{8,}"
)
_BESIDE_ITS_NAME = re.compile(
    r"""((?:api[_-]?key|password|secret|(?:auth|hf|access)_token|(?<=['"])token)"""
    r"""['"]?(?:: ?|=)['"]?"""
    r"""|Bearer |://[^/\s:@]*:(?=[^/\s]*@))(?!None\b)[^\s'",@}]+""",
    re.IGNORECASE,
)
_secrets: list[str] = []


def guard(arguments: object) -> None:
    """Hide the secrets in these arguments and the environment from all later logs."""
    in_environment = (v for name, v in os.environ.items() if _SECRET_VARIABLE.search(name))
    found = {*_secrets, *secrets_in(arguments), *in_environment}
    forms = {form for s in found for form in (s, s.strip(), unquote(s), quote(s, ""))}
    _secrets[:] = sorted((f for f in forms if len(f) >= _MIN_LENGTH), key=len, reverse=True)
    _guard_logs()


def guard_terminal() -> None:
    """Hide known secrets in all that this process prints, tracebacks too. For commands only."""
    for stream, hide in [(sys.stdout, redact), (sys.stderr, redact_message)]:
        if "write" not in vars(stream):
            stream.write = lambda text, write=stream.write, hide=hide: write(hide(text))  # type: ignore[method-assign]


def redact(text: str, *more_secrets: str) -> str:
    for secret in (*more_secrets, *_secrets):
        text = text.replace(secret, HIDDEN)
    return text


def redact_message(text: str) -> str:
    """Hide known secrets and any value beside a secret's name. Too strict for a model's reply."""
    return _BESIDE_ITS_NAME.sub(rf"\1{HIDDEN}", redact(text))


def secrets_in(value: object, is_secret: bool = False) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            if _ADDRESS_NAME.search(str(name)):
                yield from _KEY_IN_PATH.findall(str(item))
            if not _PUBLIC_HEADER.fullmatch(str(name)):
                yield from secrets_in(item, is_secret or bool(SECRET_NAME.search(str(name))))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from secrets_in(item, is_secret)
    elif is_secret and isinstance(value, str | int) and not isinstance(value, bool):
        yield from (str(value), *str(value).split()[-1:])  # Without a scheme such as Bearer.
    elif isinstance(value, str) and "://" in value:
        yield from _URL_PARAMETER.findall(value)
        for user, password in _URL_LOGIN.findall(value):
            yield password or user
            yield b64encode(unquote(f"{user}:{password}").encode()).decode()


@cache
def _guard_logs() -> None:
    make_record = logging.getLogRecordFactory()

    def make_redacted_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        try:
            message = record.getMessage()
        except (TypeError, ValueError):  # logging reports a bad format itself.
            return record
        if (redacted := redact_message(message)) != message:
            record.msg, record.args = redacted, ()
        if record.exc_info and record.exc_info[1]:
            trace = "".join(traceback.format_exception(record.exc_info[1]))
            record.exc_text = redact_message(trace)
        return record

    logging.setLogRecordFactory(make_redacted_record)
