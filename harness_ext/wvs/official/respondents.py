"""One file's respondents: who they are, and their answers in wave 7's codes."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness_ext.errors import UserError
from harness_ext.stats import Floats
from harness_ext.wvs.items import item_codes
from harness_ext.wvs.official.download import Download
from harness_ext.wvs.official.layouts import Layout, find_layout

NO_ANSWER = -1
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
    """`traits` are any of `weight`, `sex`, `age` and `education`."""
    file = Download(path)
    layout = find_layout(path, file.columns, wave, file.first_row.get("V1", ""))
    columns = {trait: getattr(layout, trait) for trait in ("country", *traits)}
    columns |= {"wave": layout.wave} if isinstance(layout.wave, str) else {}
    if lacking := [trait for trait, column in columns.items() if column not in file.columns]:
        raise UserError(
            f"{path} ({layout.name}) has no column {columns[lacking[0]]} for the {lacking[0]}. "
            "Give the whole download."
        )
    items = {item: column for item, column in layout.items.items() if column in file.columns}
    known, answers, invalid = defaultdict(list), defaultdict(list), Counter[str]()
    for block in file.blocks([*columns.values(), *items.values()]):
        found = {trait: np.take(*block[column]) for trait, column in columns.items()}
        found.setdefault("wave", np.full(len(found["country"]), layout.wave))
        # Earlier waves of the time series have other codes, and are not counted.
        counted = ~(found["wave"] < 5)
        for trait, values in found.items():
            known[trait].append(values[counted])
        for item, column in items.items():
            values, rows = block[column][0], block[column][1][counted]
            place = {
                code: item_codes()[item].index(ours) for code, ours in layout.codes(item).items()
            }
            answers[item].append(np.array([place.get(v, NO_ANSWER) for v in values], np.int8)[rows])
            wrong = [n for n, v in enumerate(values) if v not in place and _is_answer(item, v)]
            if wrong and (bad := rows[np.isin(rows, wrong)]).size:
                invalid[item] += bad.size
                if not skip_invalid:
                    raise UserError(
                        f"{path} ({layout.name}): {column} holds the code {values[bad[0]]:g}, but "
                        f"{item} has only {', '.join(map(str, sorted(place)))}. Check the edition, "
                        "or add --skip_invalid to count such codes as no answer."
                    )
    return Respondents(
        path,
        layout,
        {trait: np.concatenate(parts) for trait, parts in known.items()},
        {item: np.concatenate(parts) for item, parts in answers.items()},
        invalid,
    )


def _is_answer(item: str, code: float) -> bool:
    return bool(code > 0 or (code == 0 and item not in _DROPS_ZERO))
