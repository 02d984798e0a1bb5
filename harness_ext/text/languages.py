"""Languages: their codes, tags, names and scripts."""

import re
from functools import cache

import pycountry

from harness_ext.errors import UserError
from harness_ext.io.tables import label_key

UNDETERMINED = "und"

# ISO 15924 codes that stand for a mix. Korean has no Han here: today it mostly means a slip.
_SCRIPT_MIXES = {
    "Jpan": ("Hani", "Hira", "Kana"),
    "Kore": ("Hang",),
    "Hans": ("Hani",),
    "Hant": ("Hani",),
}
_TAG = re.compile(r"([a-z]{2,3})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}|\d{3})(?:\.[\w-]+)?)?")
# Withdrawn codes that Java and Android still write. Alone, `in` more likely means India.
_WITHDRAWN = {"iw": "he", "ji": "yi", "jw": "jv", "in-id": "id"}
_HAN_FORMS = {"Hans": "Simplified", "Hant": "Traditional"}
# fastText's labels that ISO 639-3 lacks.
_OTHER_NAMES = {"bh": "Bhojpuri", "eml": "Emilian-Romagnol", "nah": "Nahuatl"}


@cache
def _parts(name: str) -> tuple[str, str, str]:
    """Split a tag or an English name into its language, script and region, where it has them."""
    name = label_key(name)
    for script, form in _HAN_FORMS.items():
        if sorted(re.findall(r"\w+", name)) == ["chinese", form.lower()]:
            return "zh", script, ""
    code, script, region = tag.groups("") if (tag := _TAG.fullmatch(name)) else (name, "", "")
    code = _WITHDRAWN.get(code) or _WITHDRAWN.get(f"{code}-{region}", code)
    if len(code) != 2:
        try:
            language = pycountry.languages.lookup(code)
            code = getattr(language, "alpha_2", language.alpha_3)
        except LookupError:
            pass
    return code, script.title(), region.upper()


def language_code(name: str) -> str:
    """Return the ISO 639 code for `ja-JP`, `jpn_Jpan` or `Japanese`; other words in lower case."""
    return _parts(name)[0]


@cache
def language_tag(name: str) -> str:
    """Return a language as a BCP 47 tag, such as `zh-TW`, without a script that goes unsaid."""
    code, script, region = _parts(name)
    return "-".join(filter(None, [code, script and required_script(name), region]))


@cache
def required_script(name: str) -> str | None:
    """Return the script that a tag chooses: `Latn` for `sr-Latn`, `Hant` for `zh-TW`."""
    code, script, region = _parts(name)
    if not (script or region):
        return None
    usual = _likely_script(code)
    if script:
        is_usual = _SCRIPT_MIXES.get(script, (script,)) == _SCRIPT_MIXES.get(usual, (usual,))
        return None if is_usual and code not in ("zh", "sr") else script
    regional = _likely_script(f"{code}-{region}")
    return regional if regional != usual or code == "zh" else None


@cache
def written_language(name: str) -> str:
    """Return the code, with the script if the tag chooses one: `pt`, `zh-Hant` or `sr-Latn`."""
    return "-".join(filter(None, [language_code(name), required_script(name)]))


def language_name(code: str) -> str:
    """Return the English name of a code or tag, to put in a prompt."""
    bare, script = language_code(code), required_script(code)
    language = pycountry.languages.get(alpha_2=bare) or pycountry.languages.get(alpha_3=bare)
    if language is None and bare not in _OTHER_NAMES:
        raise UserError(f"{code!r} is not a language. Use an ISO 639 code such as ja.")
    name = re.sub(r" \(.*", "", language.name) if language else _OTHER_NAMES[bare]
    if script in _HAN_FORMS:
        return f"{_HAN_FORMS[script]} {name}"
    if script and (known := pycountry.scripts.get(alpha_4=script)):
        return f"{name} ({known.name.partition(' (')[0]} script)"
    if script:
        raise UserError(f"{script!r} is not a script. Use an ISO 15924 code, as in sr-Latn.")
    return name


@cache
def scripts_of(code: str) -> tuple[str, ...]:
    """Return the ISO 15924 codes of a tag's scripts, or of those that a language usually has."""
    language_name(code)  # langcodes would guess Latin for a language that does not exist.
    script = required_script(code) or _likely_script(language_code(code))
    return _SCRIPT_MIXES.get(script, (script,))


def _likely_script(tag: str) -> str:
    from langcodes import Language

    return str(Language.get(tag, normalize=False).maximize().script)
