"""Tables of entries that compare: who is ranked, in what order, and who is tied."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

import numpy as np

from harness_ext.core.outcomes import MAX_MISSING
from harness_ext.core.page import in_words
from harness_ext.core.report import Figures
from harness_ext.core.statistics import Bounds, clearly_above
from harness_ext.report.differences import contrast
from harness_ext.report.public import public_notes
from harness_ext.report.results import Entry

LIMITED = "used --limit"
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
    """Among models and baselines."""
    tied_ranks: tuple[int, int] | None = None
    model_rank: int | None = None
    """Among models, if there are several."""
    model_tied_ranks: tuple[int, int] | None = None
    intervals: Mapping[str, Bounds] = field(default_factory=dict)
    remarks: Sequence[str] = ()
    """A few words each, which stand beside its name."""
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Table:
    task: str
    kind: str
    signature: str
    columns: Sequence[str]
    """Rows are ranked by the first."""
    higher_is_better: bool
    rows: Sequence[TableRow]
    ranked: bool = True


def table_of(entries: Sequence[Entry], labels: Mapping[str, str]) -> Table:
    first = entries[0]
    columns, higher = first.board.columns, first.report.metrics[0].higher_is_better is not False

    def row(label: str, baseline: bool, apart: str | None, figures: Figures) -> TableRow:
        values, own = {column: figures.value(column) for column in columns}, figures[columns[0]]
        intervals = {name: ends for name in columns if (ends := figures[name].interval)}
        return TableRow(
            label, baseline, apart, values, own.interval, own.stderr, intervals=intervals
        )

    rows = []
    for entry, setting in zip(entries, contrast(entries).words, strict=True):
        own = row(labels[entry.row.key], False, why_apart(entry), entry.report.figures)
        tally = entry.report.tally
        lacks = (entry.lacks or 0) + (sum(tally.missing_reasons.values()) if tally else 0)
        lack = f"lacks {lacks:,} of the replies" if lacks else ""
        own.remarks = list(filter(None, [entry.page.caveat(entry.report), lack, setting]))
        own.notes = _notes(entry)
        rows.append((own, entry.report.figures))
    apart = LIMITED if all(entry.limited for entry in entries) else None
    baselines = max(entries, key=_fullness).report.baselines
    rows += [(row(baseline_label(n), True, apart, own), own) for n, own in baselines.items()]
    if first.board.ranked:
        _rank(rows, columns[0], higher)
    ordered = sorted((own for own, _ in rows), key=lambda own: own.rank or inf)
    shown = [
        column for column in columns if column == columns[0] or _tells_anything(column, ordered)
    ]
    signature = _shared_signature(entries)
    return Table(
        first.task, first.board.kind, signature, shown, higher, ordered, first.board.ranked
    )


def baseline_label(name: str) -> str:
    return _BASELINES.get(name) or in_words(name)


def _rank(rows: Sequence[tuple[TableRow, Figures]], metric: str, higher: bool) -> None:
    ranked = [pair for pair in rows if not pair[0].apart and pair[0].values[metric] is not None]
    estimates = [figures[metric] for _, figures in ranked]
    above = clearly_above(estimates, [figures.contributions or () for _, figures in ranked])
    beats = above if higher else above.T
    scores = np.array([estimate.value or 0 for estimate in estimates]) * (1 if higher else -1)
    everyone, models = np.ones(len(ranked), bool), np.array([not r.baseline for r, _ in ranked])

    def among(rivals: np.ndarray, place: int) -> tuple[int, tuple[int, int] | None]:
        rank = 1 + int((scores[rivals] > scores[place] + 1e-12).sum())
        if estimates[place].stderr is None:  # Nothing can be tested.
            return rank, None
        worst = int(rivals.sum() - beats[place, rivals].sum())
        return rank, (1 + int(beats[rivals, place].sum()), worst)

    for place, (own, _) in enumerate(ranked):
        own.rank, own.tied_ranks = among(everyone, place)
        if not own.baseline and models.sum() > 1:
            own.model_rank, own.model_tied_ranks = among(models, place)


def _notes(entry: Entry) -> list[str]:
    """Give the report's notes, with titles in place of the names of pooled tasks and of metrics."""
    titles = {name: f"“{term.title}”" for name, term in entry.page.terms.items() if "_" in name}
    titles |= {task: entry.page.title(task, part) for task, part in entry.parts.items()}
    notes = public_notes(entry.report.notes)
    return [re.sub(r"\w+", lambda m: titles.get(m[0], m[0]), note) for note in notes]


def _shared_signature(entries: Sequence[Entry]) -> str:
    first, *others = signatures = [entry.report.signature for entry in entries]
    if all(other == first for other in others):
        return str(first)
    names = dict.fromkeys(name for own in signatures for name, _ in own.comparable.fields)
    found = {name: {own.get(name) for own in signatures} for name in names}
    return "|".join(f"{n}:{own.pop() if len(own) == 1 else 'varies'}" for n, own in found.items())


def _tells_anything(column: str, rows: Sequence[TableRow]) -> bool:
    blank = (None, 0) if column == "missing" else (None,)
    return any(row.values[column] not in blank for row in rows)


def _fullness(entry: Entry) -> tuple[float, ...]:
    """Rank an entry by how many of the items its baselines are scored on."""
    report = entry.report
    floored = (report.figures[m.name].value or 0 for m in report.metrics if m.floor is not None)
    return -(report.figures.value("missing") or 0), *floored, entry.date


def best_first(entry: Entry) -> tuple[bool, float, int, str]:
    metric = entry.report.metrics[0]
    score, sign = entry.report.figures[metric.name].value, -1 if metric.higher_is_better else 1
    order = inf if score is None else sign * score * entry.board.ranked
    return bool(why_apart(entry)), order, entry.lacks or 0, entry.row.name + entry.row.key


def why_apart(entry: Entry) -> str | None:
    report = entry.report
    if entry.limited:
        return LIMITED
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
