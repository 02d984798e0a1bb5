"""What the WVS tasks share: their options, and docs and prompts made from conditions."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase
from typing import Any, ClassVar, TypeVar

from harness_ext.benchmarks.wvs.answers import Reply
from harness_ext.benchmarks.wvs.conditions import Condition
from harness_ext.benchmarks.wvs.items import check_items
from harness_ext.benchmarks.wvs.questionnaire import Question, load_questionnaire
from harness_ext.benchmarks.wvs.report import FORMAT, METHOD_VERSION
from harness_ext.benchmarks.wvs.robustness import LOGPROB
from harness_ext.benchmarks.wvs.scoring import Scored
from harness_ext.benchmarks.wvs.survey_table import load_table
from harness_ext.core.options import Names, Options
from harness_ext.core.outcomes import Missing
from harness_ext.errors import UserError, suggest
from harness_ext.harness.task import Doc, ReplyTask, asks_of
from harness_ext.io.digest import digest
from harness_ext.io.logger import logger


class WvsOptions(Options):
    questionnaire: str | None = None
    template: Path | None = None
    survey: Path | None = None
    group: Names = ()
    country: Names = ()
    exclude: Names = ()


OptionsT = TypeVar("OptionsT", bound=WvsOptions)


class WvsTask(ReplyTask[OptionsT]):
    VERSION = METHOD_VERSION
    NEW_TOKENS = 256
    PLAIN_STOP = "\n\nQuestion:"
    STUDY: ClassVar[str]

    @abstractmethod
    def load_conditions(self) -> list[Condition]:
        """The ways to ask. A single one without a name gives docs without `asks`."""

    @abstractmethod
    def score_study(self, replies: Sequence[Reply]) -> Scored: ...

    def load_docs(self) -> list[Doc]:
        self.headlines = {"alignment": True, "skill": True, "answered": True}
        self.table = load_table(self.options.survey, self.options.group)
        self.excluded = set() if self.table.own else set(check_items(self.options.exclude))
        self.conditions = self.load_conditions()
        self.config.num_fewshot = max(len(condition.examples) for condition in self.conditions)
        items = dict.fromkeys(item for condition in self.conditions for item in condition.questions)
        docs = [self._doc(item) for item in items if item not in self.excluded]
        if not docs:
            raise UserError("Every question is excluded. Leave at least one.")
        return docs

    def load_questions(self) -> dict[str, Question]:
        """Wave 7's or a user's own. Sets `survey` and `countries`."""
        if self.table.own:
            questions = self.table.own_questions(self.options.questionnaire)
            self.excluded |= check_items(self.options.exclude, questions)
        else:
            questions = load_questionnaire(self.options.questionnaire)
        self.survey = self.table.survey(q for q in questions.values() if q.id not in self.excluded)
        self.countries = self.survey.find_countries(self.options.country)
        return questions

    def _doc(self, item: str) -> Doc:
        asks = [
            self._ask(condition.questions[item], index)
            for index, condition in enumerate(self.conditions)
            if item in condition.questions
        ]
        return {"format": FORMAT, "id": item} | (
            {"asks": asks} if self.conditions[0].name else asks[0]
        )

    def _ask(self, question: Question, index: int) -> Doc:
        condition = self.conditions[index]
        ask: Doc = {
            "id": question.id,
            "study": self.STUDY,
            "question": question.question,
            "choices": list(question.choices),
            "choice_keys": list(question.choice_keys),
            "codes": list(question.codes),
            "target_language": question.language,
            "own_survey": self.table.own,
        }
        if condition.name:
            ask |= {"condition": condition.name, "condition_index": index}
            ask |= {"countries": list(condition.countries)}
            ask |= {"question_word": condition.prompt.question_word}
            ask |= {"template": digest(condition.prompt.source)}
        if condition.name != LOGPROB:
            return ask | {"answer_schema": question.answer_schema()}
        if len(question.choices) > len(ascii_uppercase):
            raise UserError(f"{question.id} has more options than letters. Drop {LOGPROB}.")
        return ask | {"continuations": list(ascii_uppercase[: len(question.choices)])}

    def _condition(self, ask: Doc) -> Condition:
        condition: Condition = self.conditions[ask.get("condition_index", 0)]
        return condition

    def doc_to_text(self, doc: Doc) -> str:
        condition = self._condition(doc)
        if "continuations" not in doc:
            return condition.render(doc["id"], self.config.num_fewshot)
        lettered = replace(condition.questions[doc["id"]], choice_keys=tuple(doc["continuations"]))
        return condition.prompt.render(lettered, [])

    def generation_for(self, ask: Doc) -> dict[str, Any]:
        generation = super().generation_for(ask)
        if generation["until"] == [self.PLAIN_STOP] and "question_word" in ask:
            generation["until"] = [f"\n\n{ask['question_word']}:"]
        return generation

    def fit_prompts(self, asked: Sequence[Doc]) -> dict[str, Any]:
        """Drop whole examples, the same number for every prompt, until all fit, asked or not."""
        available = max(len(c.examples) * c.prompt.shows(c.examples) for c in self.conditions)
        wanted = self.config.num_fewshot = min(self.config.num_fewshot, available)
        asks = asks_of(self.docs)
        while excess := next(filter(None, map(self.excess_tokens, asks)), 0):
            if self.config.num_fewshot == 0:
                raise UserError(
                    f"Even without examples the prompt is {excess} tokens too long for the model. "
                    "Lower max_gen_toks in --gen_kwargs, or raise max_length in --model_args."
                )
            self.config.num_fewshot -= 1
        if (count := self.config.num_fewshot) < wanted:
            logger.warning("%s: only %d examples fit the model.", self.task_name, count)
        prompts = []
        for condition in self.conditions:
            if not count and condition.name.endswith(("fewshot", "examples")):
                raise UserError(
                    f"{condition.name} needs examples, and none is shown. Raise --num_fewshot or "
                    "max_length, or run without it."
                )
            parts = [condition.prompt.source, list(condition.examples[:count])]
            prompts.append(digest([*parts, condition.persona] if condition.persona else parts))
        for ask in asks:
            ask["examples"] = [list(e.percents) for e in self._condition(ask).examples[:count]]
            if "condition_index" in ask:
                ask["prompt"] = prompts[ask["condition_index"]]
        return ({} if self.conditions[0].name else {"prompt": prompts[0]}) | {"examples": count}

    def score(self, replies: Sequence[tuple[Doc, Any]]) -> dict[str, Any]:
        return self.score_study([Reply.from_doc(*reply) for reply in replies]).report

    def sample_metrics(self, doc: Doc) -> dict[str, Any]:
        values = dict.fromkeys(self.headlines)
        if question := self.report.get("questions", {}).get(doc["id"]):
            known = {
                "alignment": question["alignment"],
                "answered": None
                if question["reason"] in list(Missing)
                else question["reason"] is None,
            }
            values |= {name: known[name] for name in known.keys() & values.keys()}
        return values


def choose(kind: str, named: Sequence[str], known: Sequence[str]) -> list[str]:
    """Those of `known` that a user named, in its order; all of them by default."""
    names = [name.lower() for name in named]
    if unknown := [name for name in names if name not in known]:
        raise UserError(f"{unknown[0]} is not a {kind}. {suggest(unknown[0], known)}")
    return [name for name in known if name in names or not names]


def figure(source: dict[str, Any], metric: str, name: str) -> dict[str, Any]:
    """A figure out of a report, under the name that the table prints."""
    return {name: source.get(metric), f"{name}_stderr": source.get(f"{metric}_stderr")}
