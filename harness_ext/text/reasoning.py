"""Separating a model's answer from its reasoning."""

import re

_TAGS = r"(?:seed:)?think|thinking|thought|reasoning"
# Decoding drops harmony's special tokens, which leaves "analysis...assistantfinal...".
_OPENS = re.compile(
    rf"<(?:{_TAGS})>|\[think\]|<\|channel\|>(?:analysis|commentary)"
    r"|\A\s*(?-i:analysis)(?![\s:,.])",
    re.IGNORECASE,
)
_CLOSES = re.compile(
    rf"</(?:{_TAGS})>|\[/think\]|<\|channel\|>final(?:[^\n]{{0,40}}?<\|message\|>)?|assistantfinal",
    re.IGNORECASE,
)
_PROMPT_OPENS = re.compile(rf"(?:<(?:{_TAGS})>|\[think\])\Z", re.IGNORECASE)


def opens_reasoning(prompt: str) -> bool:
    """Whether a chat template has opened a reasoning block, so the reply starts inside it."""
    return bool(_PROMPT_OPENS.search(prompt.rstrip()[-20:]))


def strip_reasoning(reply: str, starts_in_reasoning: bool = False) -> str | None:
    """What follows the last reasoning block, or None if the reasoning never ended."""
    *reasoning, answer = _CLOSES.split(reply)
    if _OPENS.search(answer) or (starts_in_reasoning and not reasoning):
        return None
    return answer
