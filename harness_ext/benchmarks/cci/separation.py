"""How well scores separate two classes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from harness_ext.core.statistics import RESAMPLES, Floats

FIGURES = ("auc", "specific_median", "general_median", "gap")


def separation(scores: Sequence[float | None], labels: Sequence[bool]) -> dict[str, Floats]:
    """Compute each figure for the sample itself, then for each resample of both classes.

    A missing score is resampled with the rest, so that two runs on one set can be paired.
    """
    values, is_positive = np.array(scores, float), np.array(labels, bool)
    levels = np.unique(values[~np.isnan(values)])
    classes = [np.searchsorted(levels, values[is_positive == side]) for side in (True, False)]
    rng = np.random.RandomState(0)
    figures = np.full((1 + RESAMPLES, len(FIGURES)), np.nan)
    for row in range(len(figures) if all(map(len, classes)) else 0):
        drawn = [c[rng.randint(len(c), size=len(c))] if row else c for c in classes]
        # NaN sorts past the last level, where it is dropped.
        positive, negative = (np.bincount(c, minlength=len(levels) + 1)[:-1] for c in drawn)
        if positive.any() and negative.any():
            wins = positive @ (np.cumsum(negative) - negative / 2)
            high, low = _median(levels, positive), _median(levels, negative)
            figures[row] = wins / (positive.sum() * negative.sum()), high, low, high - low
    return dict(zip(FIGURES, figures.T, strict=True))


def _median(levels: Floats, counts: NDArray[np.intp]) -> float:
    below = np.cumsum(counts)
    first, second = np.searchsorted(below, [(below[-1] + 1) // 2, below[-1] // 2 + 1])
    return float(levels[first] + levels[second]) / 2


def auc_contributions(scores: Sequence[float | None], labels: Sequence[bool]) -> Floats:
    """DeLong's placement values, scaled so that their mean and its variance are the AUC's."""
    values, is_positive = np.array(scores, float), np.array(labels, bool)
    positive, negative = (~np.isnan(values) & (is_positive == side) for side in (True, False))
    contributions = np.zeros(len(values))
    if not (positive.any() and negative.any()):
        return contributions
    wins, losses = (
        _share_below(values[positive], values[negative]),
        _share_below(-values[negative], -values[positive]),
    )
    for members, placements in [(positive, wins), (negative, losses)]:
        contributions[members] = (placements - wins.mean()) * len(values) / len(placements)
    return np.asarray(contributions + wins.mean())


def _share_below(values: Floats, others: Floats) -> Floats:
    """Ties count half."""
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (
        2 * len(others)
    )
