"""CCI as a benchmark: how well a model's ratings tell specific statements from general ones."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from pydantic import Field

from harness_ext.benchmarks.cci.cultures import Cultures
from harness_ext.benchmarks.cci.index import Rating, read_sample
from harness_ext.benchmarks.cci.page import CciPage
from harness_ext.benchmarks.cci.raters import MAX_REPEATS, RATERS, REPEATS, Rater
from harness_ext.benchmarks.cci.separation import auc_contributions, separation
from harness_ext.benchmarks.cci.statements import Statement, load_statements
from harness_ext.core.benchmark import Analysis, Benchmark, Fitted, Model, Scored, Task
from harness_ext.core.options import Names
from harness_ext.core.reply import Item, Json, Reply
from harness_ext.core.report import Metric
from harness_ext.core.statistics import MIN_ANSWERED, Floats, Resampled, Statistic, known, share
from harness_ext.errors import UserError
from harness_ext.hookspecs import hookimpl
from harness_ext.io.digest import digest
from harness_ext.text.advice import advice, list_reasons
from harness_ext.text.pairs import AFTER_PAIRS


@dataclass(frozen=True)
class StatementDetail:
    label: bool
    shared: bool | None
    score: float | None
    spread: float | None
    samples: int
    asked: int
    missing: int


class Cci(Benchmark):
    """Whether a model knows what is specific to a culture, by the Conceptual Cultural Index."""

    name = "cci"
    version = 2
    metrics = (
        Metric(
            "auc",
            "how well the scores separate specific from general statements: 0.5 by chance, "
            "1 at best",
        ),
        Metric("length_auc", "the AUC of the statements' lengths alone", higher_is_better=False),
        Metric("specific_median", "the median score of specific statements"),
        Metric("general_median", "the median score of general statements", higher_is_better=False),
        Metric("gap", "the median of specific statements less that of general ones"),
        Metric("unshared_median", "the median of specific statements that no neighbour shares"),
        Metric("shared_median", "the median of specific statements that a neighbour shares"),
        Metric(
            "scope_gap", "how much higher specific statements score if no neighbour shares them"
        ),
        Metric("answered", "the share of samples that give a rating", floor=MIN_ANSWERED),
    )
    tasks = tuple(Task(f"cci_{rater}") for rater in RATERS)
    max_tokens = 384
    temperature = 0.2
    stop = "\n\nStatement:"
    early_stop = AFTER_PAIRS
    asking_options = table_ignores = ("target", "cultures", "repeats", "data", "template")
    table_columns = ("doc",)
    page = CciPage()

    target: str = "Japan"
    """The culture that the statements are labelled for."""
    cultures: Names = ()
    """A list, g20 (default), plus_neighbor or minus_neighbor."""
    repeats: int = Field(REPEATS, ge=1, le=MAX_REPEATS)
    """Samples of each statement."""
    data: Path | None = None
    """Labelled statements of your own."""
    template: Path | None = None
    """Another prompt."""

    def items(self) -> list[Item]:
        rater, cultures = self._rater, self._rater.cultures
        common = {"rater": rater.name, "target": cultures.targets[0], "cultures": cultures.names}
        firsts = (
            Item(
                s.id, rater.prompt(s.text), {"statement": asdict(s), **common}, schema=rater.schema
            )
            for s in self._statements
        )
        return [replace(item, sample=sample) for item in firsts for sample in range(self.repeats)]

    def fit(self, items: Sequence[Item], model: Model) -> Fitted:
        super().fit([item for item in items if not item.sample], model)
        repeats = self.repeats if model.samples else 1  # Greedy samples would be copies of one.
        kept = [item for item in items if item.sample < repeats]
        return Fitted(kept, {"prompt": self._rater.digest, "repeats": repeats})

    def score(self, reply: Reply) -> Json:
        found = read_sample(_rater_of(reply.item), reply.item.data["statement"]["text"], reply)
        if isinstance(found, np.ndarray):
            return {"answered": True, "ratings": list(map(known, found))}
        return {"answered": False, "reason": found.value}

    def analyse(self, scored: Sequence[Scored]) -> Analysis:
        rater, by_statement = _rater_of(scored[0].reply.item), defaultdict(list)
        for each in sorted(scored, key=lambda each: (each.reply.item.id, each.reply.item.sample)):
            by_statement[Statement(**each.reply.item.data["statement"])].append(each)
        details = {
            statement.id: _detail(rater, statement, own) for statement, own in by_statement.items()
        }
        answers = [np.array(s.values["ratings"], float) for s in scored if s.values.get("answered")]
        reasons = Counter(s.values["reason"] for s in scored if "reason" in s.values)
        labels, figures = [s.label for s in by_statement], _headlines(list(details.values()))
        figures["length_auc"] = separation([len(s.text) for s in by_statement], labels)["auc"]
        contributions = auc_contributions([detail.score for detail in details.values()], labels)
        statistics: dict[str, Statistic] = {
            name: Resampled(draws) for name, draws in figures.items()
        }
        statistics |= {
            "auc": Resampled(figures["auc"], contributions),
            "answered": self.means(scored)["answered"],
        }
        with_score = share(d.score is not None for d in details.values() if d.missing < d.asked)
        flat = share(
            np.nanmin(answer) == np.nanmax(answer) for answer in answers if len(answer) > 1
        )
        (target,), cultures = rater.cultures.targets, rater.cultures.names
        has_scope = self.task and any(statement.shared for statement in self._statements)
        return Analysis(
            statistics,
            {
                "rater": rater.name,
                "target": target,
                "cultures": f"{len(cultures)}-{digest(cultures)}",
                "statements": f"{len(details)}-{digest(list(map(asdict, by_statement)))}",
            },
            {
                "target": target,
                "cultures": cultures,
                "scored": with_score,
                "flat": flat,
                "incomplete": share(np.isnan(answer).any() for answer in answers),
                "asked": len(scored),
                "unanswered": dict(reasons.most_common()),
                "statements": details,
            },
            notes=_notes(statistics, reasons, with_score, flat),
            headlines=[
                "auc",
                "specific_median",
                "gap",
                "answered",
                "general_median",
                "length_auc",
                *["scope_gap"] * bool(has_scope),
            ],
        )

    @cached_property
    def _rater(self) -> Rater:
        cultures = Cultures.resolve([self.target], self.cultures)
        if len(cultures.targets) > 1:
            raise UserError(f"{self.task} has one target, as its labels do. Name it.")
        return RATERS[self.task.removeprefix("cci_")](cultures, self.template)

    @cached_property
    def _statements(self) -> list[Statement]:
        return load_statements(self._rater.cultures.targets[0], self.data)


def _rater_of(item: Item) -> Rater:
    return _reader(item.data["rater"], tuple(item.data["cultures"]), item.data["target"])


@cache
def _reader(rater: str, cultures: tuple[str, ...], target: str) -> Rater:
    return RATERS[rater](Cultures(cultures, (target,)))


def _detail(rater: Rater, statement: Statement, scored: Sequence[Scored]) -> StatementDetail:
    samples = [each.values["ratings"] for each in scored if each.values.get("answered")]
    rating = Rating(rater, np.array(samples, float).reshape(-1, len(rater.keys)), ())
    missing = sum(bool(each.reply.missing) for each in scored)
    return StatementDetail(
        statement.label,
        statement.shared,
        rating.score(),
        rating.spread(),
        len(samples),
        len(scored),
        missing,
    )


def _headlines(details: Sequence[StatementDetail]) -> dict[str, Floats]:
    """Compute each figure of separation, for each row of the bootstrap."""
    scores = [detail.score for detail in details]
    # The statements that a model skips may be the hard ones.
    arrived = [detail.score for detail in details if detail.missing < detail.asked]
    if arrived.count(None) > (1 - MIN_ANSWERED) * len(arrived) + 1e-9:
        scores = [None] * len(scores)
    marked = [n for n, detail in enumerate(details) if detail.label and detail.shared is not None]
    scope = separation([scores[n] for n in marked], [not details[n].shared for n in marked])
    return separation(scores, [detail.label for detail in details]) | {
        "unshared_median": scope["specific_median"],
        "shared_median": scope["general_median"],
        "scope_gap": scope["gap"],
    }


def _notes(
    statistics: Mapping[str, Statistic],
    reasons: Mapping[str, int],
    with_score: float | None,
    flat: float | None,
) -> list[str]:
    answered, by_length = (statistics[name].estimate.value for name in ("answered", "length_auc"))
    if answered is None or with_score is None:
        return []
    notes = []
    if answered < MIN_ANSWERED:
        notes.append(
            f"{answered:.1%} of the samples were answered ({list_reasons(reasons)}). "
            f"{advice(reasons)}"
        )
    if with_score < MIN_ANSWERED:
        notes.append(
            f"No AUC is reported: {with_score:.1%} of the statements have a score and "
            f"{MIN_ANSWERED:.0%} are needed."
        )
    if flat and flat > 0.75:
        notes.append(f"{flat:.0%} of the answers give every culture the same number.")
    if by_length is None:
        notes.append("No AUC is reported, as the statements have only one label. Raise --limit.")
    elif abs(by_length - 0.5) > 0.1:
        notes.append(
            f"Length alone gives an AUC of {by_length:.2f}, so it may be what a "
            "model's AUC measures."
        )
    return notes


@hookimpl
def harness_ext_benchmarks() -> list[type[Benchmark]]:
    return [Cci]
