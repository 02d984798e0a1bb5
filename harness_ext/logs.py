"""Saved replies: the rows of lm-eval's samples logs, and of users' own tables."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from harness_ext.io.tables import Row

ReplyT = TypeVar("ReplyT")


def is_logged_sample(row: Row) -> bool:
    return isinstance(row.cells.get("doc"), dict) and "resps" in row.cells


def logged_replies(
    row: Row, from_doc: Callable[[Mapping[str, Any], Any], ReplyT], format: int, task: str
) -> list[ReplyT]:
    """One for each of the doc's asks: from its text, or its continuations' log-probabilities."""
    doc = row.cells.get("doc") or {}
    if doc.get("format", format) != format:
        raise row.error("the log is in a newer format. Upgrade harness-ext.")
    try:
        results = (repeats[0] for repeats in row.cells["resps"])
        return [from_doc(ask, take_result(ask, results)) for ask in doc.get("asks", [doc])]
    except (LookupError, TypeError, ValueError, AttributeError, StopIteration):
        raise row.error(f"this is not a sample of {task}. Give the samples log of one.") from None


def take_result(ask: Mapping[str, Any], results: Iterator[Any]) -> str | list[float]:
    """An ask's result, out of those of lm-eval's requests in order."""
    if "continuations" in ask:
        return [float(next(results)[0]) for _ in ask["continuations"]]
    if not isinstance(text := next(results), str):
        raise TypeError(f"The model returned {text!r} in place of text.")
    return text


def one_run(
    replies: Iterable[tuple[Row, ReplyT]],
    key: Callable[[ReplyT], tuple[Hashable, ...]],
    settings: Callable[[ReplyT], object],
    remedy: str,
) -> list[ReplyT]:
    """Each reply once, if all are from one run. A key starts with the id of what was asked."""
    kept: dict[Hashable, ReplyT] = {}
    for row, reply in replies:
        if kept.setdefault(key(reply), reply) != reply:
            raise row.error(f"a second reply to {key(reply)[0]}. {remedy}")
        if settings(reply) != settings(next(iter(kept.values()))):
            raise row.error("this reply is from a run with other settings. Score runs apart.")
    return list(kept.values())


def reply_text(row: Row, column: str) -> str:
    """An empty or null reply is a real one, but a row without the column is a mistake."""
    text = row.cells.get(column, False)
    if not isinstance(text, str | None):
        raise row.error(f"`{column}` is missing or not text. Give the model's reply as a string.")
    return text or ""
