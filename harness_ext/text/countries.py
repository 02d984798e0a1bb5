"""Countries by any of their names: ISO 3166's through pycountry, and CLDR's through Babel."""

from functools import cache

import pycountry
from babel import Locale

from harness_ext.text.pairs import simplify

_LOCALES = ("en", "de", "es", "fr", "hi", "ja", "ko", "pt", "ru", "vi", "zh")
# Everyday short forms that neither standard lists.
_SHORT_FORMS = {
    "GBR": ("UK", "Britain", "Great Britain"),
    "KOR": ("Korea", "한국"),
    "TUR": ("Turkey",),
    "USA": ("アメリカ", "米国"),
}


def plain(name: str) -> str:
    """Return a name in lower case, without quotes, dots, underscores or a leading "the"."""
    return " ".join(simplify(name).replace("_", " ").replace(".", "").split()).removeprefix("the ")


def country_code(name: str) -> str | None:
    """Return the ISO alpha-3 code, never by a fuzzy match, which would confuse the two Koreas."""
    return _codes().get(plain(name))


def english_name(code: str) -> str:
    return str(Locale("en").territories[pycountry.countries.lookup(code).alpha_2])


@cache
def names_of(code: str) -> tuple[str, ...]:
    country = pycountry.countries.lookup(code)
    names = [getattr(country, kind, "") for kind in ("name", "common_name", "official_name")]
    names.append(" ".join(reversed(country.name.split(", "))))  # "Korea, Republic of"
    names += [Locale(locale).territories.get(country.alpha_2) for locale in _LOCALES]
    return tuple(dict.fromkeys(filter(None, [*names, *_SHORT_FORMS.get(code, ())])))


@cache
def _codes() -> dict[str, str]:
    codes = {plain(name): c.alpha_3 for c in pycountry.countries for name in names_of(c.alpha_3)}
    for country in pycountry.countries:
        own = (country.name, english_name(country.alpha_3), country.alpha_2, country.alpha_3)
        codes |= dict.fromkeys(map(plain, own), country.alpha_3)
    return codes
