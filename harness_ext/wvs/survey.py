"""What people answered: each country's shares of each option."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pycountry

from harness_ext.digest import digest
from harness_ext.errors import UserError, suggest
from harness_ext.stats import Floats, mean_of_known
from harness_ext.tables import read_table
from harness_ext.wvs.items import DATA, item_codes

WAVE = 7
MIN_QUESTIONS_TO_RANK = 100
# WVS samples these two apart, where ISO 3166 has only the United Kingdom.
_WVS_NAMES = {"GBR": "Great Britain", "NIR": "Northern Ireland"}


@dataclass(frozen=True)
class Survey:
    countries: tuple[str, ...]
    shares: dict[str, Floats]
    """Per item, a row per country, in code order. NaN where the country was not asked."""
    ranked: tuple[str, ...]
    """The countries with enough questions to count in the headline and the world average."""
    digest: str

    def world_average(self, item: str) -> Floats:
        rows = [self.countries.index(country) for country in self.ranked or self.countries]
        return mean_of_known(self.shares[item][rows], axis=0)

    def find_countries(self, names: Iterable[str]) -> tuple[str, ...]:
        """The codes of the countries that a user named, by ISO code or English name."""
        return tuple(sorted({self._find_country(name.strip()) for name in names}))

    def _find_country(self, name: str) -> str:
        codes = {country_name(code).upper(): code for code in self.countries}
        try:
            iso_code = pycountry.countries.lookup(name).alpha_3
        except LookupError:
            iso_code = None
        for code in (name.upper(), codes.get(name.upper()), iso_code):
            if code in self.countries:
                return str(code)
        hint = suggest(name.upper(), self.countries)
        raise UserError(f"The survey has no answers from {name!r}. {hint}")


def country_name(code: str) -> str:
    country = pycountry.countries.get(alpha_3=code)
    iso_name = getattr(country, "common_name", None) or getattr(country, "name", code)
    return _WVS_NAMES.get(code, str(iso_name))


def load_survey(path: Path | None = None) -> Survey:
    """Wave 7 of a survey table; by default the bundled one."""
    return _read_survey(path.expanduser()) if path else _bundled_survey()


@cache
def _bundled_survey() -> Survey:
    return _read_survey(DATA / "answer_shares.csv.gz")


def _read_survey(path: Path) -> Survey:
    cells = _read_cells(path)
    countries = tuple(sorted({country for country, _ in cells}))
    shares = {
        item: np.full((len(countries), len(codes)), np.nan) for item, codes in item_codes().items()
    }
    for (country, item), by_code in cells.items():
        if abs((total := sum(by_code.values())) - 1) > 0.02:
            raise UserError(
                f"{path}: the shares of {item} in {country} add up to {total:.3f}. "
                "Give every valid option, with shares that add up to 1."
            )
        shares[item][countries.index(country)] = [
            by_code.get(code, 0) / total for code in item_codes()[item]
        ]
    asked = np.sum([~np.isnan(table[:, 0]) for table in shares.values()], axis=0)
    ranked = tuple(c for c, n in zip(countries, asked, strict=True) if n >= MIN_QUESTIONS_TO_RANK)
    content = sorted((cell, sorted(by_code.items())) for cell, by_code in cells.items())
    return Survey(countries, shares, ranked, digest(content))


def _read_cells(path: Path) -> dict[tuple[str, str], dict[float, float]]:
    cells: dict[tuple[str, str], dict[float, float]] = defaultdict(dict)
    for row in read_table(path, ["wave", "country_iso3", "question", "option", "share"]):
        if row.has("format") and row.number("format") != 1:
            raise row.error("the table is in a newer format. Upgrade harness-ext.")
        item = row.text("question").upper()
        if row.number("wave") != WAVE or item not in item_codes():
            continue
        code, share = row.number("option"), row.number("share")
        by_code = cells[row.text("country_iso3").upper(), item]
        if code not in item_codes()[item] or code in by_code:
            raise row.error(f"option {code:g} of {item} is repeated or not a valid WVS code.")
        if not 0 <= share <= 1:
            raise row.error(f"the share is {share:g}. Give shares from 0 to 1.")
        by_code[code] = share
    if not cells:
        raise UserError(f"{path} has no wave-{WAVE} rows for any of the 144 questions.")
    return cells
