"""The class that a benchmark subclasses. It declares tasks and items, and scores one reply."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from pydantic import PrivateAttr

from harness_ext.core.options import Options
from harness_ext.core.outcomes import Missing, Outcome
from harness_ext.core.page import Board as Board
from harness_ext.core.page import Page as Page
from harness_ext.core.reply import EarlyStop, Item, Json, Reply
from harness_ext.core.report import Figures, Metric, Report
from harness_ext.core.statistics import Mean, Statistic
from harness_ext.errors import UserError
from harness_ext.io.digest import digest, hash_files
from harness_ext.io.tables import Row


@dataclass(frozen=True)
class Task:
    """A name for `lm_eval --tasks`."""

    name: str
    groups: tuple[str, ...] = ()
    """The lm-eval groups that it is in, from the inside out. A run of the first is pooled."""
    ignores: tuple[str, ...] = ()
    """Options that are only for the benchmark's other tasks."""
    downloads: bool = False
    """Whether `items` may download, so that it is not tried out before the model loads."""


@dataclass(frozen=True)
class Model:
    """What a benchmark may know of the model, to fit its prompts to."""

    excess_tokens: Callable[[Item], int]
    """Gives by how many tokens an item is too long for it."""
    examples: int
    """How many worked examples the user wants."""
    samples: bool
    """Whether its replies are sampled, so that asking twice tells more than once."""
    gives_likelihoods: bool


@dataclass(frozen=True)
class Fitted:
    items: Sequence[Item]
    signature: Mapping[str, object]
    """The prompts' part of the signature."""
    examples: int = 0


@dataclass(frozen=True, slots=True)
class Scored:
    reply: Reply
    values: Json
    """What `score` gave. Empty if the reply is missing."""


@dataclass(frozen=True)
class Flag:
    """Why a reply fails, for `score --flagged`."""

    verdict: str
    line: str
    """The part of the reply that shows it."""
    detail: Json = field(default_factory=dict)
    """More columns for the file."""


@dataclass(frozen=True)
class Analysis:
    """A benchmark's account of a set of replies."""

    statistics: Mapping[str, Statistic]
    """By name, starting with the metric to rank by."""
    signature: Mapping[str, object]
    """What was asked, and what it was scored against."""
    detail: object = None
    """A dataclass or a mapping, whose keys join the report's."""
    baselines: Mapping[str, Figures] = field(default_factory=dict)
    notes: Sequence[str] = ()
    headlines: Sequence[str] = ()
    """The statistics for lm-eval's table; by default all."""
    by_item: Mapping[str, Json] = field(default_factory=dict)
    """By id, values for the samples log that `score` alone cannot give."""


class Benchmark(Options):
    """A measure of models. Its fields are its options, and its docstring is its help."""

    name: ClassVar[str]
    metrics: ClassVar[Sequence[Metric]]
    """The first is the one to rank by."""
    version: ClassVar[int] = 1
    """Raise it with any change to scoring that can move a figure."""
    tasks: ClassVar[Sequence[Task]] = ()
    """By default one, with the benchmark's name."""
    group_by: ClassVar[tuple[str, ...]] = ()
    """The breakdowns to report, out of the items' `groups` and `language`."""
    also_group_by: ClassVar[tuple[str, ...]] = ()
    """Breakdowns that only some tasks' items have."""
    max_tokens: ClassVar[int] = 256
    temperature: ClassVar[float] = 0
    stop: ClassVar[str] = "\n\n"
    """What a model without a chat template writes once it has gone past its answer."""
    early_stop: ClassVar[EarlyStop | None] = None
    asking_options: ClassVar[tuple[str, ...]] = ()
    """The options that only shape the prompts, and so cannot change when a log is rescored."""
    table_ignores: ClassVar[tuple[str, ...]] = ()
    """Those of them that a table of replies has no use for either, so that `score` lacks them."""
    table_columns: ClassVar[tuple[str, ...]] = ("id", "response")
    """Those that a table of replies must have."""
    skipped_rows: ClassVar[str] = "whose ids are examples or not among the items"
    """Ends the note that counts the rows which `read_table` skips."""
    page: ClassVar[Page] = Page()

    _task: str = PrivateAttr("")

    @abstractmethod
    def items(self) -> Iterable[Item]:
        """Give the requests of `self.task`."""

    @abstractmethod
    def score(self, reply: Reply) -> Json:
        """Give each metric's value for one reply, None where it does not apply.

        It may use only the reply, its item's `data` and the options, so that logs can be rescored.
        """

    @property
    def task(self) -> str:
        """The task that is being run. Empty in rescoring."""
        return self._task

    @classmethod
    def all_tasks(cls) -> Sequence[Task]:
        return cls.tasks or [Task(cls.name)]

    @classmethod
    def has_groups(cls) -> bool:
        """Tell whether any of its tasks are pooled with others."""
        return any(task.groups for task in cls.all_tasks())

    @classmethod
    def for_task(cls, task: Task, options: Json) -> Self:
        kept = {name: value for name, value in options.items() if name not in task.ignores}
        benchmark = cls.parse(task.name, kept)
        benchmark._task = task.name
        return benchmark

    def examples_available(self) -> int:
        """Give the default of `--num_fewshot`. Without any, that flag has no effect."""
        return 0

    def fit(self, items: Sequence[Item], model: Model) -> Fitted:
        """Fit the chosen items to the model. As it is here, refuse any that is too long."""
        for item in items:
            if excess := model.excess_tokens(item):
                raise UserError(
                    f"The prompt of item {item.id} is {excess} tokens too long for the model. "
                    "Shorten it, lower max_gen_toks in --gen_kwargs, or raise max_length."
                )
        return Fitted(items, {"prompt": digest([item.messages or item.prompt for item in items])})

    @classmethod
    def table_layouts(cls, options: Json) -> Sequence[Sequence[str]]:
        """Give the sets of columns by which a table's header is known, under `score`'s flags."""
        return [cls.table_columns]

    def read_table(self, rows: Sequence[Row]) -> Sequence[Reply | None]:
        """Make a reply of each row of a user's table, or None to skip it."""
        by_id, options = defaultdict(list), self.model_dump()
        for task in self.all_tasks():
            for item in self.for_task(task, options).items():
                by_id[item.id].append((task.name, item))
        return [
            Reply(self._item_of(row, by_id[row.text("id")]), reply_text(row, "response"))
            for row in rows
        ]

    def _item_of(self, row: Row, candidates: Sequence[tuple[str, Item]]) -> Item:
        columns = ["task", *dict.fromkeys(["language", *self.group_by])]
        found = [
            replace(item, sample=round(row.number("sample")) if row.has("sample") else 0)
            for task, item in candidates
            if all(
                not row.has(c) or (task if c == "task" else item.group(c)) in (row.text(c), None)
                for c in columns
            )
        ]
        if not found:
            raise row.error(f"{self.name} has no such item as {row.text('id')}. Mend the row.")
        if any(item != found[0] for item in found):
            raise row.error(
                f"several items have this id. Add a column out of {', '.join(columns)}."
            )
        if found[0].continuations:
            raise row.error("this item is scored on likelihoods. Give the run's samples log.")
        return found[0]

    def select(self, replies: Sequence[Reply]) -> list[Reply]:
        """Choose the saved replies that the options leave to be rescored."""
        return list(replies)

    def identify(self, reply: Reply) -> tuple[object, ...] | None:
        """Tell apart the replies of one run, starting with the id. None if any may repeat."""
        item = reply.item
        return item.id, item.sample, *map(item.group, self.group_by)

    def unit(self, item: Item) -> str:
        """Name the prompt behind an item. Intervals resample these, so translations share one."""
        return item.id

    def analyse(self, scored: Sequence[Scored]) -> Analysis:
        """Pool the scores, missing replies among them. As it is here, a mean of each metric."""
        items = sorted(digest(each.reply.item.as_record()) for each in scored)
        signature = {"items": f"{len(items)}-{digest(items)}"}
        if options := self.model_dump(exclude=set(self.asking_options)):
            signature["options"] = digest(hash_files(options))
        return Analysis(self.means(scored), signature)

    def means(self, scored: Sequence[Scored]) -> dict[str, Mean]:
        units = [self.unit(each.reply.item) for each in scored]
        return {
            m.name: m.mean([each.values.get(m.name) for each in scored], units)
            for m in self.metrics
        }

    def flag(self, scored: Scored) -> Flag | None:
        """Say why a reply fails, or give None. With this, `score` shows some and has --flagged."""
        return None

    def summarise(self, report: Report) -> str:
        """Lay out the figures for the terminal."""
        return report.as_table()

    def pair(
        self, before: Sequence[Scored], after: Sequence[Scored]
    ) -> Mapping[str, tuple[Statistic, Statistic]]:
        """Give each statistic of two runs, on the replies that both have. They are in one order."""
        lost = [a.reply.missing or b.reply.missing for a, b in zip(before, after, strict=True)]
        first, second = (
            self.analyse(
                [_as_missing(s, why) if why else s for s, why in zip(side, lost, strict=True)]
            ).statistics
            for side in (before, after)
        )
        return {name: (first[name], second[name]) for name in first}


def _as_missing(scored: Scored, reason: Missing) -> Scored:
    return Scored(replace(scored.reply, outcome=Outcome(reason)), {})


def reply_text(row: Row, column: str) -> str:
    """Read a table's reply. An empty one is a real one, but a row without the column is not."""
    text = row.cells.get(column, False)
    if not isinstance(text, str | None):
        raise row.error(f"`{column}` is missing or not text. Give the model's reply as a string.")
    return text or ""
