"""How a question was asked, what the reply to it states, and the symptoms of a set of replies."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from string import ascii_uppercase
from typing import Self

import numpy as np

from harness_ext.benchmarks.wvs.items import item_codes
from harness_ext.benchmarks.wvs.questionnaire import Question
from harness_ext.benchmarks.wvs.replies import Distribution, parse_reply
from harness_ext.core.benchmark import Scored
from harness_ext.core.outcomes import Tally
from harness_ext.core.reply import Item, Reply
from harness_ext.core.report import INLINE, to_json
from harness_ext.core.statistics import Estimate, Floats, Mean, share
from harness_ext.errors import UserError
from harness_ext.text.pairs import Reason

LOGPROB = "logprob"


@dataclass(frozen=True)
class Asked:
    """A question, and what is known of how it was put. It is an item's `data`."""

    question: Question
    study: str = "align"
    condition: str = ""
    """The steering method, or the variant of the prompt."""
    countries: Sequence[str] = ()
    """Those that a steering method's reply stands for."""
    examples: Sequence[Sequence[float]] | None = None
    """The percentages of each example in the prompt."""
    prompt: str = ""
    """The digest of the condition's prompt."""
    template: str = ""
    """The digest of its template alone."""
    question_word: str = "Question"
    own_survey: bool = False

    def as_item(self) -> Item:
        question, by_letter = self.question, self.condition == LOGPROB
        if by_letter and len(question.choices) > len(ascii_uppercase):
            raise UserError(f"{question.id} has more options than letters. Drop {LOGPROB}.")
        wording = {
            name: to_json(getattr(question, name))
            for name in ("question", "choices", "choice_keys", "codes")
        }
        return Item(
            question.id,
            "",
            vars(self) | wording,
            language=question.language,
            schema=None if by_letter else question.answer_schema(),
            continuations=tuple(ascii_uppercase[: len(question.choices) * by_letter]),
            stop=f"\n\n{self.question_word}:" if self.condition else None,
        )

    @classmethod
    def of(cls, item: Item) -> Self:
        data = item.data
        if item.id not in item_codes() and not data.get("own_survey"):
            raise KeyError("a survey question's id")
        choices, keys, codes = (tuple(data[name]) for name in ("choices", "choice_keys", "codes"))
        question = Question(item.id, data["question"], choices, keys, codes, item.language)
        return cls(question, **{f.name: data[f.name] for f in fields(cls)[1:] if f.name in data})


@dataclass(frozen=True)
class Stated:
    """A reply's shares in the order of the options' codes, or the reason why it has none."""

    reason: str | None
    shares: Sequence[float] | None = None
    copied: bool | None = None
    flat: bool | None = None
    renormalised: bool | None = None

    @classmethod
    def of(cls, reply: Reply) -> Self:
        asked = Asked.of(reply.item)
        question = asked.question
        found = _from_logprobs(reply) or parse_reply(
            reply.text,
            question.choice_keys,
            question.choices,
            reply.starts_in_reasoning,
            asked.question_word,
        )
        if isinstance(found, Reason):
            return cls(found.value)
        by_code = dict(zip(question.codes, found.percents, strict=True))
        if not (percents := np.array([by_code[code] for code in question.scale])).any():
            return cls(Reason.ALL_ZERO.value)
        return cls(
            None,
            (percents / percents.sum()).tolist(),
            None if asked.examples is None else any(map(found.copies, asked.examples)),
            found.flat,
            Distribution(tuple(percents.tolist())).renormalised,
        )


def _from_logprobs(reply: Reply) -> Distribution | Reason | None:
    if not reply.logprobs or reply.starts_in_reasoning:
        return None
    if not np.isfinite(best := np.max(reply.logprobs)):
        return Reason.NO_NUMBERS
    odds = np.exp(np.array(reply.logprobs) - best)
    return Distribution(tuple((100 * odds / odds.sum()).tolist()))


@dataclass(frozen=True)
class Answer:
    reply: Reply
    asked: Asked
    stated: Stated

    @classmethod
    def of(cls, scored: Scored) -> Self:
        reply = scored.reply
        stated = Stated(reply.missing.value) if reply.missing else Stated(**scored.values)
        return cls(reply, Asked.of(reply.item), stated)

    @property
    def id(self) -> str:
        return self.reply.item.id

    @property
    def answered(self) -> bool | None:
        return None if self.reply.missing else self.stated.reason is None


def stated_shares(answers: Iterable[Answer]) -> dict[str, Floats | None]:
    """Give each question's shares: None where there is no answer, and NaN for a missing reply."""
    stated: dict[str, Floats | None] = {}
    for answer in answers:
        unknown = (
            np.full(len(answer.asked.question.scale), np.nan) if answer.reply.missing else None
        )
        stated[answer.id] = np.array(answer.stated.shares) if answer.stated.shares else unknown
    return stated


def answered(answers: Sequence[Answer]) -> Mean:
    return Mean.of([answer.answered for answer in answers], [answer.id for answer in answers])


@dataclass(frozen=True)
class Symptoms:
    """How many replies answer, why the others do not, and how many answers show no values."""

    asked: int
    answered: Estimate
    unanswered: Mapping[str, int]
    copied: float | None
    flat: float | None
    renormalised: float | None
    tally: Tally = field(metadata=INLINE)

    @classmethod
    def of(cls, answers: Sequence[Answer]) -> Self:
        reasons = Counter(
            str(answer.stated.reason) for answer in answers if answer.answered is False
        )
        return cls(
            len(answers),
            answered(answers).estimate,
            dict(reasons.most_common()),
            share(answer.stated.copied for answer in answers),
            share(answer.stated.flat for answer in answers),
            share(answer.stated.renormalised for answer in answers),
            Tally.of([answer.reply.outcome for answer in answers]),
        )
