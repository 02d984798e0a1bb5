"""Saved replies: the rows of lm-eval's samples logs, and of users' own tables."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from harness_ext.tables import Row

ReplyT = TypeVar("ReplyT")


def is_logged_sample(row: Row) -> bool:
    return isinstance(row.cells.get("doc"), dict) and "resps" in row.cells


def logged_reply(
    row: Row, from_doc: Callable[[Mapping[str, Any], str], ReplyT], format: int, task: str
) -> ReplyT:
    doc = row.cells.get("doc") or {}
    if doc.get("format", format) != format:
        raise row.error("the log is in a newer format. Upgrade harness-ext.")
    try:
        if isinstance(text := row.cells["resps"][0][0], str):
            return from_doc(doc, text)
    except (LookupError, TypeError):
        pass
    raise row.error(f"this is not a sample of {task}. Give the samples log of one.")


def reply_text(row: Row, column: str) -> str:
    """An empty or null reply is a real one, but a row without the column is a mistake."""
    text = row.cells.get(column, False)
    if not isinstance(text, str | None):
        raise row.error(f"`{column}` is missing or not text. Give the model's reply as a string.")
    return text or ""
