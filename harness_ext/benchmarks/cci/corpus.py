"""A user's sentences: read from a file, and written back with their ratings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from harness_ext.benchmarks.cci.cultures import Cultures
from harness_ext.benchmarks.cci.index import Rating
from harness_ext.core.outcomes import Tally
from harness_ext.core.report import to_json
from harness_ext.errors import UserError
from harness_ext.io.exports import check_table_name, write_table
from harness_ext.io.sentences import TEXT_COLUMNS, read_list, sentences_of
from harness_ext.io.tables import Row, column_name, read_table


@dataclass(frozen=True)
class Corpus:
    rows: list[Row]
    texts: list[str]

    @classmethod
    def read(cls, path: Path, column: str | None = None) -> Self:
        wanted = [column_name(column)] if column else TEXT_COLUMNS
        remedy = "Add one, or give --column."
        if path.name.lower().removesuffix(".gz").endswith(".txt") and not column:
            rows = read_list(path, remedy)
        else:
            rows = read_table(path, *([name] for name in wanted), remedy=remedy)
        return cls(rows, sentences_of(rows, wanted, "Give --column."))

    def check_output(self, path: Path, cultures: Cultures) -> None:
        source = self.rows[0].path
        if path.resolve() == source.resolve():
            raise UserError(f"{path} is the input. Write the scores to another file.")
        added = set(map(column_name, _added_columns(cultures)))
        if taken := sorted(added.intersection(name for row in self.rows for name in row.cells)):
            raise UserError(f"{source} already has a column {taken[0]}. Rename or remove it.")
        check_table_name(path)

    def write(self, path: Path, ratings: Sequence[Rating]) -> None:
        added = _added_columns(ratings[0].rater.cultures)
        records = [
            [*row.as_written(), *zip(added, _added_values(rating), strict=True)]
            for row, rating in zip(self.rows, ratings, strict=True)
        ]
        write_table(path, records)


def describe(rating: Rating) -> dict[str, object]:
    """Give a rating as `--json` prints it. `cci` and `spread` are the first target's."""
    return {
        "cci": rating.score(),
        "spread": rating.spread(),
        "samples": len(rating.samples),
        "unanswered": dict(Counter(reason.value for reason in rating.missing)),
        **(to_json(Tally.of(rating.outcomes)) if rating.outcomes else {}),
        "generality": rating.generality,
        "targets": {
            target: {"cci": rating.score(target), "spread": rating.spread(target)}
            for target in rating.rater.cultures.targets
        },
    }


def _added_columns(cultures: Cultures) -> list[str]:
    suffixes = [f"_{target}" for target in cultures.targets] if cultures.targets[1:] else [""]
    return [
        *(f"{figure}{suffix}" for suffix in suffixes for figure in ("cci", "cci_spread")),
        "cci_samples",
        "cci_missing",
        *(f"generality_{name}" for name in cultures.names),
    ]


def _added_values(rating: Rating) -> list[Any]:
    targets = rating.rater.cultures.targets
    values = [
        *(figure(target) for target in targets for figure in (rating.score, rating.spread)),
        len(rating.samples),
        " ".join(rating.missing),
        *rating.generality.values(),
    ]
    return [round(value, 6) if isinstance(value, float) else value for value in values]
