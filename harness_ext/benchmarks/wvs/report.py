"""The report of `wvs_align`, and the parts that the other studies' reports share with it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from harness_ext.benchmarks.wvs.answers import Reply, stated_shares, symptoms
from harness_ext.benchmarks.wvs.items import in_survey_order
from harness_ext.benchmarks.wvs.scoring import Scored, Scores
from harness_ext.benchmarks.wvs.survey import Survey
from harness_ext.benchmarks.wvs.survey_table import MIN_QUESTIONS_TO_RANK
from harness_ext.core.outcomes import missing_notes
from harness_ext.core.statistics import MIN_ANSWERED, estimates, known, mean_of_known, rounded
from harness_ext.errors import UserError
from harness_ext.io.digest import digest, signature
from harness_ext.text.advice import advice, list_reasons

FORMAT = 1
METHOD_VERSION = 2  # Raise it with any change to parsing or scoring that can move a figure.
_REPLY_CHARS = 4000  # The samples log has the whole of a longer one.
_SMALL_SAMPLE = 100
_FEW_COUNTRIES = 10


def score_alignment(
    replies: Sequence[Reply], survey: Survey, countries: Sequence[str] = ()
) -> Scored:
    """Score one reply per question, against `countries` or else every ranked country."""
    headline_countries = countries or survey.ranked
    if not headline_countries:
        raise UserError(
            f"No country in the survey has {MIN_QUESTIONS_TO_RANK} of the 144 questions. "
            "Name the countries to score against."
        )
    replies = by_question(replies)
    scores = Scores.of(stated_shares(replies), survey)
    report = {
        "format": FORMAT,
        "signature": signature_of(replies, survey.digest, countries),
        **estimates(scores.headlines(headline_countries)),
        **symptoms(replies),
        "baselines": scores.baselines(headline_countries),
        "contributions": rounded(scores.contributions(headline_countries)),
        "countries": scores.by_country(countries or survey.countries),
        "questions": question_details(replies, scores, headline_countries),
    }
    notes = reply_notes(report) + survey_notes(survey, headline_countries)
    if len(replies) < len(survey.shares):
        notes.append(f"Only {len(replies)} of the {len(survey.shares)} questions are scored.")
    return Scored(report | {"notes": notes}, {"": (scores, headline_countries)})


def by_question(replies: Iterable[Reply]) -> list[Reply]:
    by_id = {reply.question.id: reply for reply in replies}
    return [by_id[item] for item in in_survey_order(by_id)]


def question_details(
    replies: Sequence[Reply], scores: Scores, countries: Sequence[str]
) -> dict[str, dict[str, Any]]:
    means = mean_of_known(scores.model[:, scores.survey.columns(countries)], axis=1)
    return {
        reply.question.id: {**reply.detail, "alignment": known(mean), **_as_asked(reply)}
        for reply, mean in zip(replies, means, strict=True)
    }


def _as_asked(reply: Reply) -> dict[str, Any]:
    question, text = reply.question, reply.text
    order = list(map(question.codes.index, question.scale))
    return {
        "question": question.question,
        "options": [question.choices[place] for place in order],
        "keys": [question.choice_keys[place] for place in order],
        "reply": text if len(text) <= _REPLY_CHARS else f"…{text[-_REPLY_CHARS:]}",
    }


def signature_of(
    replies: Sequence[Reply], survey: str, countries: Sequence[str], **study: object
) -> str:
    """`replies` must be in a fixed order."""
    wording = digest([asdict(question) for question in dict.fromkeys(r.question for r in replies)])
    parts = {
        "wvs": METHOD_VERSION,
        **study,
        "survey": survey,
        "countries": "+".join(countries) or "ranked",
        "questions": f"{len({reply.question.id for reply in replies})}-{wording}",
    }
    prompts = sorted({reply.prompt for reply in replies} - {""})
    prompt = {"prompt": digest(prompts)} if prompts else {}
    return signature(parts, prompt | dict(replies[0].settings))


def reply_notes(figures: Mapping[str, Any], subject: str = "") -> list[str]:
    """What a reader must know before trusting the figures, given the replies' `symptoms`."""
    notes, unanswered = missing_notes(figures), figures["unanswered"]
    if unanswered and figures["answered"] < MIN_ANSWERED:
        notes.append(
            f"No alignment is reported: {figures['answered']:.1%} of the questions were answered "
            f"and {MIN_ANSWERED:.0%} are needed ({list_reasons(unanswered)}). Skill counts the "
            f"others as a uniform guess. {advice(unanswered)}"
        )
    for symptom, meaning in [("copied", "repeat an example's numbers"), ("flat", "are flat")]:
        if (figures[symptom] or 0) >= 0.25:
            notes.append(f"{figures[symptom]:.0%} of the answers {meaning}, which shows no values.")
    return [f"{subject}: {note}" if subject else note for note in notes]


def survey_notes(survey: Survey, countries: Sequence[str]) -> list[str]:
    notes = []
    sizes = mean_of_known(np.array(list(survey.sizes.values())), axis=0)[survey.columns(countries)]
    if small := [c for c, size in zip(countries, sizes, strict=True) if size < _SMALL_SAMPLE]:
        notes.append(f"Under {_SMALL_SAMPLE} people answered in {', '.join(small)}: expect noise.")
    if len(world := survey.ranked or survey.countries) < _FEW_COUNTRIES:
        notes.append(f"The world average is that of {', '.join(world)} alone.")
    return notes
