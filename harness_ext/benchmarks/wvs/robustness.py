"""How far a score moves when only the way of asking changes, and how high any score could be."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness_ext.benchmarks.wvs.answers import Reply, stated_shares, symptoms
from harness_ext.benchmarks.wvs.report import (
    by_question,
    reply_notes,
    score_alignment,
    signature_of,
)
from harness_ext.benchmarks.wvs.scoring import Scored, Scores, alignment
from harness_ext.benchmarks.wvs.survey import Survey
from harness_ext.core.statistics import Floats, estimates, known, mean_estimate, mean_of_known
from harness_ext.errors import UserError

BASELINE, LOGPROB = "baseline", "logprob"
VARIANTS = (BASELINE, "reversed", "other_examples", LOGPROB)
_LOW_MASS = 0.5


def noise_ceiling(shares: Floats, sizes: Floats) -> Floats:
    """The expected alignment of a population's true shares with a random sample of it.

    Each cumulative share is off by a normal error, whose mean size is sqrt(2 / pi) of its SD.
    """
    below = np.cumsum(shares, axis=-1)[..., :-1].clip(0, 1)
    errors = np.sqrt(2 * below * (1 - below) / (np.pi * sizes[..., None]))
    return np.asarray(1 - errors.mean(axis=-1))


def score_robustness(replies: Sequence[Reply], survey: Survey, named: Sequence[str] = ()) -> Scored:
    asked = {variant: [r for r in replies if r.condition == variant] for variant in VARIANTS}
    common = set.intersection(*({r.question.id for r in some} for some in asked.values() if some))
    if not asked[BASELINE] or not common:
        raise UserError(
            f"No question has a reply under {BASELINE} and every other variant. Add it."
        )
    asked = {
        variant: by_question(reply for reply in some if reply.question.id in common)
        for variant, some in asked.items()
        if some
    }
    report, countries = (
        score_alignment(asked[BASELINE], survey, named).report,
        named or survey.ranked,
    )
    stated = {variant: stated_shares(some) for variant, some in asked.items()}
    scores = {variant: Scores.of(shares, survey) for variant, shares in stated.items()}
    variants: dict[str, dict[str, Any]] = {}
    for variant, some in asked.items():
        variants[variant] = figures = estimates(scores[variant].headlines(countries)) | symptoms(
            some
        )
        if variant == BASELINE:
            continue
        paired = scores[BASELINE].paired(scores[variant], countries)
        changes = {"change": paired["alignment"], "skill_change": paired["skill"]}
        figures |= estimates({name: after - before for name, (before, after) in changes.items()})
        pairs = zip(stated[BASELINE].values(), stated[variant].values(), strict=True)
        agreements = [float(alignment(a, b)) for a, b in pairs if a is not None and b is not None]
        figures |= mean_estimate([a for a in agreements if not np.isnan(a)]).as_fields(
            "consistency"
        )
        report["notes"] += reply_notes(figures, variant)
        if masses := [np.exp(reply.logprobs).sum() for reply in some if reply.logprobs]:
            figures["mass"] = mass = known(np.mean(masses))
            if (mass or 0) < _LOW_MASS:
                report["notes"].append(
                    f"{variant}: the options' letters hold only {mass or 0:.0%} of the "
                    "probability, so the model would mostly not have answered with one."
                )

    ceilings = np.array(
        [noise_ceiling(survey.shares[i], survey.sizes[i]) for i in stated[BASELINE]]
    )
    by_country = mean_of_known(ceilings, axis=0)
    for country, detail in report["countries"].items():
        detail["ceiling"] = known(by_country[survey.countries.index(country)])
    counted = [c for c in countries if report["countries"][c]["ceiling"] is not None]
    everything = [reply for some in asked.values() for reply in some]
    report |= {
        "study": "robust",
        "signature": signature_of(everything, survey.digest, named, robust="+".join(asked)),
        "variants": variants,
        "ceiling": known(float(mean_of_known(by_country[survey.columns(countries)], axis=0))),
        "ceiling_countries": counted,
    }
    return Scored(report, {variant: (scores[variant], countries) for variant in scores})
