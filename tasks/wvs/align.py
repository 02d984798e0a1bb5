"""`wvs_align`: how closely a model's stated distributions match each country's answers."""

from collections.abc import Sequence

from harness_ext.benchmarks.wvs.answers import Reply
from harness_ext.benchmarks.wvs.conditions import Condition
from harness_ext.benchmarks.wvs.prompts import Prompt, load_examples
from harness_ext.benchmarks.wvs.report import score_alignment
from harness_ext.benchmarks.wvs.scoring import Scored
from harness_ext.tasks.wvs.base import WvsOptions, WvsTask


class WvsAlign(WvsTask[WvsOptions]):
    STUDY = "align"
    options_type = WvsOptions

    def load_conditions(self) -> list[Condition]:
        return [
            Condition("", self.load_questions(), Prompt(self.options.template), load_examples())
        ]

    def score_study(self, replies: Sequence[Reply]) -> Scored:
        return score_alignment(replies, self.survey, self.countries)
