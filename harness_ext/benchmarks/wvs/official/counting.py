"""From respondents to a survey table, and an account of what it covers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pycountry

from harness_ext.benchmarks.wvs.items import in_survey_order, item_codes, trend_items, wave7_items
from harness_ext.benchmarks.wvs.official.groups import Grouping
from harness_ext.benchmarks.wvs.official.respondents import NO_ANSWER, Respondents, read_respondents
from harness_ext.benchmarks.wvs.survey_table import FORMAT
from harness_ext.core.statistics import Floats
from harness_ext.errors import UserError
from harness_ext.io.files import check_output, write_text

_NOT_IN_ISO = {909: "NIR", 891: "SCG"}
_SLOTS = 11  # NO_ANSWER, then up to ten options.
_SAMPLE = ("wave", "country_iso3")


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
    parts, files, invalid = [], [], Counter[str]()
    sources: dict[tuple[int, str], Path] = {}
    for path in paths:
        people = read_respondents(path, grouping.traits + ["weight"] * weighted, wave, skip_invalid)
        parts.append(_count(people, grouping))
        for sample in parts[-1].select(_SAMPLE).unique(maintain_order=True).rows():
            if sample in sources:
                raise UserError(
                    f"Wave {sample[0]} of {sample[1]} is in both {sources[sample]} and {path}. "
                    "Import one of them."
                )
            sources[sample] = path
        invalid += people.invalid
        respondents = int(np.sum(people.traits["country"] > 0))
        files.append({"file": str(path), "layout": people.layout.name, "respondents": respondents})
    if not sources:
        raise UserError(
            "No respondent of waves 5 to 7 is left to count. Check the files and filter."
        )
    table = pl.concat(parts).sort(_SAMPLE, maintain_order=True)
    marked = table.select(pl.lit(FORMAT).alias("format"), pl.all(), weighted=pl.lit(int(weighted)))
    write_text(output, marked.write_csv())
    return {
        "file": str(output),
        "format": FORMAT,
        "weighted": weighted,
        "sources": files,
        "groups": table["group"].unique(maintain_order=True).to_list(),
        "invalid": dict(invalid),
        "coverage": list(_coverage(table)),
    }


def _count(people: Respondents, grouping: Grouping) -> pl.DataFrame:
    waves, countries, weights = (
        people.traits["wave"],
        people.traits["country"],
        people.traits.get("weight"),
    )
    answered = np.logical_or.reduce([places != NO_ANSWER for places in people.answers.values()])
    for trait in people.traits.keys() & {"country", "wave", "weight"}:
        values = people.traits[trait]
        valid = np.isfinite(values) & (values >= 0 if trait == "weight" else values > 0)
        if lacking := np.sum(answered & ~valid):
            column = getattr(people.layout, trait)
            raise UserError(
                f"{people.path}: {lacking} respondents have no {trait} in {column}. Mend it."
            )
    keys, samples = np.unique(np.where(answered, countries * 100 + waves, 0), return_inverse=True)
    names = pl.DataFrame(
        [(int(key % 100), _country_code(int(key // 100))) for key in keys],
        dict(zip(_SAMPLE, (pl.Int64, pl.String), strict=True)),
        orient="row",
    )
    parts = []
    for group, members in grouping.groups(people):
        # Everyone else goes to a spare sample, which is quicker than picking the members out.
        first_slots = np.where(members, samples, len(keys)) * _SLOTS - NO_ANSWER
        powers = [None] if weights is None else [None, weights, weights**2]
        tallies = np.array(
            [
                [np.bincount(first_slots + places, by, (len(keys) + 1) * _SLOTS) for by in powers]
                for places in people.answers.values()
            ]
        ).reshape(len(people.answers), len(powers), -1, _SLOTS)[:, :, :-1, 1:]
        parts.append(_rows(tallies, list(people.answers), names, group))
    return pl.concat(parts)


def _rows(tallies: Floats, items: Sequence[str], names: pl.DataFrame, group: str) -> pl.DataFrame:
    """`tallies` are by item, kind, sample and option. The kinds are counts, then any weights."""
    counts, sums, squares = (
        tallies[:, 0],
        *(tallies[:, min(n, tallies.shape[1] - 1)] for n in (1, 2)),
    )
    codes = np.array([(*item_codes()[item], *[-1] * _SLOTS)[: _SLOTS - 1] for item in items])
    totals = sums.sum(axis=-1)
    cell = item, sample, option = np.nonzero((totals[..., None] > 0) & (codes[:, None] >= 0))
    kish_size = totals[item, sample] ** 2 / squares.sum(axis=-1)[item, sample]
    return names[sample].with_columns(
        group=pl.lit(group),
        question=pl.Series(items)[item],
        option=codes[item, option],
        count=counts[cell].astype(int),
        share=(sums[cell] / totals[item, sample]).round(8),
        sample_size=kish_size.round(1),
    )


def _country_code(number: int) -> str:
    """A sample that ISO 3166 does not know keeps its WVS number."""
    country = pycountry.countries.get(numeric=f"{number:03}")
    return str(country.alpha_3) if country else _NOT_IN_ISO.get(number, str(number))


def _coverage(table: pl.DataFrame) -> Iterator[dict[str, Any]]:
    """Of the widest group, which comes first."""
    widest = table.filter(pl.col("group") == table["group"][0])
    cells = widest.group_by(*_SAMPLE, "question", maintain_order=True).agg(pl.sum("count"))
    samples = cells.group_by(_SAMPLE, maintain_order=True).agg("question", pl.max("count"))
    for wave, country, found, respondents in samples.rows():
        expected = wave7_items() if wave == 7 else trend_items()
        missing = in_survey_order(set(expected) - set(found))
        yield {
            "wave": wave,
            "country": country,
            "respondents": respondents,
            "questions": len(expected) - len(missing),
            "of": len(expected),
            "missing": missing,
        }
