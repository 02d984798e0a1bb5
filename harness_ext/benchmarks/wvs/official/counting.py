"""From respondents to a survey table, and an account of what it covers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pycountry

from harness_ext.benchmarks.wvs.items import in_survey_order, item_codes, trend_items, wave7_items
from harness_ext.benchmarks.wvs.official.groups import Grouping
from harness_ext.benchmarks.wvs.official.respondents import NO_ANSWER, Respondents, read_respondents
from harness_ext.benchmarks.wvs.survey_table import FORMAT
from harness_ext.errors import UserError
from harness_ext.io.files import check_output, write_text

_NOT_IN_ISO = {909: "NIR", 891: "SCG"}
_SLOTS = 11  # NO_ANSWER, then up to ten options.
_HEADER = "format,wave,country_iso3,group,question,option,count,share,sample_size,weighted\n"
_Sample = tuple[int, str]  # Wave and country.
_Row = tuple[str, str, int, int, float, float]  # From group to sample_size.


@dataclass(frozen=True)
class Source:
    file: str
    layout: str
    respondents: int
    dropped: int


@dataclass(frozen=True)
class Coverage:
    wave: int
    country: str
    respondents: int
    questions: int
    of: int
    missing: list[str]


@dataclass(frozen=True)
class ImportResult:
    file: str
    format: int
    weighted: bool
    sources: list[Source]
    groups: list[str]
    invalid: dict[str, int]
    coverage: list[Coverage]


def import_files(
    paths: Sequence[Path],
    output: Path,
    *,
    weighted: bool = False,
    where: Sequence[tuple[str, str]] = (),
    by: Sequence[str] = (),
    wave: int | None = None,
    skip_invalid: bool = False,
    trust_education: bool = False,
) -> ImportResult:
    """Write the survey table, and return its coverage."""
    grouping = Grouping.parse(where, by)
    if not output.name.lower().endswith((".csv", ".csv.gz")):
        raise UserError(f"{output} is not a table's name. End it in .csv or .csv.gz.")
    if any(output.resolve() == path.resolve() for path in paths):
        raise UserError(f"{output} is one of the downloads. Write the table to another file.")
    check_output(output)
    table, files, invalid = dict[_Sample, list[_Row]](), [], Counter[str]()
    sources: dict[_Sample, Path] = {}
    for path in paths:
        traits = grouping.traits + ["weight"] * weighted
        people = read_respondents(path, traits, wave, skip_invalid, trust_education)
        for sample, rows in _count(people, grouping).items():
            if sample in sources:
                raise UserError(
                    f"Wave {sample[0]} of {sample[1]} is in both {sources[sample]} and {path}. "
                    "Import one of them."
                )
            sources[sample], table[sample] = path, rows
        invalid += people.invalid
        respondents = int(np.sum(people.traits["country"] > 0))
        files.append(Source(str(path), people.layout.name, respondents, people.dropped))
    if not sources:
        raise UserError(
            "No respondent of waves 5 to 7 is left to count. Check the files and filter."
        )
    table = dict(sorted(table.items()))
    lines = (
        f"{FORMAT},{wave},{country},{group},{item},{option},{count},{_decimal(share)},{size},"
        f"{weighted:d}\n"
        for (wave, country), rows in table.items()
        for group, item, option, count, share, size in rows
    )
    write_text(output, _HEADER + "".join(lines))
    groups = list(dict.fromkeys(row[0] for rows in table.values() for row in rows))
    coverage = list(_coverage(table, groups[0]))
    return ImportResult(str(output), FORMAT, weighted, files, groups, dict(invalid), coverage)


def _count(people: Respondents, grouping: Grouping) -> dict[_Sample, list[_Row]]:
    waves, countries = people.traits["wave"], people.traits["country"]
    weights, items = people.traits.get("weight"), list(people.answers)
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
    names = [(int(key % 100), _country_code(int(key // 100))) for key in keys]
    codes = np.array([(*item_codes()[item], *[-1] * _SLOTS)[: _SLOTS - 1] for item in items])
    table = defaultdict[_Sample, list[_Row]](list)
    for group, members in grouping.groups(people):
        # Everyone else goes to a spare sample, which is quicker than picking the members out.
        first_slots = np.where(members, samples, len(keys)) * _SLOTS - NO_ANSWER
        powers = [None] if weights is None else [None, weights, weights**2]
        tallies = [
            np.bincount(first_slots + places, by, (len(keys) + 1) * _SLOTS)
            for by in powers
            for places in people.answers.values()
        ]
        # Each is by item, sample and option. Without weights, all three are the counts.
        shaped = np.reshape(tallies, (len(powers), len(items), -1, _SLOTS))[:, :, :-1, 1:]
        counts, sums, squares = np.broadcast_to(shaped, (3, *shaped.shape[1:]))
        totals = sums.sum(axis=-1)
        cell = item, sample, option = np.nonzero((totals[..., None] > 0) & (codes[:, None] >= 0))
        shares = (sums[cell] / totals[item, sample]).round(8)
        kish_sizes = (totals[item, sample] ** 2 / squares.sum(axis=-1)[item, sample]).round(1)
        columns = sample, item, codes[item, option], counts[cell].astype(int), shares, kish_sizes
        for n, i, code, count, share, size in zip(*(c.tolist() for c in columns), strict=True):
            table[names[n]].append((group, items[i], code, count, share, size))
    return table


def _decimal(share: float) -> str:
    """Format a share in the fewest digits, with an exponent only below 0.00001."""
    if 0 < share < 1e-5:
        return np.format_float_scientific(share, trim="-", exp_digits=1)
    return np.format_float_positional(share) if 0 < share < 1e-4 else repr(share)


def _country_code(number: int) -> str:
    """Return the alpha-3 code, or the WVS number of a sample that ISO 3166 does not know."""
    country = pycountry.countries.get(numeric=f"{number:03}")
    return str(country.alpha_3) if country else _NOT_IN_ISO.get(number, str(number))


def _coverage(table: dict[_Sample, list[_Row]], widest_group: str) -> Iterator[Coverage]:
    for (wave, country), rows in table.items():
        answers = Counter[str]()
        for _, item, _, count, _, _ in (row for row in rows if row[0] == widest_group):
            answers[item] += count
        if answers:
            expected = wave7_items() if wave == 7 else trend_items()
            missing = in_survey_order(set(expected) - set(answers))
            found = len(expected) - len(missing)
            yield Coverage(wave, country, max(answers.values()), found, len(expected), missing)
