"""One file's respondents: who they are, and their answers in wave 7's codes."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness_ext.benchmarks.wvs.items import item_codes
from harness_ext.benchmarks.wvs.official.download import open_download
from harness_ext.benchmarks.wvs.official.layouts import Layout, find_layout
from harness_ext.core.statistics import Floats
from harness_ext.errors import UserError

NO_ANSWER = -1
_INVALID = -2
_HIGHEST_CODE = 10
# Code 0 is "against democracy", which has no place on these scales.
_DROPS_ZERO = {f"Q{number}" for number in range(241, 250)}


@dataclass(frozen=True)
class Respondents:
    path: Path
    layout: Layout
    traits: dict[str, Floats]
    """`wave`, `country`, and those that were asked for. NaN where a cell is empty."""
    answers: dict[str, NDArray[np.int8]]
    """Each answer's place on its item's scale, or NO_ANSWER."""
    invalid: Counter[str]
    """How many answers to each item had a code that the item lacks."""


def read_respondents(
    path: Path, traits: Collection[str], wave: int | None, skip_invalid: bool
) -> Respondents:
    """Read a download's answers, and `traits`: any of `weight`, `sex`, `age` and `education`."""
    with open_download(path) as file:
        layout = find_layout(path, file.columns, wave, file.first_row.get("V1", ""))
        columns = {trait: getattr(layout, trait) for trait in ("country", *traits)}
        columns |= {"wave": layout.wave} if isinstance(layout.wave, str) else {}
        if lacking := [trait for trait, column in columns.items() if column not in file.columns]:
            raise UserError(
                f"{path} ({layout.name}) has no column {columns[lacking[0]]} for the "
                f"{lacking[0]}. Give the whole download."
            )
        items = {item: column for item, column in layout.items.items() if column in file.columns}
        codes = [column for trait, column in columns.items() if trait != "weight"]
        table = file.read([*codes, *items.values()], [layout.weight] * ("weight" in columns))
    if "wave" in columns:  # Earlier waves of the time series have other codes.
        kept = ~(table[columns["wave"]] < 5)  # An empty cell stays, to be reported.
        table = {column: values[kept] for column, values in table.items()}
    known = {trait: table[column].astype(float) for trait, column in columns.items()}
    known.setdefault("wave", np.full(len(known["country"]), layout.wave))
    answers, invalid = {}, Counter[str]()
    for item, column in items.items():
        values = table[column]
        answers[item] = places = _places(values, item, layout.codes(item))
        if (wrong := values[places == _INVALID]).size:
            if not skip_invalid:
                raise UserError(
                    f"{path} ({layout.name}): {column} holds the code {wrong[0]:g}, but {item} "
                    f"has only {', '.join(map(str, sorted(layout.codes(item))))}. Check the "
                    "edition, or add --skip_invalid to count such codes as no answer."
                )
            invalid[item], places[places == _INVALID] = wrong.size, NO_ANSWER
    return Respondents(path, layout, known, answers, invalid)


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
