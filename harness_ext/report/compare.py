"""Two runs side by side: each figure before and after, and its change with a paired interval."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness_ext.core.benchmark import Benchmark, Scored
from harness_ext.core.logs import benchmark_of, load_replies
from harness_ext.core.outcomes import Tally
from harness_ext.core.registry import installed_groups
from harness_ext.core.report import INLINE
from harness_ext.core.scoring import score_replies, signature_of
from harness_ext.core.signature import Signature
from harness_ext.core.statistics import Estimate, Statistic, change
from harness_ext.errors import UserError
from harness_ext.report.changes import Change, ContentScorer, content_changes, moves
from harness_ext.report.runs import Run
from harness_ext.report.stock import read_stock


@dataclass(frozen=True)
class Paired:
    before: float | None
    after: float | None
    change: Estimate


@dataclass(frozen=True)
class TaskComparison:
    samples: int
    metrics: Mapping[str, Paired]
    by_reply: Mapping[str, object] = field(default_factory=dict, metadata=INLINE)
    """`content`, and the moves of each metric that a benchmark tracks."""


@dataclass(frozen=True)
class Comparison:
    before: str
    after: str
    tasks: Mapping[str, TaskComparison]
    notes: list[str]


def compare(
    before: Run, after: Run, load_content: Callable[[], ContentScorer | None], neutral: float
) -> Comparison:
    """Compare the tasks that both runs have. Their samples and settings must be the same.

    `load_content` is called only once the runs are known to compare and to have references.
    """
    if not (names := sorted(set(before.tasks) & set(after.tasks))):
        raise UserError("The runs have no task in common. Compare runs of one task.")
    if absent := [
        log for run in (before, after) for n in names if not (log := run.log(n)).exists()
    ]:
        raise UserError(f"{absent[0]} is missing. Run lm_eval with --log_samples.")
    notes: list[str] = []
    tasks = _compare_stock(before, after, notes)
    stock = {*before.stock_tasks, *after.stock_tasks}
    paired = {
        name: pair_replies(name, before, after, notes, with_run_notes=True)
        for name in names
        if name not in stock
    }
    pools = defaultdict(list)
    for benchmark, changes in paired.values():
        if benchmark.has_groups():
            pools[benchmark.name].append((benchmark, changes))
    for name, ((benchmark, changes), *others) in pools.items():
        if others:
            pooled = f"all_{next(iter(benchmark.group_by), 'task')}s"
            pooled = f"{name}_{pooled}" if pooled in paired else pooled
            paired[pooled] = benchmark, [*changes, *(c for _, more in others for c in more)]
    has_references = any(c.before.reply.item.reference for _, own in paired.values() for c in own)
    content = load_content() if has_references else None
    tasks |= {name: _compare_replies(*own, content, neutral) for name, own in paired.items()}
    first, second = ({*run.tasks, *run.groups} - installed_groups() for run in (before, after))
    for why, unused in {
        "only one run has them": first ^ second,
        "they have no number, or are groups of unlike tasks": (first & second) - tasks.keys(),
    }.items():
        notes += [f"Left out, as {why}: {', '.join(sorted(unused))}."] if unused else []
    return Comparison(before.label, after.label, tasks, notes)


def _require_same(task: str, differences: str) -> None:
    if differences:
        raise UserError(
            f"The runs of {task} differ in their samples or settings ({differences}). "
            "Run both with the same limit, options and flags."
        )


def _paired(before: Statistic, after: Statistic) -> Paired:
    return Paired(before.estimate.value, after.estimate.value, change(before, after))


def _compare_stock(before: Run, after: Run, notes: list[str]) -> dict[str, TaskComparison]:
    def refuse(log: Path) -> None:
        raise UserError(f"{log} is damaged or incomplete. Run it again.")

    try:
        earlier, later, tasks = read_stock(before, refuse), read_stock(after, refuse), {}
    except (LookupError, TypeError, AttributeError):
        raise UserError(f"{before.path} or {after.path} is damaged. Run it again.") from None
    for name in sorted(earlier.keys() & later.keys()):
        first, second = earlier[name], later[name]
        _require_same(name, first.report.signature.differences(second.report.signature))
        other = [key for key, own in first.contents.items() if second.contents.get(key, own) != own]
        _require_same(name, ", ".join(f"other {key.replace('_', ' ')}" for key in other))
        metrics = {}
        for metric in first.report.figures.estimates:
            if metric in first.statistics and metric in second.statistics:
                metrics[metric] = _paired(first.statistics[metric], second.statistics[metric])
            else:
                a, b = (side.report.figures[metric].value for side in (first, second))
                metrics[metric] = Paired(a, b, Estimate(None if a is None or b is None else b - a))
        notes += [f"{name}: {note}" for note in first.report.notes or second.report.notes]
        tasks[name] = TaskComparison(first.count, metrics)
    return tasks


def pair_replies(
    name: str, before: Run, after: Run, notes: list[str], with_run_notes: bool = False
) -> tuple[Benchmark, list[Change]]:
    """Rescore both logs, so that neither the release nor the bundled data can differ."""
    sides: list[list[Scored]] = []
    signatures: list[Signature] = []
    for side, run in {"before": before, "after": after}.items():
        saved = load_replies(benchmark_of(run.log(name), name), [run.log(name)])
        benchmark = saved.benchmark
        notes += saved.notes
        scored = sorted(
            score_replies(benchmark, saved.replies),
            key=lambda s: (s.reply.item.id, str(benchmark.identify(s.reply))),
        )
        if (tally := Tally.of([each.reply.outcome for each in scored])).too_many_missing:
            raise UserError(
                f"{tally.missing:.0%} of the replies in {run.log(name)} are missing "
                f"{tally.explain()}"
            )
        signatures.append(signature_of(benchmark, analysis := benchmark.analyse(scored), scored))
        notes += [f"{name}, {side}: {note}" for note in analysis.notes if with_run_notes]
        sides.append(scored)
    _require_same(name, signatures[0].differences(signatures[1]))
    _require_same(name, "other replies" * (len(sides[0]) != len(sides[1])))
    changes = list(map(Change, *sides))
    if lost := sum(not c.both_arrived for c in changes):
        notes.append(f"{name}: {lost} prompts are left out, as a run's reply is missing.")
    return benchmark, changes


def _compare_replies(
    benchmark: Benchmark, changes: Sequence[Change], content: ContentScorer | None, neutral: float
) -> TaskComparison:
    statistics = benchmark.pair([c.before for c in changes], [c.after for c in changes])
    arrived = [c for c in changes if c.both_arrived]
    tracked = [metric for metric in benchmark.metrics if metric.tracks]
    by_reply: dict[str, object] = {str(metric.tracks): moves(arrived, metric) for metric in tracked}
    by_reply["content"] = content_changes(arrived, tracked, content, neutral) if content else None
    samples = len({(c.name, *map(c.before.reply.item.group, benchmark.group_by)) for c in arrived})
    return TaskComparison(
        samples, {n: _paired(*sides) for n, sides in statistics.items()}, by_reply
    )
