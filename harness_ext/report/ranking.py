"""Tables of entries with one signature: who is ranked, in what order, and who is tied."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf

from harness_ext.core.outcomes import MAX_MISSING
from harness_ext.core.report import Figures
from harness_ext.core.statistics import Bounds, clearly_above
from harness_ext.report.results import Entry

_BASELINES = {"uniform": "Uniform guess"}


@dataclass
class TableRow:
    label: str
    baseline: bool
    apart: str | None
    """Why it is not ranked."""
    values: Mapping[str, float | None]
    interval: Bounds | None
    stderr: float | None
    rank: int | None = None
    tied_ranks: tuple[int, int] | None = None


@dataclass(frozen=True)
class Table:
    task: str
    kind: str
    signature: str
    columns: Sequence[str]
    """Rows are ranked by the first."""
    higher_is_better: bool
    rows: Sequence[TableRow]


def group_entries(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Group by task and signature. Within a task, the table with most ranked rows is first."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.task, entry.report.signature.comparable].append(entry)

    def order(group: Sequence[Entry]) -> tuple[object, ...]:
        first, ranked = group[0], sum(not _why_apart(entry) for entry in group)
        return first.board.position, first.task, -ranked, str(first.report.signature)

    return [sorted(group, key=_best_first) for group in sorted(groups.values(), key=order)]


def table_of(entries: Sequence[Entry], labels: Mapping[str, str]) -> Table:
    first = entries[0]
    columns, higher = first.board.columns, first.report.metrics[0].higher_is_better

    def row(
        label: str, baseline: bool, apart: str | None, figures: Figures
    ) -> tuple[TableRow, Figures]:
        values, own = {column: figures.value(column) for column in columns}, figures[columns[0]]
        return TableRow(label, baseline, apart, values, own.interval, own.stderr), figures

    apart = "used --limit" if all(entry.limited for entry in entries) else None
    baselines = max(entries, key=_fullness).report.baselines
    rows = [row(labels[e.row.key], False, _why_apart(e), e.report.figures) for e in entries]
    rows += [
        row(_BASELINES.get(n) or n.replace("_", " ").capitalize(), True, apart, own)
        for n, own in baselines.items()
    ]
    ranked = [pair for pair in rows if not pair[0].apart and pair[0].values[columns[0]] is not None]
    ranked.sort(key=lambda pair: pair[0].values[columns[0]] or 0, reverse=higher)
    estimates = [figures[columns[0]] for _, figures in ranked]
    above = clearly_above(estimates, [figures.contributions or () for _, figures in ranked])
    beats, scores = (
        above if higher else above.T,
        [(e.value or 0) * (1 if higher else -1) for e in estimates],
    )
    for place, (own, _) in enumerate(ranked):
        own.rank = 1 + sum(score > scores[place] + 1e-12 for score in scores)
        if own.stderr is not None:  # Otherwise nothing can be tested.
            own.tied_ranks = 1 + int(beats[:, place].sum()), len(ranked) - int(beats[place].sum())
    ordered = [own for own, _ in ranked] + [own for own, _ in rows if not own.rank]
    signatures = {entry.report.signature for entry in entries}
    signature = (
        first.report.signature if len(signatures) == 1 else first.report.signature.comparable
    )
    shown = [
        column for column in columns if column == columns[0] or _tells_anything(column, ordered)
    ]
    return Table(first.task, first.board.kind, str(signature), shown, higher, ordered)


def _tells_anything(column: str, rows: Sequence[TableRow]) -> bool:
    blank = (None, 0) if column == "missing" else (None,)
    return any(row.values[column] not in blank for row in rows)


def _fullness(entry: Entry) -> tuple[float, ...]:
    """Rank an entry by how many of the items its baselines are scored on."""
    report = entry.report
    floored = (report.figures[m.name].value or 0 for m in report.metrics if m.floor is not None)
    return -(report.figures.value("missing") or 0), *floored, entry.date


def _best_first(entry: Entry) -> tuple[bool, float, str]:
    metric = entry.report.metrics[0]
    score, sign = entry.report.figures[metric.name].value, -1 if metric.higher_is_better else 1
    return bool(_why_apart(entry)), inf if score is None else sign * score, entry.row.key


def _why_apart(entry: Entry) -> str | None:
    report = entry.report
    if entry.limited:
        return "used --limit"
    if report.is_withheld:
        return f"over {MAX_MISSING:.0%} missing"
    for metric in report.metrics:
        if (
            metric.floor
            and (value := report.figures[metric.name].value) is not None
            and value < metric.floor
        ):
            return f"{metric.name} under {metric.floor:.0%}"
    return "has no score" if report.figures[report.metrics[0].name].value is None else None
