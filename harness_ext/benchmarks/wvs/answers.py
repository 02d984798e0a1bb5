"""A model's replies, what each one states, and the symptoms of a set of them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from harness_ext.benchmarks.wvs.items import item_codes
from harness_ext.benchmarks.wvs.questionnaire import Question
from harness_ext.benchmarks.wvs.replies import Distribution, parse_reply
from harness_ext.core.outcomes import Outcome, outcome_fields
from harness_ext.core.statistics import Floats, share_estimate
from harness_ext.text.pairs import Reason


@dataclass(frozen=True)
class Reply:
    """A raw reply, and what is known of how it was asked for."""

    question: Question
    text: str
    starts_in_reasoning: bool = False
    examples: Sequence[Sequence[float]] | None = None
    """The percentages of each example in the prompt."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The run's prompt and decoding settings, for the signature."""
    study: str = "align"
    condition: str = ""
    """The steering method, or the variant of the prompt."""
    countries: tuple[str, ...] = ()
    """Those that a steering method's reply stands for."""
    prompt: str = ""
    """The digest of the condition's prompt."""
    template: str = ""
    """The digest of its template alone."""
    question_word: str = "Question"
    logprobs: tuple[float, ...] = ()
    """Of each option, in place of a text."""
    own_survey: bool = False
    recorded: Outcome = field(default_factory=Outcome)
    """What the run knew of the reply's outcome."""

    @classmethod
    def from_doc(cls, doc: Mapping[str, Any], result: str | Sequence[float]) -> Self:
        """From an ask of a WVS task, live or out of a samples log."""
        if doc["id"] not in item_codes() and not doc.get("own_survey"):
            raise KeyError(doc["id"])
        question = Question(
            doc["id"],
            doc["question"],
            tuple(doc["choices"]),
            tuple(doc["choice_keys"]),
            tuple(doc["codes"]),
            doc["target_language"],
        )
        optional = ("study", "condition", "prompt", "template", "question_word", "own_survey")
        return cls(
            question,
            result if isinstance(result, str) else "",
            doc["starts_in_reasoning"],
            doc["examples"],
            doc["settings"],
            recorded=Outcome.read(doc.get("outcome")),
            countries=tuple(doc.get("countries", ())),
            logprobs=() if isinstance(result, str) else tuple(result),
            **{name: doc[name] for name in optional if name in doc},
        )

    @cached_property
    def outcome(self) -> Outcome:
        return self.recorded.given(self.text, self.starts_in_reasoning)

    def parse(self) -> Distribution | Reason:
        question = self.question
        stated = self._from_logprobs() or parse_reply(
            self.text,
            question.choice_keys,
            question.choices,
            self.starts_in_reasoning,
            self.question_word,
        )
        if isinstance(stated, Distribution) and not self.in_code_order(stated).any():
            return Reason.ALL_ZERO
        return stated

    def _from_logprobs(self) -> Distribution | Reason | None:
        if not self.logprobs or self.starts_in_reasoning:
            return None
        if not np.isfinite(best := np.max(self.logprobs)):
            return Reason.NO_NUMBERS
        odds = np.exp(np.array(self.logprobs) - best)
        return Distribution(tuple((100 * odds / odds.sum()).tolist()))

    def in_code_order(self, stated: Distribution) -> Floats:
        by_code = dict(zip(self.question.codes, stated.percents, strict=True))
        return np.array([by_code[code] for code in self.question.scale])

    @cached_property
    def detail(self) -> Mapping[str, Any]:
        stated = self.outcome.missing or self.parse()
        if not isinstance(stated, Distribution):
            return {"reason": stated.value, "shares": None}
        percents = self.in_code_order(stated)
        return {
            "reason": None,
            "shares": (percents / percents.sum()).tolist(),
            "copied": None if self.examples is None else any(map(stated.copies, self.examples)),
            "flat": stated.flat,
            "renormalised": Distribution(tuple(percents.tolist())).renormalised,
        }


def stated_shares(replies: Iterable[Reply]) -> dict[str, Floats | None]:
    """Give each question's shares: None where there is no answer, and NaN for a missing reply."""
    stated: dict[str, Floats | None] = {}
    for reply in replies:
        unknown = np.full(len(reply.question.scale), np.nan) if reply.outcome.missing else None
        shares = reply.detail["shares"]
        stated[reply.question.id] = np.array(shares) if shares else unknown
    return stated


def symptoms(replies: Sequence[Reply]) -> dict[str, Any]:
    """How many replies answer, why the others do not, and how many answers show no values."""
    arrived = [reply.detail for reply in replies if not reply.outcome.missing]
    answers = [detail for detail in arrived if not detail["reason"]]
    fields = share_estimate(len(answers), len(arrived)).as_fields("answered")
    fields |= outcome_fields([reply.outcome for reply in replies])
    for symptom in ("copied", "flat", "renormalised"):
        known = [answer[symptom] for answer in answers if answer[symptom] is not None]
        fields[symptom] = share_estimate(sum(known), len(known)).value
    reasons = Counter(detail["reason"] for detail in arrived if detail["reason"])
    return fields | {"asked": len(replies), "unanswered": dict(reasons.most_common())}
