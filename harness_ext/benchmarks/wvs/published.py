"""The figures of published models, as context for a result."""

from dataclasses import dataclass, field

from harness_ext.benchmarks.wvs.items import DATA
from harness_ext.io.tables import read_table

_FIGURES = ("alignment", "skill", "signal")


@dataclass(frozen=True)
class Published:
    """A model's figures under the prompt and wording of Liu, Kaneko and Chu."""

    alignment: float | None
    skill: float | None
    signal: float | None
    prompt: str = field(default="paper", kw_only=True)


def published_figures(split: str | None) -> dict[str, Published]:
    """Give each model's figures over the ranked countries, on all questions or on one half."""
    return {
        row.text("model"): Published(*(row.number(n) if row.has(n) else None for n in _FIGURES))
        for row in read_table(DATA / "published.csv", ["model"])
        if row.text("split") == (split or "all")
    }
