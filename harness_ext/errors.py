"""The error for mistakes that a user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches
from textwrap import shorten

_MOST_LISTED = 70


class UserError(ValueError):
    """Bad input or settings. The message is one line that names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.splitlines()))


def suggest(word: str, known: Iterable[str]) -> str:
    """Write a sentence that offers the known word closest to `word`, or else lists them."""
    names = sorted(known)
    if close := get_close_matches(word, names, n=1):
        return f"Did you mean {close[0]}?"
    names[_MOST_LISTED:] = ["..."] if names[_MOST_LISTED:] else []
    return f"Choose from: {', '.join(names)}." if names else "There are none to choose from."


def brief(error: BaseException) -> str:
    """Put another library's error in a few words: its kind, and the start of its message."""
    return f"{type(error).__name__}: {shorten(str(error), 300, placeholder=' ...')}".rstrip(".: ")
