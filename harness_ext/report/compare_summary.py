"""A comparison as text for the terminal."""

from collections.abc import Mapping
from typing import Any

from harness_ext.io.formatting import interval, number, paragraphs, table
from harness_ext.report.compare import POOLED

_LANGUAGE = ("corrected", "broken", "unchanged")
_CONTENT = ("positive", "negative", "neutral")
_EXCERPT = 100


def summarise(comparison: Mapping[str, Any]) -> str:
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
    samples = [
        [
            task,
            *(number(result["language"][kind], ".1%") for kind in _LANGUAGE),
            *(number((result["content"] or {}).get(kind), ".1%") for kind in _CONTENT),
        ]
        for task, result in tasks.items()
        if "language" in result
    ]
    content = (tasks.get(POOLED) or tasks[samples[0][0]])["content"] if samples else None
    return paragraphs(
        f"Before: {comparison['before']}\nAfter:  {comparison['after']}",
        table(figures, ["task", "metric", "before", "after", "change", "95% interval, paired"]),
        table(
            samples,
            ["task", "language: corrected", *_LANGUAGE[1:], "content: positive", *_CONTENT[1:]],
        ),
        *map(_regression, content["worst"] if content else []),
        *comparison["notes"],
    )


def _regression(sample: Mapping[str, Any]) -> str:
    # repr keeps a model's control characters from acting on the terminal.
    texts = [f"  {k:<9} {(sample[k] or '')[:_EXCERPT]!r}" for k in ("reference", "before", "after")]
    title = f"{sample['sample']}: content {sample['change']:+.2f}, language {sample['language']}"
    return "\n".join([title, *texts])
