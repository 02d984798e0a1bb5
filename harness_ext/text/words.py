"""Words in any script, and ROUGE-L over them."""

from collections.abc import Sequence

import regex
from rapidfuzz.distance import LCSseq

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+", regex.V1)


def words(text: str) -> list[str]:
    """Split into lower-case runs of letters and digits, and single Han or kana characters."""
    found: list[str] = _WORD.findall(text.lower())
    return found


def rouge_l(reference: Sequence[str], candidate: Sequence[str]) -> float:
    """Return the F1 of the longest common subsequence, as rouge-score computes it."""
    common = LCSseq.similarity(reference, candidate)
    return 2 * common / (len(reference) + len(candidate)) if common else 0.0
