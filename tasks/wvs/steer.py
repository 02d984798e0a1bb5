"""`wvs_steer`, and `wvs_steer_<method>_<iso3>`, which is one method for one country."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator

from harness_ext.benchmarks.wvs.answers import Reply
from harness_ext.benchmarks.wvs.conditions import LANGUAGES, Condition, steering_conditions
from harness_ext.benchmarks.wvs.items import wave7_items
from harness_ext.benchmarks.wvs.scoring import Scored
from harness_ext.benchmarks.wvs.steering import METHODS, UNSTEERED, score_steering
from harness_ext.core.options import Names
from harness_ext.errors import UserError
from harness_ext.tasks.wvs.base import WvsOptions, WvsTask, choose, figure


class SteerOptions(WvsOptions):
    # lm-eval reads methods=none as None.
    methods: Annotated[Names, BeforeValidator(lambda v: UNSTEERED if v is None else v)] = ()
    examples: Names = ()


class WvsSteer(WvsTask[SteerOptions]):
    STUDY = "steer"
    options_type = SteerOptions

    def load_conditions(self) -> list[Condition]:
        options = self.options
        self.survey = self.table.wave(7, wave7_items())
        methods, self.countries = self._scope()
        conditions, examples = steering_conditions(
            methods,
            self.countries,
            self.survey,
            options.questionnaire,
            options.template,
            options.examples,
        )
        self.excluded.update(examples)
        if len(asked := dict.fromkeys(condition.name for condition in conditions)) > 1:
            names = [f"{metric}_{method}" for metric in ("alignment", "skill") for method in asked]
            self.headlines = dict.fromkeys([*names, "skill_gain", "answered"], True)
        return conditions

    def _scope(self) -> tuple[list[str], tuple[str, ...]]:
        named = self.survey.find_countries(self.options.country)
        method, _, country = self.config.task.removeprefix("wvs_steer").lstrip("_").rpartition("_")
        if method in METHODS:
            return [method], self.survey.find_countries([country])
        countries = named or tuple(c for c in LANGUAGES if c in self.survey.countries)
        if not countries:
            raise UserError("The survey has none of the ten countries. Name others in `country`.")
        methods = choose("steering method", self.options.methods, METHODS)
        untranslated = [country for country in countries if country not in LANGUAGES]
        if self.options.methods and untranslated and any("language" in m for m in methods):
            raise UserError(
                f"There is no translation for {untranslated[0]}. Use methods=persona+fewshot."
            )
        return list(dict.fromkeys([UNSTEERED, *methods])), countries

    def score_study(self, replies: Sequence[Reply]) -> Scored:
        return score_steering(replies, self.survey)

    def figures(self) -> dict[str, Any]:
        figures = dict(self.report)
        for method, values in self.report["methods"].items():
            for metric in ("alignment", "skill"):
                figures |= figure(values, metric, f"{metric}_{method}")
        return figures
