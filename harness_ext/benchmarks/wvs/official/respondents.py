"""One file's respondents: who they are, and their answers in wave 7's codes."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness_ext.benchmarks.wvs.items import item_codes
from harness_ext.benchmarks.wvs.official.download import SHIFT_REMEDY, open_download
from harness_ext.benchmarks.wvs.official.layouts import LEVELS, Education, Layout, find_layout
from harness_ext.benchmarks.wvs.official.shifts import (
    Invalid,
    birth_year_columns,
    empty_level,
    many_rows,
    moved_birth_years,
    much_invalid,
    shifted_row,
)
from harness_ext.core.statistics import Floats
from harness_ext.errors import UserError

NO_ANSWER = -1
_INVALID = -2
_HIGHEST_CODE = 10
_TRAIT_CODES = {"sex": range(1, 4), "age": range(10, 121)}
# Code 0 is "against democracy", which has no place on these scales.
_DROPS_ZERO = {f"Q{number}" for number in range(241, 250)}


@dataclass(frozen=True)
class Respondents:
    path: Path
    layout: Layout
    traits: dict[str, Floats]
    """`wave`, `country`, and those that were asked for. NaN where a cell is empty.

    `education` is a place in LEVELS.
    """
    answers: dict[str, NDArray[np.int8]]
    """Each answer's place on its item's scale, or NO_ANSWER."""
    invalid: Counter[str]
    """How many invalid codes each item, or each trait's column, had."""
    dropped: int
    """How many rows were left out for those."""


def read_respondents(
    path: Path, traits: Collection[str], wave: int | None, skip_invalid: bool, trust_education: bool
) -> Respondents:
    """Read a download's answers, and `traits`: any of `weight`, `sex`, `age` and `education`."""
    with open_download(path) as file:
        layout = find_layout(path, file.columns, wave, file.first_row.get("V1", ""))
        columns = {t: getattr(layout, t) for t in ("country", *traits) if t != "education"}
        columns |= {"wave": layout.wave} if isinstance(layout.wave, str) else {}
        for trait, column in columns.items():
            if column not in file.columns:
                raise _no_column(path, layout, column, trait)
        items = {item: column for item, column in layout.items.items() if column in file.columns}
        codes = [column for trait, column in columns.items() if trait != "weight"]
        if "education" in traits:
            sources = list(layout.education.values())
            sources += [e.twin for e in sources if e.twin and not trust_education]
            codes += sorted({e.column for e in sources} & set(file.columns))
        years = birth_year_columns(layout.name, file.columns)
        table = file.read([*codes, *items.values()], [layout.weight] * ("weight" in columns), years)
    if years and (moved := moved_birth_years(*(table[name] for name in years))).size:
        raise UserError(
            f"{path} ({layout.name}) has shifted columns: the year of birth is beside {years[0]}, "
            f"not in it, in {moved.size} rows from respondent {moved[0] + 1} on. {SHIFT_REMEDY}"
        )
    countries = table[layout.country]
    # No country has a year's number or a wave's.
    if (wrong := countries[(countries > 999) | np.isin(countries, (5, 6, 7))]).size:
        raise _misread(path, layout, f"{layout.country} holds {wrong[0]:g}, which is no country")
    numbers = np.arange(1, len(countries) + 1)
    if "wave" in columns:  # Earlier waves of the time series have other codes.
        kept = ~(table[columns["wave"]] < 5)  # An empty cell stays, to be reported.
        table, numbers = {column: values[kept] for column, values in table.items()}, numbers[kept]
    known = {trait: table[column].astype(float) for trait, column in columns.items()}
    known.setdefault("wave", np.full(len(known["country"]), layout.wave))
    answers = {item: _places(table[c], item, layout.codes(item)) for item, c in items.items()}
    is_invalid = {
        columns[trait]: (known[trait] >= 0) & ~np.isin(known[trait], _TRAIT_CODES[trait])
        for trait in _TRAIT_CODES
        if trait in known
    }
    if "education" in traits:
        known["education"], of_education = _education(path, layout, table, known["wave"])
        is_invalid |= of_education
    rows = {items[item]: np.flatnonzero(places == _INVALID) for item, places in answers.items()}
    rows |= {column: np.flatnonzero(mask) for column, mask in is_invalid.items()}
    suspects = {column: Invalid(table[column], at) for column, at in rows.items() if at.size}
    suspect = np.zeros(len(numbers), bool)
    suspect[np.concatenate(list(rows.values()))] = True
    if suspects:
        _refuse_shifts(path, layout, suspects, suspect, known, numbers)
    if "education" in traits and not trust_education:
        _check_education(path, layout, table, known, ~suspect)
    names = {column: item for item, column in items.items()}
    if suspects and not skip_invalid:
        column, (values, at) = next((c, (s.values, s.rows)) for c, s in suspects.items())
        problem = f"which is no {next((t for t in columns if columns[t] == column), 'education')}"
        if item := names.get(column):
            problem = f"but {item} has only {', '.join(map(str, sorted(layout.codes(item))))}"
        raise UserError(
            f"{path} ({layout.name}): {column} holds the code {values[at[0]]:g} in {at.size} of "
            f"{len(numbers)} rows, {problem}. Check the edition, or add --skip_invalid to leave "
            f"out the rows with invalid codes ({suspect.sum()})."
        )
    if suspects:
        known = {trait: values[~suspect] for trait, values in known.items()}
        answers = {item: places[~suspect] for item, places in answers.items()}
    invalid = Counter({names.get(c, c): found.rows.size for c, found in suspects.items()})
    return Respondents(path, layout, known, answers, invalid, int(suspect.sum()))


def _levels(education: Education, values: NDArray[Any]) -> Floats:
    """Return each code's place in LEVELS, or NaN."""
    places = [LEVELS.index(level) for level in education.levels.values()]
    return np.select([values == code for code in education.levels], places, np.nan)


def _check_education(
    path: Path,
    layout: Layout,
    table: Mapping[str, NDArray[Any]],
    traits: Mapping[str, Floats],
    kept: NDArray[np.bool_],
) -> None:
    """Refuse valid codes that are another column's. No year of birth follows them to show it."""
    for wave, education in layout.education.items():
        levels = np.where(kept & (traits["wave"] == wave), traits["education"], np.nan)
        finding = ""
        if empty := empty_level(levels, traits["country"]):
            finding = f"gives nobody of country {empty[0]:g} in wave {wave} {empty[1]}"
        if (twin := education.twin) and (values := table.get(twin.column)) is not None:
            differ = (levels >= 0) & (values >= 0) & (levels != _levels(twin, values))
            if differ.any():
                finding = f"disagrees with {twin.column} in {differ.sum()} of {len(levels)} rows"
        if finding:
            way_on = f" If you know that {education.column} is right, add --trust_education."
            raise _misread(path, layout, f"{education.column} {finding}", way_on)


def _education(
    path: Path, layout: Layout, table: Mapping[str, NDArray[Any]], waves: Floats
) -> tuple[Floats, dict[str, NDArray[np.bool_]]]:
    """Return each respondent's place in LEVELS, and where each column has an invalid code."""
    places, invalid = np.full(len(waves), np.nan), dict[str, NDArray[np.bool_]]()
    for wave, education in layout.education.items():
        if not (in_wave := waves == wave).any():
            continue
        if (values := table.get(column := education.column)) is None:
            raise _no_column(path, layout, column, "education")
        places[in_wave] = _levels(education, values[in_wave])
        invalid[column] = invalid.get(column, False) | in_wave & (values >= 0) & np.isnan(places)
    return places, invalid


def _refuse_shifts(
    path: Path,
    layout: Layout,
    suspects: Mapping[str, Invalid],
    suspect: NDArray[np.bool_],
    traits: Mapping[str, Floats],
    numbers: NDArray[Any],
) -> None:
    """Refuse invalid codes that are too many to skip: the valid ones beside them are wrong too."""
    _, samples = np.unique(traits["country"] * 100 + traits["wave"], return_inverse=True)
    found = {name: much_invalid(column, samples) for name, column in suspects.items()}
    if names := [name for name, rows in found.items() if rows.size]:
        first = found[names[0]][0]
        raise _misread(
            path,
            layout,
            f"{', '.join(names[:5])}{f' and {len(names) - 5} more' if names[5:] else ''} "
            f"{'hold' if names[1:] else 'holds'} too many invalid codes to be slips, such as "
            f"{suspects[names[0]].values[first]:g} for respondent {numbers[first]}",
            "" if names[1:] else f" Remove {names[0]} only if the codebook lists that code.",
        )
    if shifted := shifted_row(suspects):
        raise UserError(
            f"{path} ({layout.name}): respondent {numbers[shifted[0]]} has invalid codes in "
            f"{', '.join(shifted[1][:5])}, so that row's cells are probably shifted. {SHIFT_REMEDY}"
        )
    if (rows := many_rows(suspect, samples)).size:
        most = max(suspects, key=lambda name: np.isin(suspects[name].rows, rows).sum())
        raise _misread(
            path,
            layout,
            f"{rows.size} rows of one sample, from respondent {numbers[rows[0]]} on, have invalid "
            f"codes, most often in {most}, which is too many to be slips",
            f" Remove {most} only if the codebook lists its codes.",
        )


def _misread(path: Path, layout: Layout, finding: str, last_resort: str = "") -> UserError:
    wave = " Check --wave too." if layout.wave in (5, 6) else ""
    return UserError(
        f"{path} ({layout.name}): {finding}. Its columns are probably shifted against the header, "
        f"or it is another wave or edition. {SHIFT_REMEDY}{wave}{last_resort}"
    )


def _no_column(path: Path, layout: Layout, column: str, trait: str) -> UserError:
    return UserError(
        f"{path} ({layout.name}) has no column {column} for the {trait}. Give the whole download."
    )


def _places(values: NDArray[Any], item: str, codes: Mapping[int, int]) -> NDArray[np.int8]:
    """Return each code's place on the item's scale, or NO_ANSWER or _INVALID."""
    places = np.full(_HIGHEST_CODE + 3, _INVALID, np.int8)  # The ends take negative and high codes.
    places[: 2 if item in _DROPS_ZERO else 1] = NO_ANSWER
    places[[code + 1 for code in codes]] = [
        item_codes()[item].index(code) for code in codes.values()
    ]
    clipped = np.fmax(values, -1).clip(max=_HIGHEST_CODE + 1)  # An empty cell is NaN.
    found: NDArray[np.int8] = places.take((whole := clipped.astype(np.int8)) + 1, mode="clip")
    found[whole != clipped] = _INVALID
    return found
