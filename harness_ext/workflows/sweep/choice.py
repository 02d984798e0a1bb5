"""Choosing a setting on one half of the items, and checking it on the other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from harness_ext.core.statistics import Estimate
from harness_ext.workflows.sweep.effects import Effect


@dataclass(frozen=True)
class Limits:
    cost: float
    """By how much each cost task's figure may worsen, as a share of the unmodified model's."""
    drift: float | None
    degenerate: float
    """By how much the share of degenerate replies may rise."""


@dataclass(frozen=True)
class Figures:
    """A setting's figures on all the items, or on one half."""

    gain: Estimate
    drift: Estimate
    drift_is_unbounded: bool
    degenerate: Estimate
    degenerate_change: Estimate
    costs: Sequence[Effect]
    metrics: Sequence[Effect]
    """Each of the target tasks' metrics."""

    def excesses(self, limits: Limits) -> Iterator[str]:
        """Name what is over its limit. A cost task that ran and gave no figure counts as such."""
        for effect in self.costs:
            gain, cost = effect.gain.value, effect.cost.value
            if gain is None or (gain < 0 if cost is None else cost > limits.cost):
                yield f"cost on {effect.task}"
        if limits.drift is not None and (
            self.drift_is_unbounded or (self.drift.value or 0) > limits.drift
        ):
            yield "drift"
        if (self.degenerate_change.value or 0) > limits.degenerate:
            yield "degenerate text"


def choose(choosing: Mapping[str, Figures], limits: Limits) -> str | None:
    """Name the setting that gains most within the limits. Ties go to the least drift."""
    ranks = {
        name: (round(figures.gain.value, 12), -(figures.drift.value or 0))
        for name, figures in choosing.items()
        if figures.gain.value is not None
        and figures.gain.value > 1e-12
        and not any(figures.excesses(limits))
    }
    return max(ranks, key=ranks.__getitem__, default=None)


def objection(held_out: Figures, limits: Limits) -> str | None:
    """Say why the other half does not bear a choice out, if it does not."""
    if not held_out.gain.interval:
        return "its gain has no interval. Use more items, or a --metric that is a mean"
    if held_out.gain.interval[0] <= 1e-12:
        return "its gain could be chance. More items would tell"
    excess = next(held_out.excesses(limits), None)
    return excess and f"its {excess} is over the limit"
