"""How much text a harness model takes before lm-eval starts cutting it."""

from typing import Any

_ADDED_TOKENS = 64


def count_tokens(model: Any, text: object) -> int | None:
    """Count the tokens of `text`, or give None if the model's server does the tokenising."""
    if not isinstance(text, str) or not getattr(model, "tokenized_requests", True):
        return None
    try:
        return len(model.tok_encode(text))
    except (AttributeError, NotImplementedError):
        return None


def excess_tokens(model: Any, prompt: object, new_tokens: int) -> int:
    """Count the tokens that lm-eval would cut off the prompt's start."""
    if not isinstance(prompt, str) or not getattr(model, "max_length", None):
        return 0
    reserved = 0 if getattr(model, "backend", None) == "seq2seq" else new_tokens
    room = int(model.max_length) - reserved
    if len(prompt.encode(errors="replace")) + _ADDED_TOKENS <= room:  # A token is a byte or more.
        return 0
    length = count_tokens(model, prompt)
    return 0 if length is None else max(0, length - room)
