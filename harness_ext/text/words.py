"""Words in any script, and ROUGE-L over them."""

import re
from collections.abc import Sequence

import regex
from rapidfuzz.distance import LCSseq

_BY_CHARACTER = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = regex.compile(rf"[{_BY_CHARACTER}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{_BY_CHARACTER}]]+", regex.V1)
# Thai, Lao, Burmese and Khmer have no spaces between words.
_BY_DICTIONARY = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]+")
# Latin, Cyrillic and Hangul without combining marks, which `re` splits alike in half the time.
_NOT_PLAIN = re.compile("[^\x00-\u02ff\u0400-\u0482\u2000-\u206f\uac00-\ud7a3]")
_PLAIN_WORD = re.compile(r"[^\W_]+")
_ASCII_GAPS = {code: " " for code in range(128) if not chr(code).isalnum()}


def words(text: str) -> list[str]:
    """Split into lower-case words, each Han or kana character being one."""
    if (text := text.lower()).isascii():
        return text.translate(_ASCII_GAPS).split()
    if not _NOT_PLAIN.search(text):
        return _PLAIN_WORD.findall(text)
    found: list[str] = _WORD.findall(_BY_DICTIONARY.sub(_spaced, text))
    return found


def _spaced(run: re.Match[str]) -> str:
    from icu4py.breakers import WordBreaker

    return f" {' '.join(WordBreaker(run[0], 'th'))} "


def rouge_l(reference: Sequence[str], candidate: Sequence[str]) -> float:
    """Return the F1 of the longest common subsequence, as rouge-score computes it."""
    common = LCSseq.similarity(reference, candidate)
    return 2 * common / (len(reference) + len(candidate)) if common else 0.0
