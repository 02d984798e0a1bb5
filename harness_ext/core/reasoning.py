"""Separating a model's answer from its reasoning."""

import re

OPEN, CLOSE = "<think>", "</think>"

_WORD = r"(?:think|thinking|thought|reasoning)"
# With a maker's prefix or suffix, as in <seed:think> and <ifm|think_fast>.
_TAG = rf"(?:\w{{1,12}}[:|_])?{_WORD}(?:[:_]\w{{1,12}})?"


def _bar_tag(edge: str) -> str:
    """Match <|START_THINKING|>, <|end_of_thought|>, <|think_end|> and their like."""
    return (
        rf"<\|(?:\w{{1,12}}:)?(?:(?:{edge})_(?:of_)?{_WORD}|{_WORD}_(?:{edge}))(?::\w{{1,12}})?\|>"
    )


_OPENING = (
    rf"<{_TAG}>|\[think\]|◁think▷|{_bar_tag('start|begin')}|<\|channel>(?:thought)?"
    r"|<\|inner_prefix\|>|<\|content_thinking\|>|<\|open\|>think<\|sep\|>"
)
_CLOSING = (
    rf"</{_TAG}>|\[/think\]|◁/think▷|{_bar_tag('end')}|<channel\|>"
    r"|<\|inner_suffix\|>|<\|content_text\|>|<\|close\|>think<\|sep\|>"
)
# Decoding can drop harmony's special tokens, which leaves "analysis...assistantfinal...".
_OPENS = re.compile(
    rf"{_OPENING}|<\|channel\|>(?:analysis|commentary)|\A\s*(?-i:analysis)(?![\s:,.])", re.I
)
_CLOSES = re.compile(
    rf"{_CLOSING}|<\|channel\|>final(?:[^\n]{{0,40}}?<\|message\|>)?|assistantfinal", re.I
)
_AROUND_ANSWER = re.compile(
    r"</?(?:answer|response)>|<\|(?:start|begin|end)_(?:of_)?(?:response|solution)\|>"
    r"|<\|(?:open|close)\|>response<\|sep\|>|<\|return\|>",
    re.I,
)
_MARKER_TOKEN = re.compile(rf"{_OPENING}|{_CLOSING}|<\|(?:open|close)\|>", re.I)
_PROMPT_OPENS = re.compile(rf"(?:{_OPENING})\Z", re.I)
_PROMPT_CLOSES = re.compile(rf"(?:{_CLOSING})\Z", re.I)
LONGEST_MARKER = 64


def is_marker(token: str) -> bool:
    """Whether a token opens or closes reasoning, alone or as part of a longer marker."""
    return bool(_MARKER_TOKEN.fullmatch(token))


def opens_reasoning(prompt: str) -> bool:
    """Whether a chat template has opened a reasoning block, so the reply starts inside it."""
    return bool(_PROMPT_OPENS.search(prompt.rstrip()[-LONGEST_MARKER:]))


def closes_reasoning(prompt: str) -> bool:
    """Whether a chat template has switched reasoning off, by writing an empty block of it."""
    return bool(_PROMPT_CLOSES.search(prompt.rstrip()[-LONGEST_MARKER:]))


def split_reasoning(reply: str, starts_in_reasoning: bool = False) -> tuple[str, str | None]:
    """Give a reply up to the end of its last reasoning block, and the rest if that block ended."""
    if not (starts_in_reasoning or _may_have_marker(reply)):
        return "", reply
    end = max((closing.end() for closing in _CLOSES.finditer(reply)), default=0)
    if _OPENS.search(answer := reply[end:]) or (starts_in_reasoning and not end):
        return reply, None
    answer = answer.lstrip() if end else answer
    return reply[: len(reply) - len(answer)], answer


def _may_have_marker(reply: str) -> bool:
    """Rule out most replies, far faster than the patterns can."""
    signs = "<", "[", "◁", "analysis"
    return any(sign in reply for sign in signs) or "assistantfinal" in reply.lower()


def strip_reasoning(reply: str, starts_in_reasoning: bool = False) -> str | None:
    """Give what follows the last reasoning block, or None if the reasoning never ended."""
    reasoning, answer = split_reasoning(reply, starts_in_reasoning)
    return _AROUND_ANSWER.sub("", answer) if reasoning and answer else answer


def has_reasoned(reply: str, starts_in_reasoning: bool = False) -> bool:
    """Whether a reply has more reasoning than an empty block."""
    reasoning, answer = split_reasoning(reply, starts_in_reasoning)
    return answer is None or bool(_OPENS.sub("", _CLOSES.sub("", reasoning)).strip())
