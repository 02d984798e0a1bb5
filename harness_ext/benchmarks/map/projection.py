"""The map itself: ten mean answers to a position, and the countries that are on it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pycountry

from harness_ext.core.statistics import Floats
from harness_ext.errors import UserError
from harness_ext.io.digest import digest
from harness_ext.io.tables import read_table
from harness_ext.text.countries import country_code, english_name, plain

DATA = Path(__file__).parent / "data"

RANGES = {
    **{"Q46": (1, 4), "Q57": (1, 2), "Q45": (1, 3), "Q209": (1, 3), "Q164": (1, 10)},
    **{"Q182": (1, 10), "Q184": (1, 10), "Q254": (1, 4), "Y002": (1, 3), "Y003": (-2, 2)},
}
"""The ten items and the ends of their scales, in WVS codes. Arrays of values are in this order."""

# Tao et al. rescale the two components by these, to resemble the survey's own map.
_STRETCH, _SHIFT = np.array([1.81, 1.61]), np.array([0.38, -0.01])
# ISO 3166 lacks these. NIR is WVS's code, and the others are from the range for private use.
_OUTSIDE_ISO = {"197": "XNC", "909": "NIR", "915": "XKX"}
_NAMES = {"NIR": "Northern Ireland"}


@dataclass(frozen=True)
class Country:
    name: str
    zone: str
    x: float
    y: float


@cache
def countries() -> dict[str, Country]:
    """Give the 107 countries by their three-letter codes."""
    codes = {country.numeric: country.alpha_3 for country in pycountry.countries} | _OUTSIDE_ISO
    found = {}
    for row in read_table(DATA / "countries.csv", ["country_code"]):
        code = codes[row.text("country_code").zfill(3)]
        name = _NAMES.get(code) or row.text("country")
        found[code] = Country(name, row.text("zone"), row.number("x"), row.number("y"))
    return dict(sorted(found.items()))


def find_countries(names: Iterable[str]) -> list[str]:
    """Give the codes of the countries that a user named, on the map or not."""
    known = {plain(key): code for code, own in countries().items() for key in (code, own.name)}
    found = set()
    for name in names:
        if not (code := known.get(plain(name)) or country_code(name)):
            raise UserError(f"{name!r} is not a country. Give its name, or a code such as JPN.")
        found.add(code)
    return sorted(found)


def name_of(code: str) -> str:
    return countries()[code].name if code in countries() else english_name(code)


@cache
def variables() -> dict[str, str]:
    """Give each item's id by its name in the time series, such as A008."""
    rows = read_table(DATA / "projection.csv", ["id"])
    return {row.text("variable"): row.text("id") for row in rows}


@cache
def _coefficients() -> Floats:
    rows = {row.text("id"): row for row in read_table(DATA / "projection.csv", ["id"])}
    columns = ("centre", "scale", "weight_x", "weight_y")
    return np.array([[rows[item].number(column) for column in columns] for item in RANGES])


def project(values: Floats) -> Floats:
    """Turn the ten values on the last axis into x and y. Both are NaN if any value is."""
    table = _coefficients()
    position: Floats = ((values - table[:, 0]) / table[:, 1]) @ table[:, 2:] * _STRETCH + _SHIFT
    return position


def even_split() -> Floats:
    """Give the position of equal shares for every option, which is the middle of every scale."""
    return project(np.mean(list(RANGES.values()), axis=1))


def distances(positions: Floats) -> Floats:
    """Measure from each position on the last axis to every country."""
    places = np.array([(country.x, country.y) for country in countries().values()])
    lengths: Floats = np.linalg.norm(positions[..., None, :] - places, axis=-1)
    return lengths


@cache
def map_digest() -> str:
    return digest([_coefficients().tolist(), list(countries().values())])
