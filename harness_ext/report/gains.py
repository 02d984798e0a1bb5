"""What modifiers do to a table's score: each modified row against its unmodified model."""

from collections.abc import Sequence
from math import inf, isclose

import numpy as np

from harness_ext.core.statistics import Estimate, Mean
from harness_ext.report.ranking import LIMITED, why_apart
from harness_ext.report.results import Entry


def gains_of(entries: Sequence[Entry]) -> dict[str, Estimate]:
    """By row, give how much better the score is. A loss is below 0, whichever way is better."""
    if not entries[0].board.ranked:
        return {}
    usable = [entry for entry in entries if why_apart(entry) in (None, LIMITED)]
    plain = {entry.row.model: entry for entry in usable if not entry.row.modifiers}
    return {
        entry.row.key: _gain(before, entry)
        for entry in usable
        if entry.row.modifiers
        and (before := plain.get(entry.row.model))
        and before.report.signature.comparable == entry.report.signature.comparable
    }


def _gain(before: Entry, after: Entry) -> Estimate:
    metric = after.report.metrics[0]
    sides, sign = [e.report.figures for e in (before, after)], 1 if metric.higher_is_better else -1
    was, now = (side[metric.name].value for side in sides)
    if was is None or now is None:
        return Estimate()
    first, second = (np.array(side.contributions or ()) for side in sides)
    gain = sign * (now - was)
    if len(first) == len(second) > 1:
        paired = Mean.of((sign * (second - first)).tolist(), bounds=(-inf, inf)).estimate
        # A perplexity's contributions are of its logarithm, and give no interval for this.
        if isclose(paired.value or 0, gain, abs_tol=1e-5):
            return Estimate(gain, paired.stderr, paired.interval)
    return Estimate(gain)
