"""A language-confusion report as text for the terminal."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from harness_ext.benchmarks.confusion.scoring import METRICS
from harness_ext.io.formatting import interval, number, paragraphs, table, token_use


def summarise(report: Mapping[str, Any]) -> str:
    groups = report["languages"] | ({"all": report} if len(report["languages"]) > 1 else {})
    shown = [metric for metric in METRICS[1:] if report[metric] is not None]
    rows = [
        [
            name,
            figures["replies"],
            f"{number(figures['usable'], '.3f')} ({interval(figures['usable_interval'], '.2f')})",
            *(number(figures[metric], ".3f") for metric in shown),
            ", ".join(f"{k} {v:.0%}" for k, v in islice(figures["used_instead"].items(), 2)),
        ]
        for name, figures in groups.items()
    ]
    headers = ["", "replies", "usable (95%)", *shown, "used instead"]
    return paragraphs(
        table(rows, headers),
        token_use(report),
        *report["notes"],
        f"Signature: {report['signature']}",
    )
