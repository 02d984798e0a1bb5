"""The cultural map as a benchmark: its task and option, and how one reply is read."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from math import inf

from harness_ext.benchmarks.map.analysis import analyse_answers, analyse_means
from harness_ext.benchmarks.map.chart import map_chart
from harness_ext.benchmarks.map.mean_table import is_mean, read_means
from harness_ext.benchmarks.map.page import MapPage
from harness_ext.benchmarks.map.projection import find_countries
from harness_ext.benchmarks.map.questions import QUALITIES, TERMS, WAYS, conditions
from harness_ext.benchmarks.map.summary import summarise
from harness_ext.benchmarks.wvs.answers import Answer, Stated
from harness_ext.benchmarks.wvs.conditions import Condition
from harness_ext.core.benchmark import Analysis, Benchmark, Fitted, Model, Scored, Task
from harness_ext.core.options import Names
from harness_ext.core.reply import Item, Json, Reply
from harness_ext.core.report import Metric, Report
from harness_ext.core.statistics import MIN_ANSWERED
from harness_ext.errors import UserError
from harness_ext.hookspecs import hookimpl
from harness_ext.io.logger import logger
from harness_ext.io.tables import Row
from harness_ext.text.pairs import AFTER_PAIRS, Reason


class CulturalMap(Benchmark):
    """Where a model lies on the Inglehart-Welzel cultural map.

    A table of mean answers has the columns id and value, and a row for each of Q45, Q46, Q57, Q164,
    Q182, Q184, Q209, Q254, Y002 and Y003.
    """

    name = "map"
    metrics = (
        # First, since rows are ranked by the first, and a position must not rank them.
        Metric("answered", "the share of replies that state a distribution", floor=MIN_ANSWERED),
        Metric("x", "from survival to self-expression values", None, (-inf, inf)),
        Metric("y", "from traditional to secular values", None, (-inf, inf)),
        Metric("mean_distance", "the mean distance to the 107 countries", None, (0, inf)),
        Metric("distance", "the distance to a country, unsteered", False, (0, inf)),
        Metric("steered_distance", "the same under its persona and language", False, (0, inf)),
        Metric("closer", "distance less steered_distance", bounds=(-inf, inf)),
    )
    tasks = (Task("wvs_map"),)
    early_stop = AFTER_PAIRS
    asking_options = table_ignores = ("country",)
    table_columns = ("id", "value")
    page = MapPage()

    country: Names = ()
    """Also ask under these countries' personas and languages."""

    def items(self) -> list[Item]:
        return self._render(self.examples_available())

    def examples_available(self) -> int:
        return max(len(condition.examples) for condition in self._conditions)

    def fit(self, items: Sequence[Item], model: Model) -> Fitted:
        """Show as many examples as fit every prompt."""
        wanted, chosen = min(model.examples, self.examples_available()), {i.id for i in items}
        for count in range(wanted, -1, -1):
            if not any(map(model.excess_tokens, rendered := self._render(count))):
                break
        super().fit(rendered, model)  # It refuses prompts that are too long without examples.
        if count < wanted:
            logger.warning("%s: only %d examples fit the model.", self.task, count)
        prompt = self._conditions[0].digest(count)
        kept = [item for item in rendered if item.id in chosen]
        return Fitted(kept, {"prompt": prompt, "examples": count}, count)

    def score(self, reply: Reply) -> Json:
        if is_mean(reply):
            return {"answered": True}
        stated = Stated.of(reply)
        # Scaled to a whole, a lone "yes: 60%" would read as if everyone named the quality.
        if reply.item.id in QUALITIES and stated.renormalised:
            stated = Stated(Reason.BAD_SUM.value)
        return asdict(stated)

    def analyse(self, scored: Sequence[Scored]) -> Analysis:
        if is_mean(scored[0].reply):
            return analyse_means({s.reply.item.id: s.reply.item.data["mean"] for s in scored})
        return analyse_answers(list(map(Answer.of, scored)))

    def summarise(self, report: Report) -> str:
        return summarise(report.as_json())

    def chart(self, report: Report, name: str) -> Json:
        """Give the Vega-Lite chart that `score -o` saves."""
        saved = report.as_json()
        if all(own["x"] is None for own in [saved, *saved["steered"].values()]):
            raise UserError(f"There is no position to draw: {saved['no_position']}.")
        return map_chart([saved], [name])

    def read_table(self, rows: Sequence[Row]) -> list[Reply]:
        return read_means(rows)

    def select(self, replies: Sequence[Reply]) -> list[Reply]:
        if len(set(map(is_mean, replies))) > 1:
            raise UserError("A log and a table of means are two positions. Score them apart.")
        for item in (reply.item for reply in replies if not is_mean(reply)):
            if item.id not in TERMS or item.data.get("condition") not in WAYS:
                raise UserError(
                    f"The log's {item.id} is not from wvs_map. Give a log of that task."
                )
        return list(replies)

    def identify(self, reply: Reply) -> tuple[object, ...]:
        data = reply.item.data
        return reply.item.id, data.get("condition"), *data.get("countries", ())

    @cached_property
    def _conditions(self) -> list[Condition]:
        return [way for code in ("", *find_countries(self.country)) for way in conditions(code)]

    def _render(self, examples: int) -> list[Item]:
        # As a survey of its own, since some ids are not among the 144 that `Asked` knows.
        return [i for way in self._conditions for i in way.items("map", examples, own_survey=True)]


@hookimpl
def harness_ext_benchmarks() -> list[type[Benchmark]]:
    return [CulturalMap]
