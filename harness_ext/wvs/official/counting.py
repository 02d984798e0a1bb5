"""From respondents to a survey table, and an account of what it covers."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pycountry

from harness_ext.errors import UserError
from harness_ext.files import check_output, write_text
from harness_ext.wvs.items import item_codes, trend_items, wave7_items
from harness_ext.wvs.official.groups import Grouping
from harness_ext.wvs.official.respondents import NO_ANSWER, Respondents, read_respondents
from harness_ext.wvs.survey_table import FORMAT

_NOT_IN_ISO = {909: "NIR", 891: "SCG"}
_COLUMNS = "format wave country_iso3 group question option count share sample_size weighted"


class _Cell(NamedTuple):
    wave: int
    country: str
    group: str
    item: str
    counts: list[int]
    shares: list[float]
    sample_size: float


def import_files(
    paths: Sequence[Path],
    output: Path,
    *,
    weighted: bool = False,
    where: Sequence[tuple[str, str]] = (),
    by: Sequence[str] = (),
    wave: int | None = None,
    skip_invalid: bool = False,
) -> dict[str, Any]:
    """Write the survey table, and return its coverage."""
    grouping = Grouping.parse(where, by)
    if not output.name.lower().endswith((".csv", ".csv.gz")):
        raise UserError(f"{output} is not a table's name. End it in .csv or .csv.gz.")
    if any(output.resolve() == path.resolve() for path in paths):
        raise UserError(f"{output} is one of the downloads. Write the table to another file.")
    check_output(output)
    cells: list[_Cell] = []
    sources: dict[tuple[int, str], Path] = {}
    files, invalid = [], Counter[str]()
    for path in paths:
        people = read_respondents(path, grouping.traits + ["weight"] * weighted, wave, skip_invalid)
        counted = list(_count(people, grouping))
        for sample in sorted({(cell.wave, cell.country) for cell in counted}):
            if sample in sources:
                raise UserError(
                    f"Wave {sample[0]} of {sample[1]} is in both {sources[sample]} and {path}. "
                    "Import one of them."
                )
            sources[sample] = path
        cells += counted
        invalid += people.invalid
        respondents = int(np.sum(people.traits["country"] > 0))
        files.append({"file": str(path), "layout": people.layout.name, "respondents": respondents})
    if not cells:
        raise UserError(
            "No respondent of waves 5 to 7 is left to count. Check the files and filter."
        )
    cells.sort(key=lambda cell: (cell.wave, cell.country))
    write_text(output, _as_csv(cells, weighted))
    return {
        "file": str(output),
        "format": FORMAT,
        "weighted": weighted,
        "sources": files,
        "groups": list(dict.fromkeys(cell.group for cell in cells)),
        "invalid": dict(invalid),
        "coverage": _coverage(cells),
    }


def _count(people: Respondents, grouping: Grouping) -> Iterator[_Cell]:
    waves, countries = people.traits["wave"], people.traits["country"]
    weights = people.traits.get("weight", np.ones(len(waves)))
    answered = np.logical_or.reduce([places != NO_ANSWER for places in people.answers.values()])
    for trait, valid in [("country", countries > 0), ("wave", waves > 0), ("weight", weights >= 0)]:
        if lacking := np.sum(answered & ~(valid & np.isfinite(people.traits.get(trait, 0)))):
            column = getattr(people.layout, trait)
            raise UserError(
                f"{people.path}: {lacking} respondents have no {trait} in {column}. Mend it."
            )
    keys, samples = np.unique(np.where(answered, countries * 100 + waves, 0), return_inverse=True)
    names = [(int(key % 100), _country_code(int(key // 100))) for key in keys]
    for group, members in grouping.groups(people):
        rows = np.flatnonzero(members & answered)
        sample, weight = samples[rows], weights[rows]
        for item, places in people.answers.items():
            slots = len(item_codes()[item]) + 1  # The first takes NO_ANSWER.
            slot = sample * slots + (places[rows] - NO_ANSWER)
            counts, sums, squares = (
                np.bincount(slot, by, len(keys) * slots).reshape(-1, slots)[:, 1:]
                for by in (None, weight, weight**2)
            )
            totals, square_totals = sums.sum(axis=1), squares.sum(axis=1)
            for n in np.flatnonzero(totals):
                size = totals[n] ** 2 / square_totals[n]  # Kish's effective sample size.
                shares = (sums[n] / totals[n]).tolist()
                yield _Cell(*names[n], group, item, counts[n].tolist(), shares, size)


def _country_code(number: int) -> str:
    """A sample that ISO 3166 does not know keeps its WVS number."""
    country = pycountry.countries.get(numeric=f"{number:03}")
    return str(country.alpha_3) if country else _NOT_IN_ISO.get(number, str(number))


def _as_csv(cells: Sequence[_Cell], weighted: bool) -> str:
    text = StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS.split())
    for cell in cells:
        size = f"{cell.sample_size:.1f}"
        writer.writerows(
            (FORMAT, *cell[:4], code, count, f"{share:.8f}", size, int(weighted))
            for code, count, share in zip(
                item_codes()[cell.item], cell.counts, cell.shares, strict=True
            )
        )
    return text.getvalue()


def _coverage(cells: Sequence[_Cell]) -> list[dict[str, Any]]:
    """Of the widest group, which comes first in each sample."""
    samples: dict[tuple[int, str], list[_Cell]] = defaultdict(list)
    for cell in cells:
        if not (sample := samples[cell.wave, cell.country]) or cell.group == sample[0].group:
            sample.append(cell)
    coverage = []
    for (wave, country), sample in samples.items():
        expected, found = wave7_items() if wave == 7 else trend_items(), {c.item for c in sample}
        missing = [item for item in expected if item not in found]
        coverage.append(
            {
                "wave": wave,
                "country": country,
                "respondents": max(sum(cell.counts) for cell in sample),
                "questions": len(expected) - len(missing),
                "of": len(expected),
                "missing": missing,
            }
        )
    return coverage
