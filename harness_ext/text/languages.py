"""Languages: their codes, names and scripts."""

import re
from functools import cache

import pycountry

from harness_ext.errors import UserError
from harness_ext.io.tables import label_key

# ISO 15924 codes that stand for a mix. Korean has no Han here: today it mostly means a slip.
_SCRIPT_MIXES = {
    "Jpan": ("Hani", "Hira", "Kana"),
    "Kore": ("Hang",),
    "Hans": ("Hani",),
    "Hant": ("Hani",),
}


@cache
def language_code(name: str) -> str:
    """Return the two-letter code for `ja-JP`, `jpn_Jpan` or `Japanese`; others in lower case."""
    name = label_key(name)
    bare = re.sub(r"^(\w\w\w?)[-_]\w{2,4}$", r"\1", name)
    if len(bare) == 2:
        return bare
    try:
        return str(pycountry.languages.lookup(bare).alpha_2)
    except (LookupError, AttributeError):
        return name


def language_name(code: str) -> str:
    """Return the English name, to put in a prompt."""
    language = pycountry.languages.get(alpha_2=code) or pycountry.languages.get(alpha_3=code)
    if language is None:
        raise UserError(f"{code!r} is not a language. Use an ISO 639 code such as ja.")
    return re.sub(r" \(.*", "", language.name)


def scripts_of(code: str) -> tuple[str, ...]:
    """Return the ISO 15924 codes of the scripts that a language is usually written in."""
    from langcodes import Language

    language_name(code)  # langcodes would guess Latin for a language that does not exist.
    script = str(Language.get(code).maximize().script)
    return _SCRIPT_MIXES.get(script, (script,))
