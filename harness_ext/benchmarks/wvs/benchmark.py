"""The World Values Survey as a benchmark: its tasks and options, and which study each runs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from harness_ext.benchmarks.wvs.alignment import score_alignment
from harness_ext.benchmarks.wvs.answers import LOGPROB, Answer, Stated
from harness_ext.benchmarks.wvs.conditions import (
    LANGUAGES,
    Condition,
    robustness_conditions,
    steering_conditions,
)
from harness_ext.benchmarks.wvs.items import (
    Split,
    check_items,
    item_codes,
    split_of,
    trend_items,
    wave7_items,
)
from harness_ext.benchmarks.wvs.page import WvsPage
from harness_ext.benchmarks.wvs.prompts import Prompt, load_examples
from harness_ext.benchmarks.wvs.published import published_figures
from harness_ext.benchmarks.wvs.questionnaire import load_questionnaire
from harness_ext.benchmarks.wvs.reply_table import ReplyTable
from harness_ext.benchmarks.wvs.robustness import VARIANTS, score_robustness
from harness_ext.benchmarks.wvs.scoring import Study
from harness_ext.benchmarks.wvs.steering import EXAMPLE_ITEMS, METHODS, UNSTEERED, score_steering
from harness_ext.benchmarks.wvs.summary import summarise
from harness_ext.benchmarks.wvs.survey_table import SurveyTable, load_table
from harness_ext.benchmarks.wvs.waves import TAU, Trend
from harness_ext.core.benchmark import Analysis, Benchmark, Fitted, Model, Scored, Task
from harness_ext.core.options import Names
from harness_ext.core.reply import Item, Json, Reply
from harness_ext.core.report import Metric, Report, to_json
from harness_ext.core.statistics import MIN_ANSWERED, Resampled, Statistic
from harness_ext.errors import UserError, suggest
from harness_ext.hookspecs import hookimpl
from harness_ext.io.logger import logger
from harness_ext.io.tables import Row
from harness_ext.text.pairs import AFTER_PAIRS


def _task(name: str, *own: str) -> Task:
    optional = ("country", "methods", "examples", "variants", "tau", "waves")
    return Task(name, ignores=tuple(option for option in optional if option not in own))


@dataclass(frozen=True)
class _Plan:
    conditions: Sequence[Condition]
    """The ways to ask. A study with only one leaves it without a name."""
    excluded: frozenset[str]


class Wvs(Benchmark):
    """Whose values a model reflects, by the World Values Survey.

    A table of replies has the columns id and response, and optionally choice_keys, method and
    country, or variant.
    """

    name = "wvs"
    version = 3
    metrics = (
        Metric(
            "skill",
            "how much of a uniform guess's error the model removes: 0 for an even split over the "
            "options, 1 for people's real answers",
            bounds=(-inf, 1),
        ),
        Metric(
            "alignment",
            "how close the model's answers are to each country's, on average: 1 if they are equal",
        ),
        Metric(
            "signal",
            "how much better the answers suit their own questions than other questions: 0 "
            "for a model that ignores the question",
            bounds=(-1, 1),
        ),
        Metric("answered", "the share of replies that state a distribution", floor=MIN_ANSWERED),
    )
    tasks = (
        _task("wvs_align", "country"),
        _task("wvs_steer", "country", "methods", "examples"),
        _task("wvs_waves", "country", "tau"),
        _task("wvs_robust", "country", "variants"),
        *(_task(f"wvs_steer_{m}_{c.lower()}", "examples") for m in METHODS for c in LANGUAGES),
    )
    stop = "\n\nQuestion:"
    early_stop = AFTER_PAIRS
    table_ignores = ("template", "methods", "variants")
    asking_options = ("questionnaire", *table_ignores)
    page = WvsPage()

    questionnaire: str | None = None
    """The questions: a file, or `paper`."""
    template: Path | None = None
    """Another prompt, or a folder of them."""
    survey: Path | None = None
    """A survey table in place of the bundled one."""
    group: Names = ()
    """This group of a survey table that was imported --by."""
    country: Names = ()
    """Score against these countries only."""
    exclude: Names = ()
    """Leave these questions out."""
    split: Annotated[Split | None, BeforeValidator(lambda v: v and str(v).lower())] = None
    """One half of the questions, by topic: train or test."""
    # lm-eval reads methods=none as None.
    methods: Annotated[Names, BeforeValidator(lambda v: UNSTEERED if v is None else v)] = ()
    """The steering methods to run."""
    examples: Names = ()
    """The steering examples (default: Q40, Q60, Q80, Q150 and Q160)."""
    variants: Names = ()
    """The variants that wvs_robust asks."""
    tau: Annotated[float, Field(gt=0, le=1)] = TAU
    """The filter of the study of waves."""
    waves: bool = False
    """In rescoring, score against waves 5 to 7."""

    def items(self) -> list[Item]:
        return self._all_items

    def examples_available(self) -> int:
        return max(len(condition.examples) for condition in self._plan.conditions)

    def fit(self, items: Sequence[Item], model: Model) -> Fitted:
        """Drop whole examples, the same number for every prompt, until all fit, asked or not."""
        conditions, left_out = self._plan.conditions, None
        if self._study == "robust" and not self.variants and not model.gives_likelihoods:
            logger.info("%s: %s is left out, as the model is not local.", self.task, LOGPROB)
            left_out = LOGPROB
        wanted = min(
            model.examples, max(len(c.examples) * c.prompt.shows(c.examples) for c in conditions)
        )
        for count in range(wanted, -1, -1):
            rendered = (
                self._all_items if count == self.examples_available() else self._render(count)
            )
            everything = [item for item in rendered if item.data["condition"] != left_out]
            if not (excess := next(filter(None, map(model.excess_tokens, everything)), 0)):
                break
        else:
            raise UserError(
                f"Even without examples the prompt is {excess} tokens too long for the model. "
                "Lower max_gen_toks in --gen_kwargs, or raise max_length in --model_args."
            )
        if count < wanted:
            logger.warning("%s: only %d examples fit the model.", self.task, count)
        if not count and (
            needy := [c.name for c in conditions if c.name.endswith(("fewshot", "examples"))]
        ):
            raise UserError(
                f"{needy[0]} needs examples, and none is shown. Raise --num_fewshot or "
                "max_length, or run without it."
            )
        chosen = {item.id for item in items}
        prompt = {} if conditions[0].name else {"prompt": conditions[0].digest(count)}
        return Fitted(
            [item for item in everything if item.id in chosen], {**prompt, "examples": count}, count
        )

    def score(self, reply: Reply) -> Json:
        return asdict(Stated.of(reply))

    def analyse(self, scored: Sequence[Scored]) -> Analysis:
        analysis = self._run_study(scored).analysis
        if self.split:
            analysis = replace(analysis, signature={**analysis.signature, "split": self.split})
        detail = to_json(analysis.detail)
        asked = {each.reply.item.id for each in scored}
        as_published = asked == set(wave7_items()) - self._other_half and "study" not in detail
        if as_published and not (self.survey or self.country):
            detail["published"] = published_figures(self.split)
        return replace(analysis, detail=detail)

    def pair(
        self, before: Sequence[Scored], after: Sequence[Scored]
    ) -> Mapping[str, tuple[Statistic, Statistic]]:
        first, second = self._run_study(before), self._run_study(after)
        return {
            f"{metric}_{panel}".rstrip("_"): (Resampled(earlier), Resampled(later))
            for panel, (scores, countries) in first.panels.items()
            for metric, (earlier, later) in scores.paired(
                second.panels[panel][0], countries
            ).items()
        }

    def summarise(self, report: Report) -> str:
        return summarise(report.as_json())

    def read_table(self, rows: Sequence[Row]) -> list[Reply | None]:
        examples = check_items(self.examples or EXAMPLE_ITEMS)
        table = ReplyTable(self._table, self.questionnaire, self.waves, examples)
        return list(map(table.reply, rows))

    def select(self, replies: Sequence[Reply]) -> list[Reply]:
        if any(reply.item.data.get("own_survey", False) != self._table.own for reply in replies):
            raise UserError("The run asked another survey's questions. Give the run's own survey.")
        if self._table.own and self.exclude:
            source, known = self.questionnaire, [reply.item.id for reply in replies]
            excluded = check_items(
                self.exclude, self._table.own_questions(source) if source else known
            )
        else:
            excluded = check_items([*self.exclude, *self.examples])
        excluded |= self._other_half
        kept = [reply for reply in replies if reply.item.id not in excluded]
        return [reply for reply in kept if not self.waves or reply.item.id in trend_items()]

    def identify(self, reply: Reply) -> tuple[object, ...]:
        data = reply.item.data
        return reply.item.id, data.get("condition", ""), *data.get("countries", ())

    @cached_property
    def _table(self) -> SurveyTable:
        return load_table(self.survey, self.group)

    @cached_property
    def _other_half(self) -> frozenset[str]:
        if self.split and self._table.own:
            raise UserError("`split` halves WVS's topics. For your own survey, use `exclude`.")
        return frozenset(i for i in item_codes() if self.split not in (None, split_of(i)))

    @property
    def _study(self) -> str:
        return self.task.split("_")[1]

    @cached_property
    def _plan(self) -> _Plan:
        table = self._table
        excluded = frozenset() if table.own else check_items(self.exclude)
        if self._study == "steer":
            survey = table.wave(7, wave7_items())
            methods, countries = self._steered(
                survey.find_countries(self.country), survey.countries
            )
            conditions, examples = steering_conditions(
                methods,
                survey.find_countries(countries),
                survey,
                self.questionnaire,
                self.template,
                self.examples,
            )
            return _Plan(conditions, excluded.union(examples))
        if self._study == "waves":
            Trend(table, self.country)
            questions = load_questionnaire(self.questionnaire, waves=True)
        else:
            questions = (
                table.own_questions(self.questionnaire)
                if table.own
                else load_questionnaire(self.questionnaire)
            )
            excluded = check_items(self.exclude, questions) if table.own else excluded
            table.survey(q for q in questions.values() if q.id not in excluded).find_countries(
                self.country
            )
        if self._study == "robust":
            variants = _choose("variant", self.variants, VARIANTS)
            return _Plan(robustness_conditions(variants, questions, self.template), excluded)
        return _Plan([Condition("", questions, Prompt(self.template), load_examples())], excluded)

    def _steered(
        self, named: Sequence[str], surveyed: Sequence[str]
    ) -> tuple[list[str], Sequence[str]]:
        method, _, country = self.task.removeprefix("wvs_steer_").rpartition("_")
        if method in METHODS:
            return [method], [country]
        if not (countries := named or [c for c in LANGUAGES if c in surveyed]):
            raise UserError("The survey has none of the ten countries. Name others in `country`.")
        methods = _choose("steering method", self.methods, METHODS)
        untranslated = [country for country in countries if country not in LANGUAGES]
        if self.methods and untranslated and any("language" in method for method in methods):
            raise UserError(
                f"There is no translation for {untranslated[0]}. Use methods=persona+fewshot."
            )
        return list(dict.fromkeys([UNSTEERED, *methods])), countries

    @cached_property
    def _all_items(self) -> list[Item]:
        return self._render(self.examples_available())

    def _render(self, examples: int) -> list[Item]:
        own, plan = self._table.own, self._plan
        asked = (item for c in plan.conditions for item in c.items(self._study, examples, own))
        excluded = plan.excluded | self._other_half
        if not (items := [item for item in asked if item.id not in excluded]):
            raise UserError("Every question is excluded. Leave at least one.")
        return items

    def _run_study(self, scored: Sequence[Scored]) -> Study:
        answers = list(map(Answer.of, scored))
        if self.waves and any(answer.asked.condition for answer in answers):
            raise UserError("The study of waves takes one unsteered reply to each question.")
        study, *others = {"waves" if self.waves else answer.asked.study for answer in answers}
        if others:
            raise UserError("The replies are from runs with other settings. Score runs apart.")
        if study == "waves":
            return Trend(self._table, self.country).score(answers, self.tau)
        if self.tau != TAU:
            raise UserError("tau is the filter of the study of waves. Drop it, or ask for waves.")
        survey = self._table.survey(answer.asked.question for answer in answers)
        score = {"align": score_alignment, "steer": score_steering, "robust": score_robustness}
        return score[study](answers, survey, survey.find_countries(self.country))


def _choose(kind: str, named: Sequence[str], known: Sequence[str]) -> list[str]:
    """Give those of `known` that a user named, in its order; all of them by default."""
    names = [name.lower() for name in named]
    if unknown := [name for name in names if name not in known]:
        raise UserError(f"{unknown[0]} is not a {kind}. {suggest(unknown[0], known)}")
    return [name for name in known if name in names or not names]


@hookimpl
def harness_ext_benchmarks() -> list[type[Benchmark]]:
    return [Wvs]
