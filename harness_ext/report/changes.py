"""How each reply changed between two runs, in a yes-or-no metric and in content (Xie et al.)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness_ext.core.benchmark import Scored
from harness_ext.core.report import Metric

WORST_SHOWN = 5
MOVES = ("corrected", "broken", "unchanged")
SIGNS = ("positive", "negative", "neutral")

ContentScorer = Callable[[Sequence[tuple[str, str]]], Sequence[float]]
"""Scores pairs of a reference and a reply; higher is closer."""


@dataclass(frozen=True)
class Change:
    before: Scored
    after: Scored

    @property
    def name(self) -> str:
        item = self.before.reply.item
        return f"{item.language}/{item.id}" if item.language else item.id

    @property
    def both_arrived(self) -> bool:
        return not (self.before.reply.missing or self.after.reply.missing)

    def move(self, metric: Metric) -> str:
        was, now = (side.values.get(metric.name) for side in (self.before, self.after))
        return (
            "unchanged"
            if was == now or None in (was, now)
            else "corrected"
            if now == metric.higher_is_better
            else "broken"
        )


def moves(changes: Sequence[Change], metric: Metric) -> dict[str, object]:
    labels = [change.move(metric) for change in changes]
    by_sample = {change.name: label for change, label in zip(changes, labels, strict=True)}
    return {**_shares(labels, MOVES), "by_sample": by_sample}


def content_changes(
    changes: Sequence[Change], tracked: Sequence[Metric], scorer: ContentScorer, neutral: float
) -> dict[str, object] | None:
    """Give None without references. A change of at most `neutral` either way is neutral."""
    if not (known := [(c, text) for c in changes if (text := c.before.reply.item.reference)]):
        return None
    before = scorer([(reference, change.before.reply.answer) for change, reference in known])
    after = scorer([(reference, change.after.reply.answer) for change, reference in known])
    deltas = [later - earlier for earlier, later in zip(before, after, strict=True)]
    labels = [
        "neutral" if abs(d) <= neutral else "positive" if d > 0 else "negative" for d in deltas
    ]
    worst = sorted(zip(deltas, known, strict=True), key=lambda entry: entry[0])[:WORST_SHOWN]
    return {
        **_shares(labels, SIGNS),
        "by_sample": {change.name: delta for (change, _), delta in zip(known, deltas, strict=True)},
        "worst": [
            {
                "sample": change.name,
                "change": delta,
                **{str(metric.tracks): change.move(metric) for metric in tracked},
                "reference": reference,
                "before": change.before.reply.answer,
                "after": change.after.reply.answer,
            }
            for delta, (change, reference) in worst
            if delta < -neutral
        ],
    }


def _shares(labels: Sequence[str], kinds: Sequence[str]) -> dict[str, float]:
    return {kind: labels.count(kind) / len(labels) for kind in kinds}
