"""What people answered in one wave: each country's shares of each option."""

from collections.abc import Iterable
from dataclasses import dataclass

import pycountry

from harness_ext.core.statistics import Floats, mean_of_known
from harness_ext.errors import UserError, suggest
from harness_ext.text.countries import country_code

# WVS samples these two apart, where ISO 3166 has only the United Kingdom.
_WVS_NAMES = {"GBR": "Great Britain", "NIR": "Northern Ireland"}


@dataclass(frozen=True)
class Survey:
    countries: tuple[str, ...]
    """ISO codes, or the groups of a user's own survey."""
    shares: dict[str, Floats]
    """Per item, a row per country, in code order. NaN where the country was not asked."""
    sizes: dict[str, Floats]
    """Per item, how many answered in each country. NaN where that is not known."""
    ranked: tuple[str, ...]
    """The countries with enough questions to count in the headline and the world average."""
    digest: str
    own: bool = False

    def columns(self, countries: Iterable[str]) -> list[int]:
        return [self.countries.index(country) for country in countries]

    def name(self, country: str) -> str:
        return country if self.own else country_name(country)

    def world_average(self, item: str) -> Floats:
        return mean_of_known(self.shares[item][self.columns(self.ranked or self.countries)], axis=0)

    def find_countries(self, names: Iterable[str]) -> tuple[str, ...]:
        """Give the codes of the countries that a user named, by ISO code or English name."""
        return tuple(sorted({self._find_country(name.strip()) for name in names}))

    def _find_country(self, name: str) -> str:
        codes = {code.upper(): code for code in self.countries}
        if name.upper() in codes:
            return codes[name.upper()]
        codes = {self.name(code).upper(): code for code in self.countries}
        if (code := codes.get(name.upper()) or country_code(name)) in self.countries:
            return str(code)
        hint = suggest(name if self.own else name.upper(), self.countries)
        raise UserError(f"The survey has no answers from {name!r}. {hint}")


def country_name(code: str) -> str:
    country = pycountry.countries.get(alpha_3=code)
    iso_name = getattr(country, "common_name", None) or getattr(country, "name", code)
    return _WVS_NAMES.get(code, str(iso_name))
