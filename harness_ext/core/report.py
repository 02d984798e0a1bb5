"""A run's figures: as scoring gives them, as they are saved, and pooled over several tasks."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from math import inf, isfinite
from typing import Any, Self

import numpy as np

from harness_ext.core.outcomes import Tally, too_many_missing
from harness_ext.core.reply import Json
from harness_ext.core.signature import Signature
from harness_ext.core.statistics import Bounds, Estimate, Mean, Statistic
from harness_ext.errors import UserError
from harness_ext.io.digest import digest
from harness_ext.io.formatting import interval, number, table

FORMAT = 1
REPORT_KEYS = {
    *("format", "signature", "contributions", "baselines"),
    *("units", "breakdowns", "metrics", "notes", "skipped"),
}
_NUMBERS = int, float, np.number, np.bool_
INLINE = {"inline": True}
"""Marks a dataclass's field whose keys are saved among those of its owner."""


@dataclass(frozen=True)
class Metric:
    name: str
    description: str
    higher_is_better: bool | None = True
    """None if neither direction is better, as for a position."""
    bounds: Bounds = (0, 1)
    """The values that it can take. Give `(-inf, inf)` for any."""
    floor: float | None = None
    """A run below this is listed apart on a leaderboard."""
    tracks: str | None = None
    """For a yes-or-no metric: the word under which `compare` counts replies mended and broken."""

    def mean(self, values: Sequence[float | None], units: Sequence[str]) -> Mean:
        for value in values:
            if value is not None and (not isinstance(value, _NUMBERS) or not isfinite(value)):
                raise UserError(
                    f"A reply's {self.name} is {value!r}. Score it a finite number or None."
                )
        low, high = self.bounds
        # Bounds that were declared wrongly must not cut the interval.
        holds = not any(
            value < low - 1e-9 or value > high + 1e-9 for value in values if value is not None
        )
        return Mean.of(values, units, self.bounds if holds else (-inf, inf))


class _Saved(dict[str, Any]):
    """Detail that was read from a file, and so is JSON already."""


@dataclass(frozen=True)
class Figures:
    """Estimates by name, for a whole run, one group of its replies, or a baseline."""

    estimates: Mapping[str, Estimate] = field(metadata=INLINE)
    contributions: Sequence[float] | None = None
    """For the first metric, a number for each unit. Two runs are paired on them."""
    detail: object = field(default_factory=dict, metadata=INLINE)
    """The benchmark's own: a dataclass or a mapping, which is a mapping once it has been saved."""

    @classmethod
    def of(cls, statistics: Mapping[str, Statistic], detail: object = None) -> Self:
        first = next(iter(statistics.values())).contributions
        estimates = {name: statistic.estimate for name, statistic in statistics.items()}
        return cls(estimates, (first.round(6) + 0.0).tolist(), detail or {})

    def __getitem__(self, name: str) -> Estimate:
        return self.estimates.get(name, Estimate())

    @cached_property
    def saved(self) -> Json:
        """The detail as it is in a file."""
        detail: Json = self.detail if isinstance(self.detail, _Saved) else to_json(self.detail)
        return detail

    def value(self, name: str) -> float | None:
        """Give an estimate's value, or a plain number among the detail."""
        found = self.estimates[name].value if name in self.estimates else self.saved.get(name)
        return None if found is None else float(found)

    @classmethod
    def read(cls, saved: Json) -> Self:
        rest = _Saved(saved)
        names = [key for key in saved if f"{key}_stderr" in saved and f"{key}_interval" in saved]
        estimates = {name: _take_estimate(rest, name) for name in names}
        return cls(estimates, list(map(float, rest.pop("contributions", ()))), rest)


@dataclass(frozen=True)
class Report:
    signature: Signature
    metrics: Sequence[Metric]
    """The first is the one to rank by."""
    figures: Figures
    tally: Tally | None
    """None in a report from before replies had outcomes."""
    units: Sequence[str] = ()
    groups: Mapping[str, Mapping[str, Figures]] = field(default_factory=dict)
    """By breakdown, such as `languages`, and then by group."""
    baselines: Mapping[str, Figures] = field(default_factory=dict)
    notes: Sequence[str] = ()

    @property
    def is_withheld(self) -> bool:
        """Whether too many replies are missing for figures, in the run or in one of its groups."""
        groups = (own.value("missing") for by in self.groups.values() for own in by.values())
        return any(
            too_many_missing(share or 0) for share in [self.tally and self.tally.missing, *groups]
        )

    def as_table(self) -> str:
        """Lay out the figures: a row for each metric or, with breakdowns, for each group."""
        groups = {name: own for by in self.groups.values() for name, own in by.items()}
        first, *others = names = [metric.name for metric in self.metrics]
        if not groups:
            rows = [
                [n, number(self.figures[n].value), interval(self.figures[n].interval)]
                for n in names
            ]
            return table(rows, ["", "model", "95% interval"])
        groups |= {"all": self.figures} if len(groups) > 1 else {}
        others = [n for n in others if any(own[n].value is not None for own in groups.values())]
        rows = [
            [
                name,
                number(own[first].value, ".3f"),
                interval(own[first].interval, ".3f"),
                *(number(own[other].value, ".3f") for other in others),
            ]
            for name, own in groups.items()
        ]
        return table(rows, ["", first, "95% interval", *others])

    def as_json(self) -> Json:
        return {
            "format": FORMAT,
            "signature": str(self.signature),
            **to_json(self.figures),
            **to_json(self.tally or {}),
            **to_json(self.groups),
            **({"baselines": to_json(self.baselines)} if self.baselines else {}),
            "units": list(self.units),
            "breakdowns": list(self.groups),
            "metrics": describe_metrics(self.metrics),
            "notes": list(self.notes),
        }

    @classmethod
    def read(cls, saved: Json) -> Self:
        if saved["format"] > FORMAT:
            raise NewerFormat
        rest = dict(saved)

        def by_name(key: str) -> dict[str, Figures]:
            return {name: Figures.read(part) for name, part in rest.pop(key, {}).items()}

        groups, baselines = (
            {key: by_name(key) for key in saved.get("breakdowns", ())},
            by_name("baselines"),
        )
        return cls(
            Signature.parse(saved["signature"]),
            [
                Metric(name, str(m["description"]), bool(m["higher_is_better"]), (-inf, inf))
                for name, m in saved.get("metrics", {}).items()
            ],
            Figures.read(rest),
            Tally.read(saved) if "missing" in saved else None,
            list(map(str, saved.get("units", ()))),
            groups,
            baselines,
            list(map(str, saved["notes"])),
        )

    @classmethod
    def pool(cls, reports: Mapping[str, Self]) -> Self:
        """Join the reports of tasks that ask the same prompts, such as one for each language."""
        parts, first = list(reports.values()), next(iter(reports.values()))
        figures = Figures(
            {metric.name: _pooled_mean(parts, metric.name) for metric in first.metrics}
        )
        ranking = first.metrics[0]
        if figures[ranking.name].value is not None and all(part.units for part in parts):
            weights = [
                (p.figures[ranking.name].count or 0) / len(p.units) for p in parts for _ in p.units
            ]
            values = [value for part in parts for value in part.figures.contributions or ()]
            mean = Mean.of(
                values, [unit for p in parts for unit in p.units], ranking.bounds, weights
            )
            figures = Figures(
                {**figures.estimates, ranking.name: mean.estimate}, mean.contributions.tolist()
            )
        groups = {key: _groups_of_all(reports, key) for key in first.groups}
        signatures = [part.signature.comparable for part in parts]
        shared = {k: v for k, v in signatures[0].fields if all(s.get(k) == v for s in signatures)}
        named: Mapping[str, Iterable[str]] = groups or {"tasks": reports}
        key, members = next(iter(named.items()))
        shared[key] = f"{'+'.join(members)}-{digest(list(map(str, signatures)))}"
        tally = (
            Tally.pool(tallies)
            if (tallies := [part.tally for part in parts if part.tally])
            else None
        )
        return replace(
            first,
            signature=Signature.of(shared),
            figures=replace(figures, detail=tally or {}),
            tally=tally,
            groups=groups,
            notes=[f"{task}: {note}" for task, part in reports.items() for note in part.notes],
        )


class NewerFormat(ValueError):
    """A file is from a later release."""


def _groups_of_all(reports: Mapping[str, Report], breakdown: str) -> dict[str, Figures]:
    """Join the tasks' groups. One that several of them have is named with its task."""
    counts = Counter(name for report in reports.values() for name in report.groups[breakdown])
    return {
        name if counts[name] == 1 else f"{task}/{name}": own
        for task, report in reports.items()
        for name, own in report.groups[breakdown].items()
    }


def _pooled_mean(reports: Sequence[Report], metric: str) -> Estimate:
    """Weigh each report by its count. One that withholds its figure leaves the pool none."""
    parts = [report.figures[metric] for report in reports]
    if any(report.is_withheld for report in reports):
        return Estimate()
    weights = [part.count or 0 for part in parts]
    pooled = Mean.of([part.value for part in parts], weights=weights).estimate
    return Estimate(pooled.value, count=pooled.count)


def describe_metrics(metrics: Sequence[Metric]) -> Json:
    return {
        m.name: {"description": m.description, "higher_is_better": m.higher_is_better}
        for m in metrics
    }


def numbers(saved: Json, *names: str) -> dict[str, float | None]:
    """Pick figures out of a saved report, rounded for a page."""
    return {name: None if saved.get(name) is None else round(saved[name], 6) for name in names}


def to_json(value: object) -> Any:
    """Turn dataclasses into JSON, where an estimate is `X`, `X_stderr` and `X_interval`."""
    if isinstance(value, Mapping):
        return _object((str(key), item, False) for key, item in value.items())
    if is_dataclass(value):
        parts = [(f.name, getattr(value, f.name), "inline" in f.metadata) for f in fields(value)]
        return _object(p for p in parts if p[1] is not None or p[0] != "contributions")
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(map(to_json, value)) if isinstance(value, list | tuple) else value


def _object(members: Iterable[tuple[str, object, bool]]) -> dict[str, object]:
    saved: dict[str, object] = {}
    for name, value, inline in members:
        if isinstance(value, Estimate):
            interval = value.interval and list(value.interval)
            saved |= {
                name: value.value,
                f"{name}_stderr": value.stderr,
                f"{name}_interval": interval,
            }
            saved |= {} if value.count is None else {f"{name}_count": round(value.count)}
        else:
            saved |= to_json(value or {}) if inline else {name: to_json(value)}
    return saved


def _take_estimate(saved: _Saved, name: str) -> Estimate:
    value, stderr, count = (saved.pop(name + key, None) for key in ("", "_stderr", "_count"))
    interval = saved.pop(f"{name}_interval")
    value, stderr, count = (None if n is None else float(n) for n in (value, stderr, count))
    return Estimate(value, stderr, interval and (float(interval[0]), float(interval[1])), count)
