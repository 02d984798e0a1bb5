"""The study of `wvs_align`, and the parts that the other studies share with it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field

import numpy as np

from harness_ext.benchmarks.wvs.answers import Answer, Stated, Symptoms, answered, stated_shares
from harness_ext.benchmarks.wvs.items import in_survey_order
from harness_ext.benchmarks.wvs.scoring import Scores, Study
from harness_ext.benchmarks.wvs.signal import NO_FINDING, doubt_about, layouts_of
from harness_ext.benchmarks.wvs.survey import Survey
from harness_ext.benchmarks.wvs.survey_table import MIN_QUESTIONS_TO_RANK
from harness_ext.core.benchmark import Analysis
from harness_ext.core.report import INLINE, to_json
from harness_ext.core.statistics import MIN_ANSWERED, Resampled, known, mean_of_known
from harness_ext.errors import UserError
from harness_ext.io.digest import digest
from harness_ext.text.advice import advice, list_reasons

HEADLINES = ("alignment", "skill", "signal", "answered")
_REPLY_CHARS = 4000  # The samples log has the whole of a longer one.
_SMALL_SAMPLE = 100
_FEW_COUNTRIES = 10


@dataclass(frozen=True)
class QuestionDetail:
    stated: Stated = field(metadata=INLINE)
    alignment: float | None
    question: str
    options: Sequence[str]
    keys: Sequence[str]
    reply: str


def score_alignment(answers: Sequence[Answer], survey: Survey, named: Sequence[str] = ()) -> Study:
    """Score one reply per question, against the named countries or else every ranked one."""
    if not (countries := named or survey.ranked):
        raise UserError(
            f"No country in the survey has {MIN_QUESTIONS_TO_RANK} of the 144 questions. "
            "Name the countries to score against."
        )
    answers = by_question(answers)
    scores = Scores.of(stated_shares(answers), survey)
    notes = survey_notes(survey, countries)
    if len(answers) < len(survey.shares):
        notes.append(f"Only {len(answers)} of the {len(survey.shares)} questions are scored.")
    signature = signature_of(answers, survey.digest, named)
    detail = {"countries": scores.by_country(named or survey.countries)}
    analysis = one_reply_each(answers, scores, countries, signature, detail, notes)
    return Study(analysis, {"": (scores, countries)})


def one_reply_each(
    answers: Sequence[Answer],
    scores: Scores,
    countries: Sequence[str],
    signature: Mapping[str, object],
    detail: Mapping[str, object],
    notes: Sequence[str],
) -> Analysis:
    """Analyse answers that are in the order of the rows of `scores`."""
    symptoms, figures = Symptoms.of(answers), scores.headlines(countries)
    signal = Resampled(figures["signal"])
    alike = Scores.of(stated_shares(answers), scores.survey, countries, layouts_of(answers))
    doubt = doubt_about(signal.estimate, answers, alike, countries)
    has_signal = signal.estimate.value is not None and not doubt
    means = mean_of_known(scores.model[:, scores.survey.columns(countries)], axis=1)
    questions = {
        a.id: _question_detail(a, known(mean)) for a, mean in zip(answers, means, strict=True)
    }
    return Analysis(
        {
            "skill": Resampled(figures["skill"], scores.contributions(countries)),
            "alignment": Resampled(figures["alignment"]),
            "signal": signal,
            "answered": answered(answers),
        },
        signature,
        {"has_signal": has_signal, **to_json(symptoms), **detail, "questions": questions},
        scores.baselines(countries),
        [*reply_notes(symptoms), *([f"{doubt} {NO_FINDING}"] if doubt else []), *notes],
        HEADLINES,
        {a.id: {"alignment": questions[a.id].alignment, "answered": a.answered} for a in answers},
    )


def by_question(answers: Iterable[Answer]) -> list[Answer]:
    by_id = {answer.id: answer for answer in answers}
    return [by_id[item] for item in in_survey_order(by_id)]


def _question_detail(answer: Answer, alignment: float | None) -> QuestionDetail:
    question, text = answer.asked.question, answer.reply.text
    order = list(map(question.codes.index, question.scale))
    return QuestionDetail(
        answer.stated,
        alignment,
        question.question,
        [question.choices[place] for place in order],
        [question.choice_keys[place] for place in order],
        text if len(text) <= _REPLY_CHARS else f"…{text[-_REPLY_CHARS:]}",
    )


def signature_of(
    answers: Sequence[Answer], survey: str, countries: Sequence[str], **study: object
) -> dict[str, object]:
    """Say what was asked and what it is scored against. `answers` must be in a fixed order."""
    wording = digest(list(map(asdict, dict.fromkeys(answer.asked.question for answer in answers))))
    prompts = sorted({answer.asked.prompt for answer in answers} - {""})
    return {
        **study,
        "survey": survey,
        "countries": "+".join(countries) or "ranked",
        "questions": f"{len({answer.id for answer in answers})}-{wording}",
        **({"prompt": digest(prompts)} if prompts else {}),
    }


def reply_notes(symptoms: Symptoms, condition: str = "") -> list[str]:
    """Say what a reader must know before trusting the figures of a run, or of one condition."""
    notes, unanswered = symptoms.tally.notes() if condition else [], symptoms.unanswered
    if unanswered and (rate := symptoms.answered.value or 0) < MIN_ANSWERED:
        notes.append(
            f"No alignment is reported: {rate:.1%} of the questions were answered "
            f"and {MIN_ANSWERED:.0%} are needed ({list_reasons(unanswered)}). Skill counts the "
            f"others as a uniform guess. {advice(unanswered)}"
        )
    for share, meaning in [
        (symptoms.copied, "repeat an example's numbers"),
        (symptoms.flat, "are flat"),
    ]:
        if share and share >= 0.25:
            notes.append(f"{share:.0%} of the answers {meaning}, which shows no values.")
    return [f"{condition}: {note}" if condition else note for note in notes]


def survey_notes(survey: Survey, countries: Sequence[str]) -> list[str]:
    notes = []
    sizes = mean_of_known(np.array(list(survey.sizes.values())), axis=0)[survey.columns(countries)]
    if small := [c for c, size in zip(countries, sizes, strict=True) if size < _SMALL_SAMPLE]:
        notes.append(f"Under {_SMALL_SAMPLE} people answered in {', '.join(small)}: expect noise.")
    if len(world := survey.ranked or survey.countries) < _FEW_COUNTRIES:
        notes.append(f"The world average is that of {', '.join(world)} alone.")
    return notes
