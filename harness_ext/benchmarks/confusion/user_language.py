"""The language that a log's user can be taken to expect, where the log does not say."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import product

from harness_ext.text.detection import Detector
from harness_ext.text.languages import UNDETERMINED, language_code
from harness_ext.text.on_target import LOOKALIKES, sure_language
from harness_ext.text.prose import prose

_PART_END = re.compile(r"\n|(?<=[。！？：])|(?<=[.!?:])\s")
_PARTS_AT_EACH_END = 4
_OFTEN_ASKED_FOR = "ar de en es fr hi id it ja ko nl pl pt ru sv th tr uk vi zh".split()  # noqa: SIM905


def language_of_turn(turn: str, detector: Detector) -> str:
    """Return a turn's language, or `und` if it is unclear, mixed, or names another language."""
    text = prose(turn.encode(errors="replace").decode())
    if not (language := sure_language(text, detector)) or _names_another_language(text, language):
        return UNDETERMINED
    # A user's own words stand before or after what they paste.
    parts = [part for part in _PART_END.split(text) if part.strip()]
    del parts[_PARTS_AT_EACH_END:-_PARTS_AT_EACH_END]
    alike = (None, language, *LOOKALIKES.get("ms" if language == "id" else language, ()))
    is_mixed = parts[1:] and any(sure_language(part, detector) not in alike for part in parts)
    return UNDETERMINED if is_mixed else language


def may_ask_for(language: str, turns: Iterable[str], spoken: str) -> bool:
    """Tell whether a turn names `language`, or speaks of translating, in English or in `spoken`."""
    code = language_code(language)
    request = _names((code,), ("en", spoken, code))
    return any("translat" in turn or request.search(turn) for turn in map(str.lower, turns))


def _names_another_language(text: str, spoken: str) -> bool:
    others = tuple(code for code in _OFTEN_ASKED_FOR if code != spoken)
    # In English, the name of a language is also that of its people and their food.
    lead = r"\b(?:in|into|to|use|using) " if spoken == "en" else ""
    return bool(_names(others, (spoken,), lead).search(text.lower()))


@cache
def _names(
    languages: tuple[str, ...], speakers: tuple[str, ...], lead: str = ""
) -> re.Pattern[str]:
    from babel import Locale, UnknownLocaleError

    names = []
    for speaker, language in product(speakers, languages):
        with suppress(UnknownLocaleError, ValueError, KeyError):
            name = Locale.parse(speaker).languages[language].lower()
            # Less the ending that a case changes, and with 英文 beside 英语.
            stem = name[:-2] if len(name) > 7 and speaker != "en" else name
            names.append(re.sub("[语語文]$", "[语語文訳]", re.escape(stem)))
    return re.compile(f"{lead}(?:{'|'.join(names) or '(?!)'})")
