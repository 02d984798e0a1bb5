"""Judging whether prose is in a given language, or saying that it cannot be told."""

import math
import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass

from harness_ext.errors import UserError
from harness_ext.text.detection import ON_TARGET_PROBABILITY, UNKNOWN, Detector, load_detector
from harness_ext.text.languages import (
    language_code,
    language_name,
    required_script,
    scripts_of,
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
_CAPITALISED = re.compile(r"(?<![A-Za-z])[a-z]*+[A-Z][A-Za-z]*+")
_HAN = re.compile("[\u4e00-\u9fff]")
SENTENCE_BREAK = re.compile(r"\n|(?<=[。！？：।])|(?<=[.!?:])\s")
_TURN_TO_LATIN = re.compile(r"(?<=[^\x00-\u036f\u1e00-\u206f]) ?(?=[A-Z])")
_QUOTED_OR_CODE = re.compile(
    r'["“„«「][^"“”»」\n]{1,200}+["“”»」]|^(?: {4}|\t|(?=.*(?:[=_{]|[a-z]\(\w*\))))[ -~\t]*+$', re.M
)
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

    The detector confuses Chinese with Japanese, and Indonesian with Malay. `lenient` forgives
    both, and a tag that names a form of Chinese the first.
    """
    code, script, chances = language_code(wanted), required_script(wanted), detector.chances(text)
    labels = LOOKALIKES.get(written_language(wanted), (code, "tl") if code == "fil" else (code,))
    if code == "zh" and (script or lenient) and chances.get(code, 0) < SURE_PROBABILITY:
        if is_mostly_in_script(_CAPITALISED.sub("", text), code):
            labels = _CHINESE if _KANA.search(text) else (*_CHINESE, "ja")
    elif code == "ja" and lenient and _KANA.search(text) and _may_be_japanese(text):
        labels = (code, *_CHINESE)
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
    text: str,
    its_words: Sequence[str],
    wanted: str,
    detector: Detector,
    lenient: bool = False,
    common_words: Container[str] = (),
) -> Reading | None:
    """Read a text, or give None if it has too little prose to tell.

    A few words need the same evidence to pass as to fail, or a share of passes would be biased.
    Capitalised ones are a name, unless all are `common_words`.
    """
    if (length := word_count(its_words)) < MIN_WORDS:
        return None
    if length >= FEW_WORDS:
        return read(text, wanted, detector, lenient)
    if {word[0].isupper() for word in text.split() if word[0].isalpha()} == {True}:
        if not text.isupper() and any(len(w) > 3 and w not in common_words for w in its_words):
            return None
        text = text.lower()  # The detector misreads capitals.
    if language_code(wanted) == "ja" and not _KANA.search(text) and _may_be_japanese(text):
        return None  # Japanese names and terms can be all in Han.
    reading = read(text, wanted, detector, lenient=True)
    # Where the detector knows no piece of a text, it says English.
    is_blind = reading.found == "en" and not re.search("[A-Za-z]", text)
    is_told = (reading.found != UNKNOWN and not is_blind) or not is_mostly_in_script(text, wanted)
    return reading if is_told else None


def _may_be_japanese(text: str) -> bool:
    """Tell whether a text is in Japanese scripts, without the signs that only Chinese uses."""
    han = "".join(_HAN.findall(text))
    is_chinese = b"?" in han.encode("cp932", "replace") or any(sign in text for sign in "，這們")
    return not is_chinese and is_mostly_in_script(text, "ja")


def judge_cautiously(
    text: str, its_words: Sequence[str], wanted: str, detector: Detector
) -> Reading | None:
    """Read a text, and call it off target only beyond doubt. This finds examples, not rates."""
    reading = judge(text, its_words, wanted, detector, lenient=True)
    if not reading or reading.found == wanted or not is_mostly_in_script(text, wanted):
        return reading
    if word_count(its_words) < FEW_WORDS:
        return reading if reading.probability >= SURE_PROBABILITY else None
    is_sure = reading.found != UNKNOWN and reading.of_wanted < RULED_OUT_PROBABILITY
    return (
        reading if is_sure or ("\n" in text and line_off_target(text, wanted, detector)) else None
    )


def main_language(text: str, whole: Reading, wanted: str, detector: Detector) -> str:
    """Give the language of most of a text, where its reading as a whole may mislead.

    The detector is swayed by a few words in a rare script, by names, and by a table's repeats.
    """
    if whole.found != wanted:
        is_chinese = language_code(wanted) == "zh"
        pieces = text.split("\n") if _has_repeated_cells(text) else [text] * is_chinese
        readings = (judge(piece, words(piece), wanted, detector, lenient=True) for piece in pieces)
        if not any(reading and reading.found == wanted for reading in readings):
            return whole.found
    elif whole.probability >= 0.9 and (
        "Latn" in scripts_of(wanted) or 2 * len(text.encode("ascii", "ignore")) < len(text)
    ):
        return wanted
    others = Counter[str]()
    own_words = _TURN_TO_LATIN.sub("\n", _QUOTED_OR_CODE.sub(" ", text))
    for part in SENTENCE_BREAK.split(own_words):
        reading = judge_cautiously(part, its_words := words(part), wanted, detector)
        if reading and reading.found not in (wanted, UNKNOWN):
            names = len(_CAPITALISED.findall(part, 1))
            others[reading.found] += int(word_count(its_words, math.inf)) - names
    is_other = others and 2 * others.total() > word_count(words(text), math.inf)
    return others.most_common(1)[0][0] if is_other else wanted


def _has_repeated_cells(text: str) -> bool:
    """Tell whether a quarter of a text is capitalised words that recur, as Yes and No do."""
    counts = Counter(text.split())
    repeats = sum(count for word, count in counts.items() if count >= 3 and word[0].isupper())
    return "\n" in text and 4 * repeats > counts.total()


def line_off_target(text: str, wanted: str, detector: Detector) -> str | None:
    """Find the first line that is in another language beyond doubt."""
    for line in text.split("\n"):
        reading = judge_cautiously(line, words(line), wanted, detector)
        if reading and reading.found != wanted:
            return line.strip()
    return None


def sure_language(text: str, detector: Detector, needed: float = SURE_PROBABILITY) -> str | None:
    """Return the language of a text, if there is enough of it and little doubt."""
    code, probability = detector.top(text)
    if code == UNKNOWN or (length := word_count(words(text[:80]))) < MIN_WORDS:
        return None
    if code in (*_CHINESE, "ja") and not _KANA.search(text):
        return "zh" if length >= MIN_WORDS + 1 and is_mostly_in_script(text, "zh") else None
    if probability < SURE_PROBABILITY and code in (*LOOKALIKES, "id"):
        probability = read(text, code, detector, lenient=True).probability
    return code if probability >= needed else None


def word_count(its_words: Sequence[str], limit: float = FEW_WORDS) -> float:
    """Count up to `limit` words, without numbers. A Han or kana character is half of one."""
    count, (first, last) = 0.0, _CHARACTER_WORDS
    for word in its_words:
        count += 0.5 if first <= word < last else not word.isdigit()
        if count >= limit:
            break
    return count


def require_language(texts: Sequence[str], language: str, source: str, remedy: str) -> None:
    """Refuse a download whose texts are not in the language that it names."""
    readings = [
        judge_cautiously(p, words(p[:200]), language, load_detector()) for p in map(prose, texts)
    ]
    right = sum(reading.found == language for reading in readings if reading)
    wrong = sum(map(bool, readings)) - right
    if 2 * right < len(texts) or wrong > MAX_OFF_TARGET_IN_DATA * len(texts):
        raise UserError(
            f"Only {right} of {len(texts)} texts from {source} read as {language_name(language)}, "
            f"so that copy is damaged. {remedy}"
        )
