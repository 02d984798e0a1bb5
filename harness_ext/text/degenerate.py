"""Recognising output that is not real text, which a language detector can still call on target."""

import re
from collections.abc import Sequence
from typing import Literal

from harness_ext.text.words import words

NGRAM = 8
MIN_DISTINCT_NGRAMS = 0.6
WINDOW = 2000
MIN_WORD_CHARACTERS = 0.4
SHORT_TEXT = 64
MIN_SHORT_LOOP = 7
SHORT_LOOP_SHARE = 0.6
MIN_END_LOOP = 12
END_LOOP_SHARE = 0.2
MAX_CUT_BYTES = 32

_BROKEN = re.compile(r"[\ufffd\x00-\x08\x0e-\x1b\ud800-\udfff]")
_NGRAMS = [slice(start, start + NGRAM) for start in range(WINDOW)]
_THRICE = re.compile(r"(.{1,16}?)\1{2,}")
_FOUR_TIMES = re.compile(r"(.{1,32})\1{3,}")


def degeneracy(
    text: str, its_words: Sequence[str] | None = None
) -> Literal["empty", "broken", "looping"] | None:
    """Return the text's defect, if it has one. Pass `words(text)` if it is at hand."""
    visible = "".join(without_cut_character(text).split())
    letters = "".join(words(text) if its_words is None else its_words)
    if not any(map(str.isalpha, letters)):
        return "empty"
    if is_broken(text) or (
        len(visible) >= 4 * NGRAM and len(letters) < MIN_WORD_CHARACTERS * len(visible)
    ):
        return "broken"
    loops = _is_short_loop(letters) or _ends_in_loop(letters) or _repeats_itself(letters)
    return "looping" if loops else None


def is_broken(text: str) -> bool:
    """Tell whether a text has invalid bytes or control characters, other than a cut at its end."""
    return bool(_BROKEN.search(without_cut_character(text)))


def without_cut_character(text: str) -> str:
    """Drop the U+FFFD that are left where the token limit falls inside the last character.

    A byte-fallback tokenizer writes one for each byte, and also spoils the characters just before
    that it spelt in bytes.
    """
    whole = (text := text.rstrip()).rstrip("\ufffd")
    return whole if len(text) - len(whole) <= min(max(len(whole), 3), MAX_CUT_BYTES) else text


def _is_short_loop(letters: str) -> bool:
    """Tell whether most of a text too short for n-grams is one piece, three times or more."""
    needed = max(MIN_SHORT_LOOP, SHORT_LOOP_SHARE * len(letters))
    return len(letters) <= SHORT_TEXT and any(
        len(run[0]) >= needed and not run[1].isdigit()
        for start in range(int(len(letters) - needed) + 1)
        if (run := _THRICE.match(letters, start))
    )


def _ends_in_loop(letters: str) -> bool:
    """Tell whether a text that starts well ends in one piece, four times or more."""
    run = _FOUR_TIMES.match(letters[: -WINDOW - 1 : -1])
    needed = max(MIN_END_LOOP, END_LOOP_SHARE * min(len(letters), 4 * SHORT_TEXT))
    return bool(run and len(run[0]) >= needed and not run[1].isdigit())


def _repeats_itself(letters: str) -> bool:
    # Any long text repeats itself, and a loop runs to the end, so only the end is read.
    end = letters[-WINDOW:]
    ngrams = max(len(end) - NGRAM + 1, 0)
    # In most texts, the first two thirds already hold enough distinct ones.
    return all(
        len(set(map(end.__getitem__, _NGRAMS[:count]))) < MIN_DISTINCT_NGRAMS * ngrams
        for count in (2 * ngrams // 3, ngrams)
    )
