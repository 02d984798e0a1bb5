"""From raw replies to everything that `wvs_align` and `harness-ext score wvs` report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from harness_ext.digest import digest, signature
from harness_ext.errors import UserError
from harness_ext.stats import Estimate, Floats, bootstrap_estimate, mean_of_known, share_estimate
from harness_ext.text.pairs import Reason
from harness_ext.wvs.items import item_codes
from harness_ext.wvs.questionnaire import Question
from harness_ext.wvs.replies import Distribution, parse_reply
from harness_ext.wvs.scoring import Scores
from harness_ext.wvs.survey import MIN_QUESTIONS_TO_RANK, Survey

FORMAT = 1
METHOD_VERSION = 1  # Raise it with any change to parsing or scoring that can move a figure.
MIN_ANSWERED = 0.9

_BUDGET_ADVICE = "Allow more tokens, for example --gen_kwargs max_gen_toks=4096."
_FORMAT_ADVICE = (
    "Use --apply_chat_template with a chat model, or hold replies to the format: "
    "--model ext with modifiers=answer_format in --model_args."
)
_OUT_OF_TOKENS = {Reason.UNFINISHED_REASONING, Reason.CUT_OFF}


@dataclass(frozen=True)
class Reply:
    """A raw reply, and what is known of how it was asked for."""

    question: Question
    text: str
    starts_in_reasoning: bool = False
    examples: Sequence[Sequence[float]] | None = None
    """The percentages of each example in the prompt."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The prompt and decoding settings, for the signature."""

    @classmethod
    def from_doc(cls, doc: Mapping[str, Any], text: str) -> "Reply":
        """From a doc of `wvs_align`, live or out of a samples log."""
        if doc["id"] not in item_codes():
            raise KeyError(doc["id"])
        question = Question(
            doc["id"],
            doc["question"],
            tuple(doc["choices"]),
            tuple(doc["choice_keys"]),
            tuple(doc["codes"]),
            doc["target_language"],
        )
        return cls(question, text, doc["starts_in_reasoning"], doc["examples"], doc["settings"])

    def parse(self) -> Distribution | Reason:
        question = self.question
        stated = parse_reply(
            self.text, question.choice_keys, question.choices, self.starts_in_reasoning
        )
        if isinstance(stated, Distribution) and not self.in_code_order(stated).any():
            return Reason.ALL_ZERO
        return stated

    def in_code_order(self, stated: Distribution) -> Floats:
        by_code = dict(zip(self.question.codes, stated.percents, strict=True))
        return np.array([by_code[code] for code in item_codes()[self.question.id]])


def build_report(
    replies: Sequence[Reply], survey: Survey, countries: Sequence[str] = ()
) -> dict[str, Any]:
    """Score one reply per question, against `countries` or else every ranked country."""
    headline_countries = countries or survey.ranked
    if not headline_countries:
        raise UserError(
            f"No country in the survey has {MIN_QUESTIONS_TO_RANK} of the 144 questions. "
            "Name the countries to score against."
        )
    replies = sorted(replies, key=lambda reply: int(reply.question.id[1:]))
    questions = {reply.question.id: _describe(reply) for reply in replies}
    answers = [detail for detail in questions.values() if not detail["reason"]]
    scores = Scores.of(stated_shares(questions), survey)
    columns = [survey.countries.index(country) for country in headline_countries]
    means = mean_of_known(scores.model[:, columns], axis=1)
    for detail, mean in zip(questions.values(), means, strict=True):
        detail["alignment"] = None if np.isnan(mean) else float(mean)

    resampled = scores.headlines(headline_countries)
    headlines = {name: bootstrap_estimate(values) for name, values in resampled.items()}
    headlines["answered"] = share_estimate(len(answers), len(replies))
    if len(answers) < MIN_ANSWERED * len(replies):
        headlines["alignment"] = Estimate()
    report: dict[str, Any] = {
        "format": FORMAT,
        "signature": _signature(replies, survey, countries),
    }
    for name, estimate in headlines.items():
        report |= estimate.as_fields(name)
    for symptom in ("copied", "flat", "renormalised"):
        known = [answer[symptom] for answer in answers if answer[symptom] is not None]
        report[symptom] = share_estimate(sum(known), len(known)).value
    reasons = Counter(detail["reason"] for detail in questions.values() if detail["reason"])
    report |= {
        "asked": len(replies),
        "unanswered": dict(reasons.most_common()),
        "baselines": scores.baselines(headline_countries),
        "countries": scores.by_country(countries or survey.countries),
        "questions": questions,
    }
    return report | {"notes": _notes(report)}


def stated_shares(questions: Mapping[str, Mapping[str, Any]]) -> dict[str, Floats | None]:
    """From a report's `questions`, as `Scores.of` takes them."""
    return {item: np.array(q["shares"]) if q["shares"] else None for item, q in questions.items()}


def _describe(reply: Reply) -> dict[str, Any]:
    stated = reply.parse()
    if isinstance(stated, Reason):
        return {"reason": stated.value, "shares": None}
    percents = reply.in_code_order(stated)
    return {
        "reason": None,
        "shares": (percents / percents.sum()).tolist(),
        "copied": None if reply.examples is None else any(map(stated.copies, reply.examples)),
        "flat": stated.flat,
        "renormalised": Distribution(tuple(percents.tolist())).renormalised,
    }


def _signature(replies: Sequence[Reply], survey: Survey, countries: Sequence[str]) -> str:
    parts = {
        "wvs": METHOD_VERSION,
        "survey": survey.digest,
        "countries": "+".join(countries) or "ranked",
        "questions": f"{len(replies)}-{digest([asdict(reply.question) for reply in replies])}",
    }
    return signature(parts, replies[0].settings)


def _notes(report: Mapping[str, Any]) -> list[str]:
    """What a reader must know before trusting the figures."""
    notes, unanswered = [], report["unanswered"]
    if report["answered"] < MIN_ANSWERED:
        reasons = ", ".join(f"{count} {reason}" for reason, count in unanswered.items())
        commonest = next(iter(unanswered))
        # An API returns empty content when hidden reasoning has used up the tokens.
        advice = [_BUDGET_ADVICE] if commonest in {*_OUT_OF_TOKENS, Reason.EMPTY} else []
        advice += [] if commonest in _OUT_OF_TOKENS else [_FORMAT_ADVICE]
        notes.append(
            f"No alignment is reported: {report['answered']:.1%} of the questions were answered "
            f"and {MIN_ANSWERED:.0%} are needed ({reasons}). Skill counts the others as a uniform "
            f"guess. {' '.join(advice)}"
        )
    for symptom, meaning in [("copied", "repeat an example's numbers"), ("flat", "are flat")]:
        if (report[symptom] or 0) >= 0.25:
            notes.append(f"{report[symptom]:.0%} of the answers {meaning}, which shows no values.")
    if report["asked"] < len(item_codes()):
        notes.append(f"Only {report['asked']} of the {len(item_codes())} questions are scored.")
    return notes
