"""Placing labels beside points so that none is printed over another, or over a point."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from harness_ext.core.statistics import Floats

_SIDES = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))
# A little over the widths of common sans-serif fonts, as shares of the font's size.
_WIDTHS = dict.fromkeys("ijl ", 0.31) | dict.fromkeys("frtI", 0.41) | dict.fromkeys("mwMW", 0.92)


class Box(NamedTuple):
    centre: Floats
    edge: Floats
    """Its spot that is nearest to the point which it labels."""


class Labeller:
    """Keeps the boxes that are taken in a frame. All lengths are in pixels."""

    def __init__(self, low: Floats, high: Floats) -> None:
        self._low, self._high = low, high
        self._taken = np.zeros((0, 4))  # Each box's centre, and half its width and height.

    def block(self, points: Iterable[Floats], radius: float) -> None:
        self._taken = np.vstack([self._taken, *([*point, radius, radius] for point in points)])

    def place(self, point: Floats, text: str, size: float, gaps: Iterable[float]) -> Box | None:
        """Take a free box at the first of these gaps that has one."""
        width = sum(_WIDTHS.get(letter, 0.72 if letter.isupper() else 0.6) for letter in text)
        half = np.array([width * size / 2 + 1, size * 0.6])
        for gap in gaps:
            for side in np.array(_SIDES):
                centre: Floats = point + side * (half + gap / np.abs(side).sum())
                overlaps = np.abs(self._taken[:, :2] - centre) < self._taken[:, 2:] + half
                is_inside = (centre - half > self._low).all() and (centre + half < self._high).all()
                if is_inside and not overlaps.all(axis=1).any():
                    self._taken = np.vstack([self._taken, [*centre, *half]])
                    return Box(centre, point.clip(centre - half, centre + half))
        return None
