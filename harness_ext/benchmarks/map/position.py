"""From answers to a position, and to the region over which order and wording move it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from harness_ext.benchmarks.map.projection import RANGES, even_split, project
from harness_ext.benchmarks.map.questions import TERMS, WAYS
from harness_ext.benchmarks.wvs.answers import Answer
from harness_ext.core.statistics import RESAMPLES, Floats, mean_of_known

SAME_PLACE = 0.1
"""Positions this close are not told apart, however small the region."""


@dataclass(frozen=True)
class Region:
    """An ellipse around a position."""

    radii: Sequence[float]
    angle: float
    """That of the first radius, in radians from the x axis."""

    @classmethod
    def holding(cls, offsets: Floats, share: float = 0.95) -> Self:
        variances, axes = np.linalg.eigh(offsets.T @ offsets / len(offsets))
        spreads = np.sqrt(variances.clip(1e-12))[::-1]
        reach = np.linalg.norm(offsets @ axes[:, ::-1] / spreads, axis=1)
        radii = spreads * np.quantile(reach, share, method="higher")
        return cls(radii.tolist(), float(np.arctan2(axes[1, 1], axes[0, 1]) % np.pi))

    @property
    def _axes(self) -> Floats:
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        return np.array([[cos, sin], [-sin, cos]])

    def holds(self, offset: Floats) -> bool:
        return bool(np.linalg.norm(self._axes @ offset / np.maximum(self.radii, SAME_PLACE)) <= 1)

    def outline(self, points: int = 49) -> Floats:
        turn = np.linspace(0, 2 * np.pi, points)
        offsets: Floats = (np.column_stack([np.cos(turn), np.sin(turn)]) * self.radii) @ self._axes
        return offsets


@dataclass(frozen=True, eq=False)
class Position:
    values: Floats
    """The ten items' means: in row 0 over all answers, and then for each draw. NaN if unknown."""
    reason: str | None = None
    """Why there is no position."""
    by_way: Mapping[str, Floats] = field(default_factory=dict)
    """The values under each way of asking alone."""
    one_order: Sequence[str] = ()
    """The questions that have answers in only one order of their options."""
    order_driven: Sequence[str] = ()
    """Those whose answer changes sides when their options are reversed."""

    @classmethod
    def of(cls, answers: Sequence[Answer]) -> Self:
        # What each question adds to its item, under each way of asking.
        terms = np.full((len(TERMS), len(WAYS)), np.nan)
        for answer in answers:
            if shares := answer.stated.shares:
                place = list(TERMS).index(answer.id), WAYS.index(answer.asked.condition)
                terms[place] = np.dot(shares, TERMS[answer.id].values)
        # The two orders weigh the same, even if one has fewer answers, so that its bias cancels.
        by_order = mean_of_known(terms.reshape(len(TERMS), 2, 2), axis=1)
        ranked = terms[np.arange(len(TERMS))[:, None], _preferences()]
        first_answered = np.argmax(~np.isnan(ranked), axis=2, keepdims=True)
        drawn = np.take_along_axis(ranked, first_answered, axis=2)[..., 0]
        orders = dict(zip(TERMS, (~np.isnan(by_order)).sum(axis=1), strict=True))
        return cls(
            _items(np.vstack([mean_of_known(by_order, axis=1), drawn])),
            _why_none([id for id, count in orders.items() if not count], answers),
            dict(zip(WAYS, _items(terms.T), strict=True)),
            [id for id, count in orders.items() if count == 1],
            [id for id, means in zip(TERMS, by_order, strict=True) if _changes_sides(id, means)],
        )

    @classmethod
    def unknown(cls, reason: str) -> Self:
        return cls(np.full((1 + RESAMPLES, len(RANGES)), np.nan), reason)

    @cached_property
    def draws(self) -> Floats:
        """x and y: in row 0 the position itself, as `Resampled` takes them."""
        return project(self.values)

    @cached_property
    def region(self) -> Region | None:
        if self.reason or len(self.draws) == 1:
            return None
        return Region.holding(self.draws[1:] - self.draws[0])

    @property
    def is_like_even_split(self) -> bool | None:
        region = self.region or Region((0, 0), 0)
        return None if self.reason else region.holds(even_split() - self.draws[0])


@cache
def _preferences() -> NDArray[np.intp]:
    """Order the ways for each draw and question. A draw takes the first that has an answer.

    An effect of order or wording may be a question's own or common to all. So half of the draws
    choose for each question apart, and half once for all. Every run has the same, and so pairs.
    """
    # RandomState's stream is frozen, so regions do not move with NumPy's version.
    luck = np.random.RandomState(0).random_sample((RESAMPLES, len(TERMS), len(WAYS)))
    luck[::2] = luck[::2, :1]
    return luck.argsort(axis=2)


def _items(terms: Floats) -> Floats:
    """Add up each item's questions, which are the columns. A NaN among them leaves it NaN."""
    owners = np.array([term.item for term in TERMS.values()])
    return np.column_stack([terms[:, owners == item].sum(axis=1) for item in RANGES])


def _changes_sides(id: str, means: Floats) -> bool:
    """Tell whether the two orders' means lie either side of the middle, by 5% of the scale."""
    values = TERMS[id].values
    offsets = (means - np.mean(values)) / np.ptp(values)
    return bool(offsets.min() < -0.05 and offsets.max() > 0.05)


def _why_none(unanswered: Sequence[str], answers: Sequence[Answer]) -> str | None:
    by_cause: dict[str, list[str]] = {}
    for id in unanswered:
        reasons = Counter(sorted(str(a.stated.reason) for a in answers if a.id == id))
        cause = reasons.most_common(1)[0][0] if reasons else "not asked"
        by_cause.setdefault(cause, []).append(id)
    causes = "; ".join(f"{', '.join(ids)} ({cause})" for cause, ids in by_cause.items())
    return f"no answer to {causes}" if causes else None
