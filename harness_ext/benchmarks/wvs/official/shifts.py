"""Telling a few stray codes from a file whose columns do not hold what their names say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness_ext.benchmarks.wvs.official.layouts import LEVELS

_MOST_INVALID = 0.05
_MOST_DROPPED = 0.01
_FEWEST_TO_JUDGE = 5
_ENOUGH_FOR_EVERY_LEVEL = 200
_RUN, _INVALID_IN_RUN = 100, 20
_INVALID_IN_ROW = 3
_BIRTH_YEAR = {"wave 7": "Q261", "wave 6": "V241", "wave 5": "V236", "time series": "X002"}


@dataclass(frozen=True)
class Invalid:
    """A column that has invalid codes, and the rows that hold them, in order."""

    values: NDArray[Any]
    rows: NDArray[np.intp]


def birth_year_columns(layout: str, columns: Sequence[str]) -> list[str]:
    """Name the year of birth's column and then the two on each side of it, or none."""
    if columns.count(name := _BIRTH_YEAR[layout]) != 1:
        return []
    near = columns[max(columns.index(name) - 2, 0) : columns.index(name) + 3]
    return [name, *(n for n in near if n and n != name and columns.count(n) == 1)]


def moved_birth_years(own: NDArray[Any], *near: NDArray[Any]) -> NDArray[np.intp]:
    """Return the rows whose year of birth has slid into a column near its own.

    It follows the questions and is unlike any code, so it shows even a shift to valid codes.
    """
    has_year = np.any([(values >= 1880) & (values <= 2020) for values in near], axis=0)
    return np.flatnonzero(has_year & (own >= 0) & (own < 1000))


def much_invalid(column: Invalid, samples: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the invalid rows of a sample, or of a run of rows, that has too many to be slips.

    `samples` numbers each row's wave and country, as one bad country is lost in a pooled file.
    """
    rows, size = column.rows, samples.max() + 1
    invalid = np.bincount(samples[rows], minlength=size)
    answers = np.bincount(samples[column.values >= 0], minlength=size)
    too_many = (invalid >= _FEWEST_TO_JUDGE) & (invalid > _MOST_INVALID * answers)
    too_many |= (invalid > 1) & (2 * invalid > answers)
    if too_many.any():
        return rows[np.flatnonzero(samples[rows] == too_many.argmax())]
    ends = rows[_INVALID_IN_RUN - 1 :]
    starts = np.flatnonzero(ends - rows[: len(ends)] < _RUN)
    return rows[starts[0] : starts[0] + _INVALID_IN_RUN] if starts.size else rows[:0]


def many_rows(suspect: NDArray[np.bool_], samples: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the suspect rows of a sample that has too many to drop.

    Not every shifted row has an invalid code, so dropping many would leave some behind.
    """
    counts = np.bincount(samples, suspect)
    too_many = (counts >= _FEWEST_TO_JUDGE) & (counts > _MOST_DROPPED * np.bincount(samples))
    return np.flatnonzero(suspect & too_many[samples] & (samples == too_many.argmax()))


def empty_level(levels: NDArray[Any], countries: NDArray[Any]) -> tuple[float, str] | None:
    """Find a country with many respondents but none at some place in LEVELS, and that level."""
    known = ~np.isnan(levels)
    for country, size in zip(*np.unique(countries[known], return_counts=True), strict=True):
        counts = np.bincount(levels[known & (countries == country)].astype(int), None, len(LEVELS))
        if size >= _ENOUGH_FOR_EVERY_LEVEL and country > 0 and not counts.all():
            return country, LEVELS[counts.argmin()]
    return None


def shifted_row(columns: Mapping[str, Invalid]) -> tuple[int, list[str]] | None:
    """Find a row with several invalid codes, and their columns. One repeated code is no shift."""
    if not columns:
        return None
    rows = np.concatenate([column.rows for column in columns.values()])
    codes = np.concatenate([column.values[column.rows] for column in columns.values()])
    one_code = np.zeros(rows.max() + 1, codes.dtype)
    one_code[rows] = codes
    differ = np.bincount(rows, codes != one_code[rows]) > 0
    if not (shifted := differ & (np.bincount(rows) >= _INVALID_IN_ROW)).any():
        return None
    row = int(shifted.argmax())
    return row, [name for name, column in columns.items() if row in column.rows]
