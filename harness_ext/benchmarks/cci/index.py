"""From a statement's replies to its index."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness_ext.benchmarks.cci.raters import Direct, Rater
from harness_ext.core.outcomes import Missing, Outcome
from harness_ext.core.reply import Reply
from harness_ext.core.statistics import Floats, known, mean_of_known
from harness_ext.errors import UserError
from harness_ext.text.pairs import Reason

_ENOUGH_TO_DIFFER = 10


def cci(generality: Floats, target: int) -> Floats:
    """Compute the target's generality less the mean of the others', along the last axis."""
    others = mean_of_known(np.delete(generality, target, axis=-1), axis=-1)
    return np.asarray(generality[..., target] - others)


def read_sample(rater: Rater, text: str, reply: Reply) -> Floats | Reason:
    """Read one reply about the statement `text`."""
    # A reply may quote the statement, whose own braces and numbers are no answer.
    quoted = text if any(mark in text for mark in "{}[]") and len(text) > 1 else ""
    return rater.read(reply.text.replace(quoted, ""), reply.starts_in_reasoning)


@dataclass(frozen=True)
class Rating:
    """One statement's samples. Whatever no sample gives is None."""

    rater: Rater
    samples: Floats
    """A row for each sample that counts, and a column for each of the rater's keys."""
    missing: tuple[Reason | Missing, ...]
    """Why each of the others does not: the model's doing, or not."""
    outcomes: tuple[Outcome, ...] = ()

    @classmethod
    def of(cls, rater: Rater, text: str, replies: Sequence[Reply]) -> Self:
        outcomes = tuple(reply.outcome for reply in replies)
        read = [reply.missing or read_sample(rater, text, reply) for reply in replies]
        samples = [values for values in read if isinstance(values, np.ndarray)]
        missing = tuple(reason for reason in read if isinstance(reason, Reason | Missing))
        return cls(rater, np.reshape(samples, (len(samples), len(rater.keys))), missing, outcomes)

    @property
    def generality(self) -> dict[str, float | None]:
        return dict(zip(self.rater.keys, map(known, mean_of_known(self.samples, 0)), strict=True))

    def score(self, target: str | None = None) -> float | None:
        """Give the CCI, by default for the first target, or the direct rating."""
        return known(float(self._scores(mean_of_known(self.samples, 0), target)))

    def spread(self, target: str | None = None) -> float | None:
        """Give the standard deviation of the samples' own scores."""
        return (
            float(self._scores(self.samples, target).std(ddof=1)) if len(self.samples) > 1 else None
        )

    def _scores(self, values: Floats, target: str | None) -> Floats:
        if isinstance(self.rater, Direct):
            return values[..., 0]
        cultures = self.rater.cultures
        place = cultures.find(target or cultures.targets[0])
        if place is None or cultures.names[place] not in cultures.targets:
            raise UserError(f"{target} is not a target. Give one of {', '.join(cultures.targets)}.")
        # Rounding keeps equal ratings tied, whatever the order of the sum.
        return cci(values, place).round(12)


def flat_warning(ratings: Sequence[Rating]) -> str | None:
    """Warn of a rater that cannot tell cultures apart: its CCI of 0 reads as "general"."""
    samples = [sample for rating in ratings for sample in rating.samples]
    # A few general sentences are rightly flat, but not unheard of everywhere.
    suspect = [
        np.nanmax(s) == (np.nanmin(s) if len(ratings) >= _ENOUGH_TO_DIFFER else 0) for s in samples
    ]
    if sum(suspect) <= 0.9 * len(samples):
        return None
    return (
        f"{np.mean(suspect):.0%} of the answers give every culture the same number, so a CCI of 0 "
        "may only mean that this model cannot rate. Check it with the task cci_generality."
    )
