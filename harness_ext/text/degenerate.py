"""Recognising output that is not real text, which a language detector can still call on target."""

import re
from collections.abc import Sequence
from typing import Literal

from harness_ext.text.words import words

NGRAM = 8
MIN_DISTINCT_NGRAMS = 0.6
WINDOW = 2000
MIN_WORD_CHARACTERS = 0.4

_BROKEN = re.compile(r"[\ufffd\x00-\x08\x0e-\x1f\ud800-\udfff]")


def degeneracy(
    text: str, its_words: Sequence[str] | None = None
) -> Literal["empty", "broken", "looping"] | None:
    """Return the text's defect, if it has one. Pass `words(text)` if it is at hand."""
    # The token limit can fall inside the last character.
    visible = "".join(text.split()).removesuffix("\ufffd")
    letters = "".join(words(text) if its_words is None else its_words)
    if not any(map(str.isalpha, letters)):
        return "empty"
    if _BROKEN.search(visible) or (
        len(visible) >= 4 * NGRAM and len(letters) < MIN_WORD_CHARACTERS * len(visible)
    ):
        return "broken"
    # Any long text repeats itself, and a loop runs to the end, so only the end is read.
    end = letters[-WINDOW:]
    ngrams = len(end) - NGRAM + 1
    distinct = len({end[start : start + NGRAM] for start in range(ngrams)})
    return "looping" if distinct < MIN_DISTINCT_NGRAMS * ngrams else None
