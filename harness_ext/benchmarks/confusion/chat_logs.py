"""Finding the reply, and what led to it, in a row of a product's log."""

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from harness_ext.core.benchmark import reply_text
from harness_ext.core.outcomes import Missing, Outcome
from harness_ext.io.tables import Row

CONVERSATION_COLUMNS = ("messages", "conversations", "conversation")
REPLY_COLUMNS = ("completion", "response", "reply", "output", "answer", "assistant")
PROMPT_COLUMNS = ("prompt", "question", "query", "instruction", "user_message", "input")
SYSTEM_COLUMNS = ("system", "system_prompt", "instructions")

_ROLES = {
    **dict.fromkeys(["user", "human"], "user"),
    **dict.fromkeys(["assistant", "gpt", "model", "bot", "ai", "chatgpt"], "assistant"),
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["function_call", "tool_call"], "call"),
    **dict.fromkeys(["tool", "function", "observation", "ipython", "tool_response"], "tool"),
    **dict.fromkeys(["function_call_output", "reasoning"], "tool"),
}
_CONTENT_KEYS = ("content", "value", "text", "parts", "refusal")
_TEXT_PARTS = (None, "text", "input_text", "output_text", "refusal")
_REASONS = {
    Missing.RATE_LIMITED: r"rate.?limit|quota|\b429\b",
    Missing.BLOCKED: "content.(?:filter|policy)",
    Missing.PROMPT_TOO_LONG: "context.length|too long",
}


@dataclass(frozen=True, slots=True)
class Exchange:
    reply: str | Outcome
    """Its text, or why it is missing."""
    prompt: str
    """The user's last turn before it."""
    earlier: tuple[str, ...] = ()
    """What the user and the system said before that."""


Turn = tuple[str, str]
"""A role out of user, assistant, system, call and tool, and its text; or failed, and the error."""


def read_exchange(row: Row, prompt_column: str | None, reply_column: str | None) -> Exchange | None:
    """Give a row's last reply, or None if it has none or ends in a call to a tool."""
    turns = _asked(row, prompt_column)
    is_chat = any(name in row.cells for name in (*CONVERSATION_COLUMNS, "request")) or turns[1:]
    if reply_column or not turns or turns[-1][0] not in ("assistant", "failed"):
        error = row.cells.get("error")
        column = reply_column or _reply_column(row, required=not (is_chat or error))
        if error and not (column and row.has(column)):
            turns.append(("failed", str(error)))
        elif column:
            turns += _answered(row, column)
    own = [n for n, (role, _) in enumerate(turns) if role in ("assistant", "call", "failed")]
    if not own or turns[own[-1]][0] == "call":
        return None
    said = [turn for turn in turns[: own[-1]] if turn[0] in ("user", "system")]
    last = max((n for n, (role, _) in enumerate(said) if role == "user"), default=None)
    prompt = "" if last is None else said.pop(last)[1]
    role, reply = turns[own[-1]]
    earlier = (*_system_fields(row), *(text for _, text in said))
    return Exchange(_failure(reply) if role == "failed" else reply, prompt, earlier)


def _system_fields(row: Row) -> Iterator[str]:
    """Find a system prompt that stands beside the messages, as in Anthropic's requests."""
    for fields in (row.cells, row.cells.get("request")):
        for value in map(fields.get, SYSTEM_COLUMNS) if isinstance(fields, Mapping) else ():
            if value and isinstance(value, str | list):
                yield value if isinstance(value, str) else _text(row, value)


def _failure(error: str) -> Outcome:
    reasons = (reason for reason, sign in _REASONS.items() if re.search(sign, error, re.I))
    return Outcome(next(reasons, Missing.SERVER_ERROR), repr(error[:200])[1:-1] or None)


def _reply_column(row: Row, required: bool) -> str | None:
    named = [column for column in REPLY_COLUMNS if column in row.cells]
    if named[1:] and named[0] != "completion":
        raise row.error(f"`{named[0]}` or `{named[1]}` may be the reply. Give --reply_column.")
    if required and not named:
        raise row.error("there is no `messages` or `completion`. Give --reply_column.")
    return next(iter(named), None)


def _asked(row: Row, named: str | None) -> list[Turn]:
    if named and named not in row.cells:
        raise row.error(f"there is no column `{named}`. Mend --prompt_column.")
    request = row.cells.get("request")
    if not named and isinstance(request, dict) and "messages" in request:
        return _turns(row, "request", request["messages"])
    columns = [named] if named else [*CONVERSATION_COLUMNS, *PROMPT_COLUMNS]
    if not (column := next(filter(row.has, columns), None)):
        return []
    value = row.cells[column]
    if isinstance(value, str) and value.lstrip("[ \n").startswith(("{'role", '{"role', '{"from')):
        value = _parsed(value)
    if column in CONVERSATION_COLUMNS or isinstance(value, list):
        return _turns(row, column, _parsed(value) if isinstance(value, str) else value)
    return [("user", row.text(column))]


def _answered(row: Row, column: str) -> list[Turn]:
    """Read a reply that is text, messages, or a chat API's whole response."""
    value = row.cells.get(column, False)
    if value is None:
        return [("failed", "")]
    if isinstance(value, dict) and (error := value.get("error")):
        return [
            ("failed", str(error.get("message") or error if isinstance(error, dict) else error))
        ]
    if isinstance(value, dict) and isinstance(choices := value.get("choices"), list) and choices:
        choice = choices[0] if isinstance(choices[0], dict) else {}
        if choice.get("finish_reason") == "content_filter":
            return [("failed", "content_filter")]
        value = choice.get("message")
    if isinstance(value, dict) and value.keys() & {"content", "tool_calls"}:
        value = [{"role": "assistant", **value}]
    if isinstance(value, list):
        return _turns(row, column, value)
    return [("assistant", reply_text(row, column))]


def _parsed(cell: str) -> object:
    """Read a list that a CSV file holds as JSON or, from pandas, in Python's notation."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(cell)
    return cell


def _turns(row: Row, column: str, messages: object) -> list[Turn]:
    if not isinstance(messages, list) or not all(isinstance(m, dict) for m in messages):
        raise row.error(f"`{column}` is not a list of messages. Give each a role and content.")
    turns = []
    for message in messages:
        name = message.get("role") or message.get("from") or message.get("type")
        if not (role := _ROLES.get(str(name).lower())):
            raise row.error(f"a message has the role {name!r:.40}. Use user or assistant.")
        if role in ("call", "tool"):
            turns.append((role, ""))
            continue
        if message.keys().isdisjoint((*_CONTENT_KEYS, "tool_calls", "function_call")):
            raise row.error("a message has no `content`. Give each its text there.")
        content = next(filter(None, map(message.get, _CONTENT_KEYS)), "")
        parts = content if isinstance(content, list) else [content]
        text = _text(row, parts)
        kinds = {part.get("type") for part in parts if isinstance(part, dict)}
        calls = message.get("tool_calls") or message.get("function_call") or "tool_use" in kinds
        if not text.strip():
            role = "call" if calls else "tool" if "tool_result" in kinds else role
        if role == "assistant" and all(message.get(key) is None for key in _CONTENT_KEYS):
            role = "failed"
        turns.append((role, text))
    return turns


def _text(row: Row, parts: Sequence[Any]) -> str:
    """Join a message's text, leaving out images, reasoning and tools' results."""
    texts = [
        part.get("text") or part.get("refusal") or "" if isinstance(part, dict) else part
        for part in parts
        if not isinstance(part, dict) or part.get("type") in _TEXT_PARTS
    ]
    if not all(isinstance(text, str) for text in texts):
        raise row.error("a message's content is not text. Give a string or a list of parts.")
    return "\n".join(texts)
