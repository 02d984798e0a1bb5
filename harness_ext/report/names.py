"""Names for readers, in place of codes."""

from contextlib import suppress
from functools import cache

from harness_ext.errors import UserError
from harness_ext.text.countries import country_code, english_name
from harness_ext.text.languages import UNDETERMINED, language_name


@cache
def group_name(breakdown: str, code: str) -> str:
    """Name one group of a breakdown such as `language` or `languages`."""
    if breakdown.removesuffix("s") == "language":
        with suppress(UserError):
            return "Unknown" if code == UNDETERMINED else language_name(code)
    if breakdown.startswith("countr") and country_code(code) == code:
        return english_name(code)
    return code.replace("_", " ")


def letter(place: int) -> str:
    return chr(ord("A") + place) if place < 26 else str(place + 1)


def listed(names: list[str]) -> str:
    """Join names as in `a, b and c`."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
