"""An entry's figures for each of its groups, such as its languages."""

from collections import defaultdict
from collections.abc import Sequence
from math import isclose

from harness_ext.core.page import Case
from harness_ext.core.registry import installed_benchmarks
from harness_ext.core.reply import Item, Json
from harness_ext.core.report import Figures
from harness_ext.core.statistics import Estimate, Mean
from harness_ext.report.names import group_name
from harness_ext.report.results import Entry


def breakdowns_of(entry: Entry, cases: Sequence[Case]) -> Json:
    """Give each metric's value and interval, by breakdown and by the group's name."""
    found = {}
    for plural, groups in entry.report.groups.items():
        breakdown, parts = plural.removesuffix("s"), defaultdict(list)
        for report in entry.parts.values() or [entry.report]:
            for code, figures in report.groups[plural].items():
                parts[code].append(figures)
        if len(groups) > 1 and len(parts) > 1:
            found[breakdown] = {
                group_name(breakdown, code): {
                    name: rounded(estimate)
                    for name in entry.board.columns
                    if (estimate := _pooled(entry, own, name, cases, (breakdown, code))).value
                    is not None
                }
                for code, own in parts.items()
            }
    return found


def rounded(estimate: Estimate) -> list[float]:
    """Give a value, and then the ends of its interval if it has one."""
    return [round(n, 6) for n in [estimate.value, *(estimate.interval or ())] if n is not None]


def _pooled(
    entry: Entry,
    parts: Sequence[Figures],
    name: str,
    cases: Sequence[Case],
    group: tuple[str, str],
) -> Estimate:
    """Pool a group that several tasks have. Its interval takes the items, as they share prompts."""
    estimates = [figures[name] for figures in parts]
    if len(parts) == 1:
        return estimates[0]
    if any(own.count is None for own in estimates):  # It is withheld, or no mean.
        return Estimate()
    weights = [own.count or 0 for own in estimates]
    value = Mean.of([own.value for own in estimates], weights=weights).estimate.value
    members = [c for c in cases if c.groups.get(group[0]) == group[1] and name in c.values]
    kind = installed_benchmarks().get(entry.report.signature.benchmark)
    if kind and value is not None and len(members) == sum(weights):
        benchmark = kind.model_construct()
        units = [benchmark.unit(Item.read({"id": c.id, **c.records[0]})) for c in members]
        metric = next(metric for metric in kind.metrics if metric.name == name)
        exact = metric.mean([case.values[name] for case in members], units).estimate
        if isclose(exact.value or 0, value, abs_tol=1e-9):
            return exact
    return Estimate(value)
