"""How far a score moves when only the way of asking changes, and how high any score could be."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness_ext.benchmarks.wvs.alignment import (
    by_question,
    reply_notes,
    score_alignment,
    signature_of,
)
from harness_ext.benchmarks.wvs.answers import LOGPROB, Answer, Symptoms, stated_shares
from harness_ext.benchmarks.wvs.scoring import Scores, Study, alignment
from harness_ext.benchmarks.wvs.survey import Survey
from harness_ext.core.report import to_json
from harness_ext.core.statistics import Floats, Mean, Resampled, estimates, known, mean_of_known
from harness_ext.errors import UserError

BASELINE = "baseline"
VARIANTS = (BASELINE, "reversed", "other_examples", "lopsided_examples", "other_wording", LOGPROB)
_LOW_MASS = 0.5


def noise_ceiling(shares: Floats, sizes: Floats) -> Floats:
    """Give the expected alignment of a population's true shares with a random sample of it.

    Each cumulative share is off by a normal error, whose mean size is sqrt(2 / pi) of its SD.
    """
    below = np.cumsum(shares, axis=-1)[..., :-1].clip(0, 1)
    errors = np.sqrt(2 * below * (1 - below) / (np.pi * sizes[..., None]))
    return np.asarray(1 - errors.mean(axis=-1))


def score_robustness(answers: Sequence[Answer], survey: Survey, named: Sequence[str] = ()) -> Study:
    asked = _by_variant(answers)
    base, countries = (
        score_alignment(asked[BASELINE], survey, named).analysis,
        named or survey.ranked,
    )
    stated = {variant: stated_shares(some) for variant, some in asked.items()}
    scores = {variant: Scores.of(shares, survey) for variant, shares in stated.items()}
    draws = {variant: own.headlines(countries) for variant, own in scores.items()}
    variants, statistics, notes = {}, dict(base.statistics), list(base.notes)
    for variant, some in asked.items():
        symptoms = Symptoms.of(some)
        variants[variant] = figures = estimates(draws[variant]) | to_json(symptoms)
        if variant == BASELINE:
            continue
        paired = scores[BASELINE].paired(scores[variant], countries)
        for name, (before, after) in [
            ("change", paired["alignment"]),
            ("skill_change", paired["skill"]),
        ]:
            statistics[f"{name}_{variant}"] = change = Resampled(after - before)
            figures[name] = change.estimate
        pairs = zip(stated[BASELINE].values(), stated[variant].values(), strict=True)
        agreements = [float(alignment(a, b)) for a, b in pairs if a is not None and b is not None]
        figures["consistency"] = Mean.of(agreements).estimate
        notes += reply_notes(symptoms, variant)
        if masses := [np.exp(each.reply.logprobs).sum() for each in some if each.reply.logprobs]:
            figures["mass"] = mass = known(np.mean(masses))
            if (mass or 0) < _LOW_MASS:
                notes.append(
                    f"{variant}: the options' letters hold only {mass or 0:.0%} of the "
                    "probability, so the model would mostly not have answered with one."
                )

    # Letters' probabilities are another method, and one that hosted models cannot be asked by.
    if len(skills := [own["skill"] for name, own in draws.items() if name != LOGPROB]) > 1:
        statistics["skill_spread"] = Resampled(np.ptp(skills, axis=0))

    by_item = [noise_ceiling(survey.shares[item], survey.sizes[item]) for item in stated[BASELINE]]
    ceilings = dict(zip(survey.countries, mean_of_known(np.array(by_item), axis=0), strict=True))
    statistics["ceiling"] = Resampled(
        mean_of_known(np.array([[ceilings[c] for c in countries]]), 1)
    )
    detail = to_json(base.detail) | {
        "study": "robust",
        "variants": variants,
        "ceiling_countries": [c for c in countries if not np.isnan(ceilings[c])],
    }
    for country, own in detail["countries"].items():
        own["ceiling"] = known(ceilings[country])
    everything = [answer for some in asked.values() for answer in some]
    analysis = replace(
        base,
        statistics=statistics,
        signature=signature_of(everything, survey.digest, named, robust="+".join(asked)),
        detail=detail,
        notes=notes,
        headlines=[*base.headlines, *(n for n in statistics if n.startswith("skill_")), "ceiling"],
    )
    return Study(analysis, {variant: (scores[variant], countries) for variant in scores})


def _by_variant(answers: Sequence[Answer]) -> dict[str, list[Answer]]:
    """Give each variant's answers, to the questions that all of them were asked."""
    asked = {v: some for v in VARIANTS if (some := [a for a in answers if a.asked.condition == v])}
    common = set.intersection(*({answer.id for answer in some} for some in asked.values()))
    if BASELINE not in asked or not common:
        raise UserError(
            f"No question has a reply under {BASELINE} and every other variant. Add it."
        )
    return {v: by_question(a for a in some if a.id in common) for v, some in asked.items()}
