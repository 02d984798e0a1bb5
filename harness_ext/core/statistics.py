"""Pooling, 95% intervals and paired tests. What is resampled is the prompt, never the reply.

Replies to one prompt, in many languages or as repeated samples, go right and wrong together.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import inf
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

Floats = NDArray[np.float64]
Bounds = tuple[float, float]

RESAMPLES = 2000
MIN_ANSWERED = 0.9  # Below it, a figure over the answers alone is not reported.
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    """A figure and its uncertainty. What cannot be estimated is None, never 0."""

    value: float | None = None
    stderr: float | None = None
    interval: Bounds | None = None
    count: float | None = None
    """How many values a mean is over."""

    @classmethod
    def from_stderr(cls, value: float, stderr: object) -> Self:
        """Give a normal interval, if the standard error is a number."""
        if not isinstance(stderr, int | float):
            return cls(value)
        return cls(value, stderr, (value - _Z * stderr, value + _Z * stderr))


@dataclass(frozen=True, eq=False)
class Mean:
    """A mean, as the sum and the number of the values of each prompt."""

    units: tuple[Hashable, ...]
    sums: Floats
    counts: Floats
    bounds: Bounds = (0, 1)
    is_share: bool = False
    """Whether every value is 0 or 1."""

    @classmethod
    def of(
        cls,
        values: Sequence[float | None],
        units: Sequence[Hashable] | None = None,
        bounds: Bounds = (0, 1),
        weights: Sequence[float] | None = None,
    ) -> Self:
        """Pool values by their units, each its own by default. None does not count."""
        units = range(len(values)) if units is None else units
        names = tuple(sorted(set(units)))  # type: ignore[type-var]
        place = {name: index for index, name in enumerate(names)}
        places = np.array([place[unit] for unit in units], np.intp)
        numbers = np.array(values, float)
        counted = ~np.isnan(numbers) * np.array(1.0 if weights is None else weights)
        numbers = np.nan_to_num(numbers)
        # In a fixed order, so that not even rounding depends on that of the replies.
        order = np.lexsort([numbers, places])
        sums, counts = (
            np.bincount(places[order], by[order], len(names)).astype(float)
            for by in (numbers * counted, counted)
        )
        is_share = bounds == (0, 1) and bool(np.isin(numbers, (0, 1)).all())
        return cls(names, sums, counts, bounds, is_share)

    @property
    def value(self) -> float:
        return float(self.sums.sum() / total) if (total := self.counts.sum()) else np.nan

    @property
    def contributions(self) -> Floats:
        """A number for each unit, whose mean is the value and whose spread gives its error."""
        if not (total := self.counts.sum()):
            return np.zeros(len(self.units))
        deviations: Floats = self.sums - self.value * self.counts
        return self.value + deviations * len(self.units) / float(total)

    @property
    def estimate(self) -> Estimate:
        value, total, units = self.value, float(self.counts.sum()), int((self.counts > 0).sum())
        if not total:
            return Estimate(count=0)
        variance = float(np.square((self.sums - value * self.counts) / total).sum())
        if total > units > 1 or (units > 1 and not self.is_share):
            variance *= units / (units - 1)
        stderr = variance**0.5 if units > 1 else None
        quantile = _Z if self.is_share and total == units else _t(max(units, 2))
        if self.is_share:
            # As many independent replies would tell as much, and never more than there are.
            effective = min(value * (1 - value) / variance, total) if variance > 1e-18 else units
            return Estimate(value, stderr, _wilson(value, effective, quantile), total)
        if stderr is None:
            return Estimate(value, count=total)
        low, high = (value + sign * quantile * stderr for sign in (-1, 1))
        return Estimate(value, stderr, (max(low, self.bounds[0]), min(high, self.bounds[1])), total)


@dataclass(frozen=True, eq=False)
class Resampled:
    """A statistic that is no plain mean, computed for each row of `bootstrap_weights`."""

    draws: Floats
    contributions: Floats = field(default_factory=lambda: np.zeros(0))
    """As a `Mean` has them. Without these, a leaderboard's ties are tested unpaired."""

    @property
    def estimate(self) -> Estimate:
        value, others = self.draws[0], self.draws[1:][~np.isnan(self.draws[1:])]
        if np.isnan(value) or len(others) < 2:
            return Estimate(known(value))
        low, high = np.quantile(others, [0.025, 0.975])
        return Estimate(float(value), float(others.std(ddof=1)), (float(low), float(high)))


Statistic = Mean | Resampled


def estimates(draws: Mapping[str, Floats]) -> dict[str, Estimate]:
    return {name: Resampled(values).estimate for name, values in draws.items()}


def change(before: Statistic, after: Statistic) -> Estimate:
    """Estimate `after` less `before`, paired: both are over the same prompts."""
    if isinstance(before, Resampled) and isinstance(after, Resampled):
        return Resampled(after.draws - before.draws).estimate
    if None in (before.estimate.value, after.estimate.value):
        return Estimate()
    differences = (after.contributions - before.contributions).round(14)
    bounds = -inf, inf
    if isinstance(before, Mean) and isinstance(after, Mean):
        bounds = after.bounds[0] - before.bounds[1], after.bounds[1] - before.bounds[0]
    found = Mean.of(differences.tolist(), bounds=bounds).estimate
    return Estimate(found.value, found.stderr, found.interval)


def paired_p(differences: Floats) -> float | None:
    """Give the p-value of the two-sided paired t-test, on the differences that are not NaN."""
    found = Mean.of(differences.tolist(), bounds=(-inf, inf)).estimate
    if found.value is None or found.stderr is None or found.count is None:
        return None
    if abs(found.value) < 1e-12:  # Equal scores, whose rounding errors would pass for an effect.
        return 1.0
    return (
        float(2 * stdtr(found.count - 1, -abs(found.value) / found.stderr)) if found.stderr else 0
    )


def clearly_above(
    estimates: Sequence[Estimate], contributions: Sequence[Sequence[float]]
) -> NDArray[np.bool_]:
    """Test at p < 0.05 whether each is above each other, paired where both have contributions."""
    values = np.array([estimate.value for estimate in estimates], float)
    variances = np.array([estimate.stderr for estimate in estimates], float) ** 2
    gaps = values[:, None] - values
    margins = _Z * np.sqrt(variances[:, None] + variances)
    if (units := max(map(len, contributions), default=0)) > 1:
        paired = [n for n, own in enumerate(contributions) if len(own) == units]
        table = np.array([contributions[n] for n in paired])
        gaps[np.ix_(paired, paired)] = table.mean(1)[:, None] - table.mean(1)
        covariances = np.atleast_2d(np.cov(table)) / units
        of_differences = np.diag(covariances)[:, None] + np.diag(covariances) - 2 * covariances
        margins[np.ix_(paired, paired)] = _t(units) * np.sqrt(of_differences.clip(0))
    return np.asarray((gaps > margins + 1e-12) & (values[:, None] > values))


def holm(p_values: Sequence[float]) -> list[float]:
    """Apply Holm's correction for making all of these comparisons."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return list(map(float, np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)]))


@lru_cache(maxsize=4)
def bootstrap_weights(units: int) -> Floats:
    """Give how often each unit counts: in row 0 the sample itself, and then resamples of it."""
    if units < 2:
        return np.ones((1, units))
    # RandomState's stream is frozen, so intervals do not move with NumPy's version.
    draws = np.random.RandomState(0).multinomial(units, np.full(units, 1 / units), RESAMPLES)
    weights = np.vstack([np.ones(units), draws])
    weights.flags.writeable = False
    return weights


def resampled_means(weights: Floats, values: Floats) -> Floats:
    """Average the values that are not NaN over axis 0, for each row of `bootstrap_weights`."""
    return ratio(weights @ np.nan_to_num(values), weights @ ~np.isnan(values))


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Divide element by element, with NaN where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def mean_of_known(values: Floats, axis: int) -> Floats:
    """Average what is not NaN along `axis`. NaN where nothing is."""
    return ratio(np.nansum(values, axis=axis), np.sum(~np.isnan(values), axis=axis, dtype=float))


def share(values: Iterable[bool | None]) -> float | None:
    """Give the share of true values among those that are not None."""
    return known(Mean.of(list(values)).value)


def known(value: float) -> float | None:
    """Turn NaN into None, as reports write it."""
    return None if np.isnan(value) else float(value)


def _t(units: int) -> float:
    return float(stdtrit(units - 1, 0.975))


def _wilson(value: float, size: float, z: float) -> Bounds:
    """Give Wilson's interval, which stays honest at 0 and 1."""
    centre, scale = value + z**2 / (2 * size), 1 + z**2 / size
    margin = z * (value * (1 - value) / size + z**2 / (4 * size**2)) ** 0.5
    return min(max((centre - margin) / scale, 0), value), max(
        min((centre + margin) / scale, 1), value
    )
