"""The language that a log's user can be taken to expect, where the log does not say."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, lru_cache

from harness_ext.text.detection import ON_TARGET_PROBABILITY, Detector
from harness_ext.text.languages import UNDETERMINED
from harness_ext.text.on_target import LOOKALIKES, SENTENCE_BREAK, sure_language
from harness_ext.text.prose import prose

_PARTS_AT_EACH_END = 4
_OFTEN_ASKED_FOR = (  # noqa: SIM905
    "ar cs da de el en es fa fi fr he hi hu id it ja ko nl no pl pt ro ru sv th tr uk vi zh"
).split()
_ACCENTS = re.compile("[\u0300-\u036f\u064b-\u0655\u093c]")
_TRANSLATING = re.compile("translat|tradu[cisz]|ubersetz|[译譯]|翻訳|번역|영작|इंग्लिश")
_NOT_TRANSLATING = re.compile(
    r"(?:not|n['’]t|never|without|nicht|no|pas|nao|不要?) ?(?:be )?\Z|un\Z"
)
# In English, the name of a language is also that of its people and their food.
_ASKS_IN_ENGLISH = re.compile(
    r"\b(?:in|into|to|use|using|speaks?|only|language(?: is|:| ?=)) (?=(\w+)(?: (\w+))?)"
    r"|\b(\w+)[ -](?:only|please|version)"
)
_FOLLOWS_THE_USER = re.compile(
    r"(?:reply|respond|answer) (?:\w+ )?in the (?:(?:user|customer)['’]s |same )language"
    r"|(?:reply|respond|answer) (?:\w+ )?in the language (?:\w+ ){0,2}the (?:user|customer)"
)


def expected_language(turn: str, earlier: Iterable[str], detector: Detector) -> str:
    """Return the language of the user's turn, or `und` if the conversation leaves it in doubt.

    The reply has no say, so that passes and failures are left out alike.
    """
    text = prose(turn.encode(errors="replace").decode())
    if not (language := sure_language(text, detector)):
        return UNDETERMINED
    if _may_ask_for_another(_folded(text), language, language) or any(
        _overrules(said, language, detector) for said in earlier
    ):
        return UNDETERMINED
    # A user's own words stand before or after what they paste.
    parts = [part for part in SENTENCE_BREAK.split(text) if part.strip()]
    del parts[_PARTS_AT_EACH_END:-_PARTS_AT_EACH_END]
    alike = (None, language, *LOOKALIKES.get("ms" if language == "id" else language, ()))
    is_mixed = parts[1:] and any(
        sure_language(part, detector, ON_TARGET_PROBABILITY) not in alike for part in parts
    )
    return UNDETERMINED if is_mixed else language


@lru_cache(maxsize=1024)  # A log has few system prompts.
def _overrules(said: str, language: str, detector: Detector) -> bool:
    """Tell whether a system message or an earlier turn may ask for another language."""
    if _FOLLOWS_THE_USER.search(text := _folded(said)):
        return False
    return _may_ask_for_another(text, detector.top(said[:500].lower())[0], language)


def _may_ask_for_another(text: str, written_in: str, language: str) -> bool:
    for word in _TRANSLATING.finditer(text):
        if not _NOT_TRANSLATING.search(text, max(word.start() - 12, 0), word.start()):
            return True
    if written_in != "en":
        return bool(_other_names(written_in, language).search(text))
    named = (word for phrase in _ASKS_IN_ENGLISH.findall(text) for word in phrase)
    return any(_english_names().get(word, language) != language for word in named)


def _folded(text: str) -> str:
    """Lower a text's case and drop its accents, as people often type without them."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize(
        "NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", text.lower()))
    )


@cache
def _english_names() -> dict[str, str]:
    names = {_folded(name): code for code, name in _names_in("en").items() if len(code) == 2}
    own = {_folded(_names_in(code)[code]): code for code in _OFTEN_ASKED_FOR}
    return names | own | {"mandarin": "zh", "farsi": "fa"}


@cache
def _other_names(written_in: str, language: str) -> re.Pattern[str]:
    names = ["english"] * (language != "en")
    for code in set(_OFTEN_ASKED_FOR) - {language}:
        for name in filter(None, (_names_in(speaker).get(code) for speaker in (written_in, code))):
            # Less the ending that a case changes, and with 英文 beside 英语.
            stem = _folded(name[:-2] if len(name) > 7 else name)
            pattern = re.sub("[语語文]$", "[语語文訳]", re.escape(stem))
            # At a word's start. Checked after the name, as `re` skips ahead to a first letter.
            names.append(pattern + f"(?<![a-z]{pattern})" * stem.isascii())
    return re.compile("|".join(names))


def _names_in(speaker: str) -> Mapping[str, str]:
    from babel import Locale, UnknownLocaleError

    with suppress(UnknownLocaleError, ValueError):
        return Locale.parse(speaker).languages
    return {}
