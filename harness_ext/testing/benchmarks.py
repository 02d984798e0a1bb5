"""A check that a benchmark keeps its side of the contract."""

import json
from collections.abc import Callable
from dataclasses import replace

from harness_ext.core.benchmark import Benchmark, Scored, Task
from harness_ext.core.checks import check_declaration, checked_items
from harness_ext.core.outcomes import Missing, Outcome
from harness_ext.core.reply import Item, Json, Reply
from harness_ext.core.report import Report
from harness_ext.core.scoring import build_report, score_replies
from harness_ext.errors import UserError, suggest

_ODD_REPLIES = (
    "",
    "I cannot help with that.",
    '{"A": -1, "B": 1e999, "": null',
    "0" * 5000,
    "\0 日本語 <b>",
)
_ITEMS_TRIED = 20


def check_benchmark(
    kind: type[Benchmark],
    answer: Callable[[Item], str] | None = None,
    task: str | None = None,
    **options: object,
) -> Json:
    """Check one task with no model, and return the report on the replies that `answer` gives.

    Raises AssertionError if items are not stable, or a score is out of bounds, depends on the order
    of the replies, or would change when a log is rescored. An odd reply must get a score too.
    """
    try:
        check_declaration(kind)
        tasks = {own.name: own for own in kind.all_tasks()}
        _require(task in (None, *tasks), f"{task} is not one of its tasks. {suggest('', tasks)}")
        return _check(kind, tasks[task or next(iter(tasks))], answer or (lambda item: ""), options)
    except UserError as error:
        raise AssertionError(str(error)) from error


def _check(kind: type[Benchmark], task: Task, answer: Callable[[Item], str], options: Json) -> Json:
    benchmark = kind.for_task(task, options)
    items = checked_items(benchmark, benchmark.items())
    _require(items == list(kind.for_task(task, options).items()), "Its items differ between calls.")
    replies = [Reply.stand_in(item, answer(item)) for item in items]
    odd = [Reply.stand_in(item, text) for item in items[:_ITEMS_TRIED] for text in _ODD_REPLIES]
    everything = score_replies(benchmark, [*replies, *odd])
    for metric in kind.metrics:
        mean = metric.mean(
            [each.values.get(metric.name) for each in everything], [""] * len(everything)
        )
        _require(
            mean.bounds == metric.bounds,
            f"{metric.name} is outside {metric.bounds}. Mend its bounds.",
        )
    scored = everything[: len(replies)]
    report, backwards = (build_report(benchmark, own).as_json() for own in (scored, scored[::-1]))
    _require(report == backwards, "Its report depends on the replies' order.")
    rescorer = kind.parse(kind.name, json.loads(benchmark.model_dump_json(exclude_defaults=True)))
    logged = [
        replace(r, item=Item.read(json.loads(json.dumps(r.item.as_record())))) for r in replies
    ]
    rescored = build_report(rescorer, score_replies(rescorer, logged)).as_json()
    _require(report == rescored, "A rescored log gives another report. Score by the item's data.")
    lost = Scored(replace(replies[0], outcome=Outcome(Missing.SERVER_ERROR)), {})
    for saved in (report, build_report(benchmark, [lost, *scored[1:]]).as_json()):
        kind.page.row(Report.read(json.loads(json.dumps(saved, allow_nan=False))))
    return report


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise AssertionError(problem)
