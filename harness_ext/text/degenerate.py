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
MIN_ROWS = 4
MAX_LAUGH = 24

_BROKEN = re.compile(r"[\ufffd\x00-\x08\x0e-\x1b\ud800-\udfff]")
_NGRAMS = [slice(start, start + NGRAM) for start in range(WINDOW)]
_THRICE = re.compile(r"(.{1,16}?)\1{2,}")
_FOUR_TIMES = re.compile(r"(.{1,32})\1{3,}")
# Without the characters that draw rules, bars and the blanks of a form.
_SYMBOLS = re.compile(r"[^\w=*~#|:+.…\u2500-\u259f-]{32,}")
_LAUGHTER = re.compile(r"([hj][aei]|х[аеи]|rs|[kwㅋㅎ哈呵嘿嘻هخ])\1{2,}")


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
    if len(visible) - len(letters) >= 32 and any(
        len(set(run)) <= 4 for run in _SYMBOLS.findall(visible)
    ):
        return "looping"
    if not _loops(letters, text):
        return None
    rest = _LAUGHTER.sub(lambda run: run[0] if len(run[0]) > MAX_LAUGH else "", letters, count=2)
    return "looping" if rest == letters or len(rest) < 3 or _loops(rest, text) else None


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


def _loops(letters: str, text: str) -> bool:
    if _is_short_loop(letters) or _ends_in_loop(letters):
        return True
    return _repeats_itself(letters) and not _is_list(text)


def _is_list(text: str) -> bool:
    """Tell whether each row starts in its own way, like opening hours with a row for each day."""
    rows = list(filter(None, map(words, re.split("[\n;；]", text[-2 * WINDOW :]))))
    starts = {tuple([word for word in row if not word.isdigit()][:4]) for row in rows}
    return len(starts) == len(rows) >= MIN_ROWS and not any(
        _repeats_itself("".join(row)) for row in rows
    )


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
