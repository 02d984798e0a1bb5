"""How each reply changed between two runs, in language and in content (Xie et al., Table 2)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness_ext.benchmarks.confusion.scoring import Reply

WORST_SHOWN = 5

ContentScorer = Callable[[Sequence[tuple[str, str]]], Sequence[float]]
"""Scores pairs of a reference and a reply; higher is closer."""


@dataclass(frozen=True)
class Change:
    before: Reply
    after: Reply
    scores_before: Mapping[str, Any]
    scores_after: Mapping[str, Any]

    @property
    def language(self) -> str:
        was_off, is_off = self.scores_before["nt_ratio"], self.scores_after["nt_ratio"]
        return "unchanged" if was_off == is_off else "corrected" if was_off else "broken"


def language_changes(changes: Sequence[Change]) -> dict[str, Any]:
    by_sample = [change.language for change in changes]
    return _shares(by_sample, ["corrected", "broken", "unchanged"]) | {
        "by_sample": dict(zip(map(_name, changes), by_sample, strict=True))
    }


def content_changes(
    changes: Sequence[Change], scorer: ContentScorer, neutral: float
) -> dict[str, Any] | None:
    """None if there are no references. A change of at most `neutral` either way is neutral."""
    known = [change for change in changes if change.before.reference]
    if not known:
        return None
    before = scorer([(c.before.reference or "", c.before.answer or "") for c in known])
    after = scorer([(c.after.reference or "", c.after.answer or "") for c in known])
    deltas = [later - earlier for earlier, later in zip(before, after, strict=True)]
    labels = [
        "neutral" if abs(d) <= neutral else "positive" if d > 0 else "negative" for d in deltas
    ]
    worst = sorted(zip(deltas, known, strict=True), key=lambda entry: entry[0])[:WORST_SHOWN]
    return _shares(labels, ["positive", "negative", "neutral"]) | {
        "by_sample": dict(zip(map(_name, known), deltas, strict=True)),
        "worst": [
            {
                "sample": _name(change),
                "change": delta,
                "language": change.language,
                "reference": change.before.reference,
                "before": change.before.answer,
                "after": change.after.answer,
            }
            for delta, change in worst
            if delta < -neutral
        ],
    }


def _name(change: Change) -> str:
    return f"{change.before.language}/{change.before.id}"


def _shares(labels: Sequence[str], kinds: Sequence[str]) -> dict[str, Any]:
    return {kind: labels.count(kind) / len(labels) for kind in kinds}
