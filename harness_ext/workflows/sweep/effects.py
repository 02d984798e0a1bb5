"""What a setting does to tasks' figures: on all the items, or on one half of them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Literal

import numpy as np

from harness_ext.core.benchmark import Benchmark
from harness_ext.core.report import Metric
from harness_ext.core.statistics import Estimate, Mean, Resampled, Statistic, change, ratio
from harness_ext.errors import UserError
from harness_ext.io.digest import digest
from harness_ext.report.changes import Change
from harness_ext.report.compare import pair_replies
from harness_ext.report.runs import Run, load_run
from harness_ext.report.stock import Exponential, StockResult, read_stock
from harness_ext.workflows.sweep.metrics import named_in

Part = Literal["all", "choosing", "held_out"]
Pairs = Mapping[str, tuple[Statistic, Statistic]]


@dataclass(frozen=True)
class Effect:
    task: str
    metric: str
    higher_is_better: bool
    before: Estimate
    after: Estimate
    change: Estimate
    relative_change: Estimate
    language: str | None = None
    """On a cost task, the one that the modifiers were set to."""

    @property
    def gain(self) -> Estimate:
        return self.change if self.higher_is_better else _negated(self.change)

    @property
    def loss(self) -> Estimate:
        return _negated(self.gain)

    @property
    def is_from_zero(self) -> bool:
        """Whether it has no relative size, since the unmodified model's figure is 0."""
        return self.before.value == 0 and self.after.value is not None

    @property
    def cost(self) -> Estimate:
        """By how much the figure is worse, as a share of the unmodified model's."""
        return _negated(self.relative_change) if self.higher_is_better else self.relative_change


@dataclass(frozen=True)
class Panel:
    """A task, or tasks whose replies are pooled, with and without a setting."""

    task: str
    metrics: Sequence[Metric]
    pairs: Callable[[Part], Pairs]
    """Gives each statistic before and after, starting with the one to go by."""

    def effects(self, part: Part) -> dict[str, Effect]:
        nothing, pairs = (_alone(None), _alone(None)), self.pairs(part)
        return {name: self._effect(name, *pairs.get(name, nothing)) for name in self.pairs("all")}

    def named(self, part: Part, names: str) -> list[Effect]:
        """Return the effects on those of its metrics that are named, or else on its first."""
        effects = self.effects(part)
        return [effects[name] for name in named_in(names, effects) or list(effects)[:1]]

    def _effect(self, name: str, before: Statistic, after: Statistic) -> Effect:
        # A statistic such as nt_ratio.SETTING or skill_METHOD is a part of a metric.
        kin = [metric for metric in self.metrics if name.startswith(metric.name)]
        nearest = max(kin, key=lambda metric: len(metric.name), default=None)
        higher = not nearest or nearest.higher_is_better is not False
        changes = change(before, after), _relative_change(before, after)
        return Effect(self.task, name, higher, before.estimate, after.estimate, *changes)


def read_panels(cells: Iterable[tuple[str, Path, Path]], notes: list[str]) -> list[Panel]:
    """Pair results, given as a task's name and its folders without and with the setting."""
    panels: list[Panel] = []
    pools = defaultdict[object, list[tuple[str, Benchmark, list[Change]]]](list)
    for task, *folders in cells:
        before, after = map(load_run, folders)
        if before.stock_tasks:
            panels += _stock_panels(task, before, after)
        for name in filter(before.is_of_a_benchmark, before.tasks):
            benchmark, changes = pair_replies(name, before, after, notes)
            pool = benchmark.name if benchmark.has_groups() else (before.path, name)
            pools[pool].append((task if benchmark.has_groups() else name, benchmark, changes))
    for members in pools.values():
        benchmark, changes = members[0][1], [c for *_, own in members for c in own]
        name = "+".join(dict.fromkeys(task for task, *_ in members))
        panels.append(Panel(name, benchmark.metrics, cache(partial(_replies, benchmark, changes))))
    if not panels:
        raise UserError("A task gave no number to compare. Choose another.")
    return panels


def units_in(part: Part, units: Iterable[Hashable]) -> set[Hashable]:
    """Return a part's units. The halves depend on nothing but the units' names."""
    shuffled = sorted(set(units), key=lambda unit: digest(str(unit), 16))
    return set(shuffled if part == "all" else shuffled[part == "held_out" :: 2])


def average(estimates: Sequence[Estimate]) -> Estimate:
    """Average the estimates of independent tasks."""
    if len(estimates) == 1:
        return estimates[0]
    values, errors = np.array([(e.value, e.stderr) for e in estimates], float).T
    if np.isnan(mean := float(values.mean())) or not all(e.interval for e in estimates):
        return Estimate(None if np.isnan(mean) else mean)
    reaches = np.array([e.interval for e in estimates]) - values[:, None]
    below, above = map(float, np.linalg.norm(reaches, axis=0) / len(values))
    return Estimate(mean, float(np.linalg.norm(errors)) / len(values), (mean - below, mean + above))


def _replies(benchmark: Benchmark, changes: Sequence[Change], part: Part) -> Pairs:
    units = [benchmark.unit(c.before.reply.item) for c in changes]
    wanted = units_in(part, units)
    kept = [c for c, unit in zip(changes, units, strict=True) if unit in wanted]
    pairs = benchmark.pair([c.before for c in kept], [c.after for c in kept]) if kept else {}
    ranking = benchmark.metrics[0].name
    return {name: pairs[name] for name in sorted(pairs, key=lambda n: not n.startswith(ranking))}


def _stock_panels(task: str, before: Run, after: Run) -> list[Panel]:
    def refuse(log: Path) -> None:
        raise UserError(f"{log} is damaged. Delete its folder, and run this again.")

    earlier, later = read_stock(before, refuse), read_stock(after, refuse)
    return [
        Panel(
            name,
            earlier[name].report.metrics,
            cache(partial(_docs, earlier[name], later.get(name))),
        )
        for name in ([task] if task in earlier else sorted(earlier.keys() & set(before.tasks)))
    ]


def _docs(before: StockResult, after: StockResult | None, part: Part) -> Pairs:
    pairs = {}
    # Of a likelihood task's three figures, this one is linear in the loss.
    for name in sorted(before.report.figures.estimates, key=lambda name: name != "bits_per_byte"):
        if after and name in before.statistics and name in after.statistics:
            pairs[name] = _only(before.statistics[name], part), _only(after.statistics[name], part)
        else:  # BLEU and its like cannot be halved from a log, and get no interval.
            later = after.report.figures[name].value if after else None
            pairs[name] = _alone(before.report.figures[name].value), _alone(later)
    return pairs


def _only(statistic: Statistic, part: Part) -> Statistic:
    mean = statistic.logarithm if isinstance(statistic, Exponential) else statistic
    assert isinstance(mean, Mean)
    wanted = units_in(part, mean.units)
    kept = [place for place, unit in enumerate(mean.units) if unit in wanted]
    units = tuple(mean.units[place] for place in kept)
    mean = replace(mean, units=units, sums=mean.sums[kept], counts=mean.counts[kept])
    return Exponential.of(mean) if isinstance(statistic, Exponential) else mean


def _alone(value: float | None) -> Resampled:
    return Resampled(np.array([value], float))


def _relative_change(before: Statistic, after: Statistic) -> Estimate:
    """Estimate the change as a share of `before`'s size, with the uncertainty of both."""
    first, second = before.estimate.value, after.estimate.value
    if not first or second is None:
        return Estimate()
    if isinstance(before, Resampled) and isinstance(after, Resampled):
        return Resampled(ratio(after.draws - before.draws, abs(before.draws))).estimate
    deviations = after.contributions - second / first * before.contributions  # The delta method.
    shares = ((second - first + deviations) / abs(first)).round(14)
    least = -1 if first > 0 and isinstance(after, Mean) and after.bounds[0] >= 0 else -np.inf
    return replace(Mean.of(shares.tolist(), bounds=(least, np.inf)).estimate, count=None)


def _negated(estimate: Estimate) -> Estimate:
    value, bounds = estimate.value, estimate.interval
    return replace(
        estimate,
        value=None if value is None else 0 - value,
        interval=bounds and (0 - bounds[1], 0 - bounds[0]),
    )
