"""Choosing a setting on one half of the items, and checking it on the other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf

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
    degenerate_is_probed: bool
    """Whether that is of the few replies to the drift prompts, which both halves share."""
    costs: Sequence[Effect]
    metrics: Sequence[Effect]
    """Each of the target tasks' metrics."""

    def costs_like(self, other: Effect) -> list[Effect]:
        """Return the costs on the same task and metric: one for each language."""
        return [e for e in self.costs if (e.task, e.metric) == (other.task, other.metric)]

    def excesses(self, limits: Limits) -> Iterator[str]:
        """Say what is over its limit. A cost task that ran and gave no figure counts as such."""
        for effect in self.costs:
            gain, cost = effect.gain.value, effect.cost.value
            what = f"its cost on {effect.task}" + f" in {effect.language}" * bool(effect.language)
            if gain is None:
                yield f"{what} has no figure, which counts as over --max_cost"
            elif cost is None and gain < 0:
                yield f"{what}, 0 → {effect.after.value:.3g}, is over any --max_cost"
            elif cost is not None and cost > limits.cost:
                yield f"{what}, {cost:.1%}, is over --max_cost {100 * limits.cost:g}%"
        drift = inf if self.drift_is_unbounded else self.drift.value or 0
        if limits.drift is not None and drift > limits.drift:
            yield f"its drift, {drift:.3g}, is over --max_drift {limits.drift:g}"
        rise = self.degenerate_change
        counts = not self.degenerate_is_probed or (rise.interval and rise.interval[0] > 0)
        if counts and rise.value and rise.value > limits.degenerate:
            yield (
                f"its rise in degenerate text, {100 * rise.value:.3g} points, is over "
                f"--max_degenerate {100 * limits.degenerate:g}%"
            )


def choose(choosing: Mapping[str, Figures], limits: Limits) -> str | None:
    """Name the setting that gains most within the limits."""
    return _best({name: own for name, own in choosing.items() if not any(own.excesses(limits))})


def why_none(choosing: Mapping[str, Figures], limits: Limits) -> str:
    """Say why `choose` names no setting."""
    if not choosing:
        return "every setting failed"
    if all(figures.gain.value is None for figures in choosing.values()):
        return "the half of the items that chooses gives the target metric no value"
    start = "on the half of the items that chooses, no setting gains"
    if not (best := _best(choosing)):
        return start
    broken = ", and ".join(choosing[best].excesses(limits))
    return f"{start} within the limits. {best} gains most, but {broken}"


def _best(settings: Mapping[str, Figures]) -> str | None:
    """Name the setting that gains most, if any gains. Ties go to the least drift."""
    ranks = {
        name: (round(figures.gain.value, 12), -(figures.drift.value or 0))
        for name, figures in settings.items()
        if figures.gain.value is not None and figures.gain.value > 1e-12
    }
    return max(ranks, key=ranks.__getitem__, default=None)


def objection(held_out: Figures, limits: Limits) -> str | None:
    """Say why the other half does not bear a choice out, if it does not."""
    if not held_out.gain.interval:
        return "its gain has no interval. Use more items, or a --metric that is a mean"
    if held_out.gain.interval[0] <= 1e-12:
        return "its gain could be chance. More items would tell"
    return next(held_out.excesses(limits), None)
