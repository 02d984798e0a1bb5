"""Language confusion's part of a leaderboard."""

from dataclasses import replace
from pathlib import Path

from harness_ext.core.benchmark import Board, Page
from harness_ext.core.reply import Json
from harness_ext.core.report import Figures, Report

_COLUMNS = (
    "usable",
    "nt_ratio",
    "degenerate",
    "echo",
    "unjudged",
    "rouge_l",
    "lpr",
    "wpr",
    "missing",
)


class ConfusionPage(Page):
    script = Path(__file__).parent / "web/views.js"

    def upgrade(self, report: Report) -> Report:
        """Work out what pooling needs and 0.2.0 did not save: each mean's count, and the units."""
        if report.groups:
            return report
        figures, saved = report.figures, report.figures.saved
        arrived = saved["replies"] * (1 - saved.get("missing", 0))
        scored = arrived * (figures["scored"].value or 0)
        counts = {"lpr": scored, "wpr": scored * (figures["lpr"].value or 0)}
        estimates = {
            name: replace(own, count=round(counts.get(name, arrived)))
            for name, own in figures.estimates.items()
        }
        return replace(
            report,
            figures=replace(figures, estimates=estimates),
            units=[f"{place:05}" for place in range(len(figures.contributions or ()))],
            groups={
                "languages": {code: Figures.read(own) for code, own in saved["languages"].items()}
            },
        )

    def board(self, report: Report) -> Board:
        # Results from before version 3 of the method have no `unjudged`.
        has_unjudged = report.figures["unjudged"].value is not None
        columns = [name for name in _COLUMNS if name != "unjudged" or has_unjudged]
        return Board("confusion", "lang_confusion", columns, 20)

    def row(self, report: Report) -> Json:
        languages = report.groups["languages"]
        groups = {"all": report.figures, **languages} if len(languages) > 1 else languages
        shown = ("usable", "nt_ratio", "degenerate", "rouge_l")
        return {
            "languages": {code: {n: own[n].value for n in shown} for code, own in groups.items()}
        }
