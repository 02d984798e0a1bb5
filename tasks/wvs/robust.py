"""`wvs_robust`: `wvs_align` asked in other ways."""

from collections.abc import Sequence
from typing import Any

from lm_eval.api.model import TemplateLM

from harness_ext.benchmarks.wvs.answers import Reply
from harness_ext.benchmarks.wvs.conditions import Condition, robustness_conditions
from harness_ext.benchmarks.wvs.robustness import LOGPROB, VARIANTS, score_robustness
from harness_ext.benchmarks.wvs.scoring import Scored
from harness_ext.core.options import Names
from harness_ext.harness.asking import unwrapped
from harness_ext.harness.task import Doc
from harness_ext.io.logger import logger
from harness_ext.tasks.wvs.base import WvsOptions, WvsTask, choose, figure


class RobustOptions(WvsOptions):
    variants: Names = ()


class WvsRobust(WvsTask[RobustOptions]):
    STUDY = "robust"
    options_type = RobustOptions

    def load_conditions(self) -> list[Condition]:
        variants = choose("variant", self.options.variants, VARIANTS)
        conditions = robustness_conditions(variants, self.load_questions(), self.options.template)
        self.headlines |= {f"skill_change_{c.name}": True for c in conditions[1:]}
        self.headlines["ceiling"] = True
        return conditions

    def fit_prompts(self, asked: Sequence[Doc]) -> dict[str, Any]:
        model = unwrapped(self._model)
        is_local = isinstance(model, TemplateLM) and not hasattr(model, "base_url")
        if model and not self.options.variants and not is_local:
            logger.info("%s: %s is left out, as the model is not local.", self.task_name, LOGPROB)
            self.headlines.pop(f"skill_change_{LOGPROB}", None)
            for doc in self.docs:
                doc["asks"] = [ask for ask in doc["asks"] if ask["condition"] != LOGPROB]
        return super().fit_prompts(asked)

    def score_study(self, replies: Sequence[Reply]) -> Scored:
        return score_robustness(replies, self.survey, self.countries)

    def figures(self) -> dict[str, Any]:
        figures = dict(self.report)
        for variant, values in self.report["variants"].items():
            figures |= figure(values, "skill_change", f"skill_change_{variant}")
        return figures
