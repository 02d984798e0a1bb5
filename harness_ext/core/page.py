"""A benchmark's part of a leaderboard: its tables, its words, and the items behind a score."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import ClassVar

from harness_ext.core.reply import Item, Json, Reply
from harness_ext.core.report import Report


@dataclass(frozen=True)
class Board:
    """A kind of table on a leaderboard."""

    kind: str
    task: str
    """The task that a rescored report of this kind stands under."""
    columns: Sequence[str]
    position: int = 100
    ranked: bool = True
    """False where no value is better than another, as for a position on a map."""


@dataclass(frozen=True)
class Term:
    """What a reader is told of a column. A metric has its own description and direction."""

    title: str
    description: str = ""
    higher_is_better: bool | None = None
    is_share: bool = False
    """Whether to show it in percent."""


@dataclass(frozen=True)
class Case:
    """An item with a model's replies to it, as a reader sees them."""

    id: str
    replies: Sequence[tuple[str, str]] = ()
    """Each has a label, which may be empty, and a text."""
    values: Mapping[str, float] = field(default_factory=dict)
    groups: Mapping[str, str] = field(default_factory=dict)
    title: str = ""
    prompt: str = ""
    expected: str = ""
    verdict: str = ""
    records: Sequence[Json] = ()
    """For each reply, its item's record and any saved `values`. They stay out of the site."""


class Page:
    """A benchmark's part of a leaderboard. As it is here, its metrics and its worst replies."""

    script: ClassVar[Path | None] = None
    """A JavaScript file, or a folder of them, that adds views of `row` and `files`."""
    credit: ClassVar[str] = ""
    terms: ClassVar[Mapping[str, Term]] = {}
    """By the name of a column, or of a case's value."""
    baselines: ClassVar[Mapping[str, str]] = {}
    """What each baseline is."""
    signature_words: ClassVar[Mapping[str, str]] = {}
    """For each of the signature's own fields, a noun for what it stands for."""

    def upgrade(self, report: Report) -> Report:
        """Give a saved report whatever the tables need and its release did not write."""
        return report

    def board(self, report: Report) -> Board:
        name = report.signature.benchmark
        return Board(name, name, [*(metric.name for metric in report.metrics), "missing"])

    def title(self, task: str, report: Report) -> str:
        """Name a task for readers."""
        return in_words(task)

    def about(self, task: str, report: Report) -> str:
        """Say what a task asks. If this is empty, the benchmark's docstring does."""
        return ""

    def finding(self, report: Report) -> str:
        """Say in a sentence what a score hides, such as where the model does worst."""
        return ""

    def caveat(self, report: Report) -> str:
        """Give a few words that must stand beside the score wherever it is shown."""
        return ""

    def scored_on(self, report: Report) -> Mapping[str, str]:
        """Give the signature's fields, less those of its own that only shape the prompts."""
        return dict(report.signature.comparable.fields)

    def item_key(self, item: Item) -> Hashable:
        """Tell apart items that share an id, language and groups, as a table's rows may."""
        return None

    def difference(self, name: str, reports: Sequence[Report]) -> str:
        """Say in what reports differ whose signatures have other digests in this field."""
        return ""

    def cases(self, report: Report, found: Sequence[Case]) -> Sequence[Case]:
        """Order the items, worst first. `found` is empty if the replies were not kept."""
        metric = report.metrics[0]
        sign = 1 if metric.higher_is_better else -1
        return sorted(found, key=lambda case: sign * case.values.get(metric.name, sign * inf))

    def redacted(self, reply: Reply) -> Reply:
        """Take out of a reply any text that may be private, before `score --json` saves it."""
        return reply

    def row(self, report: Report) -> Json:
        """Give one row's data for the views of its table."""
        return {}

    def files(
        self, table: int, rows: Sequence[tuple[Report, Json]]
    ) -> Iterator[tuple[str, object]]:
        """Yield named data that a view loads only when needed, from the rows and their options."""
        yield from ()


def in_words(name: str) -> str:
    """Turn a name such as `search_results` into `Search results`."""
    return name[:1].upper() + name[1:].replace("_", " ")
