"""Telling whether a text is in a language's script, and which form of Chinese it is in."""

from functools import cache

import regex

from harness_ext.text.languages import required_script, scripts_of

MAX_OTHER_FORM = 1 / 3

_LETTERS = regex.compile(r"\p{L}+")
_OTHER_FORM = {"Hans": "Hant", "Hant": "Hans"}


def is_mostly_in_script(text: str, language: str) -> bool:
    """Tell whether half of the text, in bytes so that a Han character outweighs a letter, is."""
    own, every = (
        len("".join(letters.findall(text)).encode()) for letters in (_own(language), _LETTERS)
    )
    return 2 * own >= every


def uses_other_han_form(text: str, language: str) -> bool:
    """Tell whether a text is Simplified where the tag asks for Traditional, or the reverse."""
    if (script := required_script(language)) not in _OTHER_FORM:
        return False
    own, other = (sum(map(_only_in(s).__contains__, text)) for s in (script, _OTHER_FORM[script]))
    return other > MAX_OTHER_FORM * (own + other)


def other_han_form(language: str) -> str:
    """Return the characters that a tag rules out: for `zh-TW`, those that are only Simplified."""
    other = _OTHER_FORM.get(required_script(language) or "")
    return "".join(sorted(_only_in(other))) if other else ""


@cache
def _own(language: str) -> regex.Pattern[str]:
    classes = "".join(rf"\p{{scx={script}}}" for script in scripts_of(language))
    return regex.compile(rf"[\p{{L}}&&[{classes}]]+", regex.V1)


@cache
def _only_in(form: str) -> frozenset[str]:
    """Find the characters that the other form respells, and that its character set lacks."""
    from opencc import OpenCC

    conversions, charset = (["s2tw", "s2hk"], "cp950") if form == "Hans" else (["t2s"], "gb2312")
    characters = [c for c in map(chr, range(0x4E00, 0xA000)) if not c.encode(charset, "ignore")]
    respelt = (OpenCC(name).convert(" ".join(characters)).split() for name in conversions)
    return frozenset(c for c, *others in zip(characters, *respelt, strict=True) if c not in others)
