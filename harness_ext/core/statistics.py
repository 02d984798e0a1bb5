"""Estimates with 95% intervals, and paired tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

RESAMPLES = 2000
MIN_ANSWERED = 0.9  # Below it, a figure over the answers alone is not reported.
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    """A figure and its uncertainty. What cannot be estimated is None, never 0."""

    value: float | None = None
    stderr: float | None = None
    interval: tuple[float, float] | None = None

    def as_fields(self, name: str) -> dict[str, Any]:
        interval = list(self.interval) if self.interval else None
        return {name: self.value, f"{name}_stderr": self.stderr, f"{name}_interval": interval}


@lru_cache(maxsize=4)
def bootstrap_weights(items: int) -> Floats:
    """How often each item counts: row 0 is the sample itself, the rest are resamples of it.

    A statistic that is computed once for every row is then ready for `bootstrap_estimate`.
    """
    if items < 2:
        return np.ones((1, items))
    # RandomState's stream is frozen, so intervals do not move with NumPy's version.
    draws = np.random.RandomState(0).multinomial(items, np.full(items, 1 / items), RESAMPLES)
    weights = np.vstack([np.ones(items), draws])
    weights.flags.writeable = False
    return weights


def bootstrap_estimate(values: Floats) -> Estimate:
    """The percentile interval of a statistic with one value per row of `bootstrap_weights`."""
    if np.isnan(values[0]):
        return Estimate()
    resampled = values[1:][~np.isnan(values[1:])]
    if len(resampled) < 2:
        return Estimate(float(values[0]))
    low, high = np.quantile(resampled, [0.025, 0.975])
    return Estimate(float(values[0]), float(resampled.std(ddof=1)), (float(low), float(high)))


def estimates(resampled: Mapping[str, Floats]) -> dict[str, Any]:
    """A report's fields for each of these statistics."""
    return {
        key: value
        for name, values in resampled.items()
        for key, value in bootstrap_estimate(values).as_fields(name).items()
    }


def share_estimate(hits: int, total: int) -> Estimate:
    """A share with Wilson's interval, which stays honest at 0 and 1."""
    if total == 0:
        return Estimate()
    share = hits / total
    variance = share * (1 - share) / total
    centre = share + _Z**2 / (2 * total)
    margin = _Z * (variance + _Z**2 / (4 * total**2)) ** 0.5
    scale = 1 + _Z**2 / total
    low, high = max((centre - margin) / scale, 0.0), min((centre + margin) / scale, 1.0)
    stderr = variance**0.5 if total > 1 else None
    return Estimate(share, stderr, (min(low, share), max(high, share)))


def mean_estimate(values: Sequence[float]) -> Estimate:
    """The mean of scores from 0 to 1, with a normal interval."""
    if len(values) < 2:
        return Estimate(values[0] if values else None)
    ordered = np.sort(values)  # So that not even rounding depends on their order.
    mean, stderr = float(ordered.mean()), float(ordered.std(ddof=1) / len(values) ** 0.5)
    return Estimate(mean, stderr, (max(mean - _Z * stderr, 0.0), min(mean + _Z * stderr, 1.0)))


def resampled_means(weights: Floats, values: Floats) -> Floats:
    """For each row of `bootstrap_weights`, the mean over axis 0 of the values that are not NaN."""
    return ratio(weights @ np.nan_to_num(values), weights @ ~np.isnan(values))


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Element-wise division that gives NaN where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def mean_of_known(values: Floats, axis: int) -> Floats:
    """The mean along `axis` of what is not NaN; NaN where nothing is."""
    return ratio(np.nansum(values, axis=axis), np.sum(~np.isnan(values), axis=axis, dtype=float))


def known(value: float) -> float | None:
    """NaN as reports write it."""
    return None if np.isnan(value) else float(value)


def rounded(values: Floats) -> list[float]:
    """For a long list in a report."""
    return list(np.round(values, 6).tolist())


def paired_p(differences: Floats) -> float | None:
    """The two-sided paired t-test, on the differences that are not NaN."""
    from scipy.special import stdtr

    differences = differences[~np.isnan(differences)]
    if len(differences) < 2:
        return None
    mean, stderr = abs(differences.mean()), differences.std(ddof=1) / len(differences) ** 0.5
    if mean < 1e-12:  # Equal scores, whose rounding errors a t-test would take for an effect.
        return 1.0
    return float(2 * stdtr(len(differences) - 1, -mean / stderr)) if stderr else 0.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction for making all of these comparisons."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return list(map(float, np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)]))
