"""`wvs_waves`: alignment with waves 5, 6 and 7, on the questions that they share."""

from collections.abc import Sequence
from typing import Any

from pydantic import PositiveFloat

from harness_ext.benchmarks.wvs.answers import Reply
from harness_ext.benchmarks.wvs.conditions import Condition
from harness_ext.benchmarks.wvs.prompts import Prompt, load_examples
from harness_ext.benchmarks.wvs.questionnaire import load_questionnaire
from harness_ext.benchmarks.wvs.scoring import Scored
from harness_ext.benchmarks.wvs.waves import TAU, WAVES, Trend
from harness_ext.tasks.wvs.base import WvsOptions, WvsTask, figure


class WavesOptions(WvsOptions):
    tau: PositiveFloat = TAU


class WvsWaves(WvsTask[WavesOptions]):
    STUDY = "waves"
    options_type = WavesOptions

    def load_conditions(self) -> list[Condition]:
        names = [
            *(f"wave{wave}" for wave in WAVES),
            "trend",
            "skill_trend",
            "filtered_trend",
            "answered",
        ]
        self.headlines = dict.fromkeys(names, True)
        self._trend = Trend(self.table, self.options.country)
        questions = load_questionnaire(self.options.questionnaire, waves=True)
        return [Condition("", questions, Prompt(self.options.template), load_examples())]

    def score_study(self, replies: Sequence[Reply]) -> Scored:
        return self._trend.score(replies, self.options.tau)

    def figures(self) -> dict[str, Any]:
        figures = self.report | self.report["unfiltered"]
        for wave, values in self.report["unfiltered"]["waves"].items():
            figures |= figure(values, "alignment", f"wave{wave}")
        return dict(figures | figure(self.report["filtered"], "trend", "filtered_trend"))
