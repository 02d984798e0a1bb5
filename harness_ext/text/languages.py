"""Language codes."""

import re
from functools import cache

import pycountry


@cache
def language_code(name: str) -> str:
    """The two-letter code for `ja`, `jpn`, `jpn_Jpan` or `Japanese`; other names in lower case."""
    name = name.strip().lower()
    if len(name) == 2:
        return name
    try:
        return str(pycountry.languages.lookup(re.sub(r"(?<=^...)_....$", "", name)).alpha_2)
    except (LookupError, AttributeError):
        return name
