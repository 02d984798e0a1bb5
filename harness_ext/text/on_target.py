"""Judging whether prose is in a given language, or saying that it cannot be told."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from harness_ext.errors import UserError
from harness_ext.text.detection import ON_TARGET_PROBABILITY, UNKNOWN, Detector, load_detector
from harness_ext.text.languages import (
    language_code,
    language_name,
    required_script,
    written_language,
)
from harness_ext.text.prose import prose
from harness_ext.text.scripts import is_mostly_in_script, uses_other_han_form
from harness_ext.text.words import words

MIN_WORDS = 3
FEW_WORDS = 8
SURE_PROBABILITY = 0.8
RULED_OUT_PROBABILITY = 0.05
MAX_OFF_TARGET_IN_DATA = 0.2

_SERBO_CROATIAN, _NORWEGIAN = ("bs", "hr", "sh", "sr"), ("nb", "nn", "no")
LOOKALIKES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys([*_SERBO_CROATIAN, "sr-Latn"], _SERBO_CROATIAN),
    **dict.fromkeys(_NORWEGIAN, _NORWEGIAN),
    "ms": ("id", "ms"),
}
"""The labels that count for a language which the detector cannot tell from its neighbours."""
_CHINESE = ("zh", "yue", "wuu")
_KANA = re.compile("[\u3041-\u30fa]")
_CHARACTER_WORDS = ("\u2e80", "\ua000")


@dataclass(frozen=True, slots=True)
class Reading:
    """What the detector makes of a text that should be in a certain language."""

    language: str
    """The likeliest: the wanted one, spelt as it was given, or another's code or tag."""
    probability: float
    of_wanted: float = 0
    """The probability of the wanted language, where it is not the likeliest."""

    @property
    def found(self) -> str:
        return self.language if self.probability >= ON_TARGET_PROBABILITY else UNKNOWN


def read(text: str, wanted: str, detector: Detector, lenient: bool = False) -> Reading:
    """Detect a text's language, minding the script of the tag `wanted`.

    The detector takes some Chinese for Japanese, and Indonesian for Malay. `lenient` forgives
    both, and a tag that names a form of Chinese the first.
    """
    code, script, chances = language_code(wanted), required_script(wanted), detector.chances(text)
    labels = LOOKALIKES.get(written_language(wanted), (code, "tl") if code == "fil" else (code,))
    if code == "zh" and (script or lenient) and is_mostly_in_script(text, code):
        labels = _CHINESE if _KANA.search(text) else (*_CHINESE, "ja")
    elif code == "id" and lenient:
        labels = LOOKALIKES["ms"]
    own = sum(chances.pop(label, 0) for label in labels)
    other = Reading(*next(iter(chances.items()), (UNKNOWN, 0.0)), own)
    if own <= other.probability:
        return other
    if script and uses_other_han_form(text, wanted):
        return Reading(f"{code}-{'Hans' if script == 'Hant' else 'Hant'}", own)
    if script and code != "zh" and not is_mostly_in_script(text, wanted):
        usual = {"sr-Latn": "sr-Cyrl", "sr-Cyrl": "sr-Latn"}.get(written_language(wanted), code)
        return Reading(usual, own)
    return Reading(wanted, own)


def judge(
    text: str, its_words: Sequence[str], wanted: str, detector: Detector, cautious: bool = False
) -> Reading | None:
    """Read a text, or give None if it has too little prose to tell.

    A few words, or any number if `cautious`, are off target only on strong evidence.
    """
    if (length := word_count(its_words)) < MIN_WORDS:
        return None
    if length >= FEW_WORDS and not cautious:
        return read(text, wanted, detector)
    reading = read(text, wanted, detector, lenient=True)
    if reading.found == wanted:
        return reading
    if length < FEW_WORDS and all(w[0].isupper() for w in text.split() if w[0].isalpha()):
        return None  # A name or a title.
    if not is_mostly_in_script(text, wanted):
        return reading
    if length >= FEW_WORDS:
        is_sure = reading.found != UNKNOWN and reading.of_wanted < RULED_OUT_PROBABILITY
        is_sure = is_sure or ("\n" in text and bool(line_off_target(text, wanted, detector)))
    else:  # Japanese names and terms can be all in Han.
        is_sure = reading.probability >= SURE_PROBABILITY and language_code(wanted) != "ja"
    return reading if is_sure else None


def line_off_target(text: str, wanted: str, detector: Detector) -> str | None:
    """Find the first line that is in another language beyond doubt."""
    for line in text.split("\n"):
        reading = judge(line, words(line), wanted, detector, cautious=True)
        if reading and reading.found != wanted:
            return line.strip()
    return None


def sure_language(text: str, detector: Detector) -> str | None:
    """Return the language of a text, if there is enough of it and little doubt."""
    code, probability = detector.top(text)
    if code == UNKNOWN or (length := word_count(words(text[:80]))) < MIN_WORDS:
        return None
    if code in (*_CHINESE, "ja") and not _KANA.search(text):
        return "zh" if length >= MIN_WORDS + 1 and is_mostly_in_script(text, "zh") else None
    if probability < SURE_PROBABILITY and code in (*LOOKALIKES, "id"):
        probability = read(text, code, detector, lenient=True).probability
    return code if probability >= SURE_PROBABILITY else None


def word_count(its_words: Sequence[str]) -> float:
    """Count up to `FEW_WORDS` words, without numbers. A Han or kana character is half of one."""
    count, (first, last) = 0.0, _CHARACTER_WORDS
    for word in its_words:
        count += 0.5 if first <= word < last else not word.isdigit()
        if count >= FEW_WORDS:
            break
    return count


def require_language(texts: Sequence[str], language: str, source: str, remedy: str) -> None:
    """Refuse a download whose texts are not in the language that it names."""
    readings = [
        judge(p, words(p[:200]), language, load_detector(), True) for p in map(prose, texts)
    ]
    right = sum(reading.found == language for reading in readings if reading)
    wrong = sum(map(bool, readings)) - right
    if 2 * right < len(texts) or wrong > MAX_OFF_TARGET_IN_DATA * len(texts):
        raise UserError(
            f"Only {right} of {len(texts)} texts from {source} read as {language_name(language)}, "
            f"so that copy is damaged. {remedy}"
        )
