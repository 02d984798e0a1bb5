"""A check that a benchmark keeps its side of the contract."""

import json
from collections.abc import Callable
from dataclasses import replace
from math import isfinite
from numbers import Real

from harness_ext.core.benchmark import Benchmark
from harness_ext.core.outcomes import Missing, Outcome
from harness_ext.core.registry import check_declaration
from harness_ext.core.reply import RESERVED_KEYS, Item, Json, Reply
from harness_ext.core.report import Report
from harness_ext.core.scoring import build_report, score_replies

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
    check_declaration(kind)
    declared = next(own for own in kind.all_tasks() if task in (None, own.name))
    benchmark = kind.for_task(declared, options)
    items = list(benchmark.items())
    _require(bool(items), "It has no items.")
    _require(
        items == list(kind.for_task(declared, options).items()), "Its items differ between calls."
    )
    taken = RESERVED_KEYS.intersection(key for item in items for key in item.data)
    _require(not taken, f"Its items' data has keys that the samples log needs: {sorted(taken)}.")

    def reply(item: Item, text: str) -> Reply:
        return Reply(
            item, "" if item.continuations else text, logprobs=(-1.0,) * len(item.continuations)
        )

    replies = [reply(item, answer(item) if answer else "") for item in items]
    keys = [key for each in replies if (key := benchmark.identify(each))]
    _require(
        len(set(keys)) == len(keys),
        "Two items have one id. Give each its own, or its own `sample`.",
    )
    scored = score_replies(benchmark, replies)
    odd = score_replies(
        benchmark, [reply(item, text) for item in items[:_ITEMS_TRIED] for text in _ODD_REPLIES]
    )
    for metric in kind.metrics:
        for value in (each.values.get(metric.name) for each in [*scored, *odd]):
            low, high = metric.bounds
            fits = value is None or (
                isinstance(value, Real)
                and isfinite(value)
                and low - 1e-9 <= float(value) <= high + 1e-9
            )
            _require(
                fits, f"{metric.name} is {value!r}. Give None or a number from {low} to {high}."
            )
    report = build_report(benchmark, scored).as_json()
    _require(
        report == build_report(benchmark, scored[::-1]).as_json(),
        "Its report depends on the replies' order.",
    )
    rescorer = kind.parse(kind.name, json.loads(benchmark.model_dump_json(exclude_defaults=True)))
    logged = [
        replace(each, item=Item.read(json.loads(json.dumps(each.item.as_record()))))
        for each in replies
    ]
    rescored = build_report(rescorer, score_replies(rescorer, logged)).as_json()
    _require(
        report == rescored, "A rescored log gives another report. Score by the item's `data` alone."
    )
    lost = replace(replies[0], outcome=Outcome(Missing.SERVER_ERROR))
    with_a_gap = build_report(benchmark, [*score_replies(benchmark, [lost]), *scored[1:]])
    for saved in (report, with_a_gap.as_json()):
        kind.page.row(Report.read(json.loads(json.dumps(saved, allow_nan=False))))
    return report


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise AssertionError(problem)
