"""A comparison as text for the terminal."""

from harness_ext.core.reply import Json
from harness_ext.io.formatting import interval, number, paragraphs, table
from harness_ext.report.changes import MOVES, SIGNS

_TEXTS = ("reference", "before", "after")
_EXCERPT = 100


def summarise(comparison: Json) -> str:
    tasks = comparison["tasks"]
    figures = [
        [
            task if index == 0 else "",
            metric,
            number(values["before"]),
            number(values["after"]),
            number(values["change"], "+.4f"),
            interval(values["change_interval"], "+.4f"),
        ]
        for task, result in tasks.items()
        for index, (metric, values) in enumerate(result["metrics"].items())
        if index == 0 or values["before"] is not None or values["after"] is not None
    ]
    aspects = dict.fromkeys(
        key for result in tasks.values() for key in result if key not in ("samples", "metrics")
    )
    contents = [result["content"] for result in tasks.values() if result.get("content")]
    return paragraphs(
        f"Before: {comparison['before']}\nAfter:  {comparison['after']}",
        table(figures, ["task", "metric", "before", "after", "change", "95% interval, paired"]),
        *(_by_reply(tasks, aspect) for aspect in aspects),
        *map(_regression, contents[-1]["worst"] if contents else []),  # A pool of tasks is last.
        *comparison["notes"],
    )


def _by_reply(tasks: Json, aspect: str) -> str:
    kinds = SIGNS if aspect == "content" else MOVES
    rows = [
        [task, *(number(own[aspect][k], ".1%") for k in kinds)]
        for task, own in tasks.items()
        if own.get(aspect)
    ]
    return table(rows, ["task", f"{aspect}: {kinds[0]}", *kinds[1:]])


def _regression(sample: Json) -> str:
    # repr keeps a model's control characters from acting on the terminal.
    texts = [f"  {key:<9} {sample[key][:_EXCERPT]!r}" for key in _TEXTS]
    tracked = "".join(
        f", {k} {v}" for k, v in sample.items() if k not in ("sample", "change", *_TEXTS)
    )
    return "\n".join([f"{sample['sample']}: content {sample['change']:+.2f}{tracked}", *texts])
