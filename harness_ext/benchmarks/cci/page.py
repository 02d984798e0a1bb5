"""CCI's part of a leaderboard."""

from pathlib import Path

from harness_ext.core.benchmark import Board, Page
from harness_ext.core.reply import Json
from harness_ext.core.report import Report

_COLUMNS = "auc specific_median general_median gap scope_gap length_auc answered missing"


class CciPage(Page):
    script = Path(__file__).parent / "web/views.js"

    def board(self, report: Report) -> Board:
        rater = str(report.signature.get("rater"))
        return Board(rater, f"cci_{rater}", _COLUMNS.split(), 30 + (rater == "direct"))

    def row(self, report: Report) -> Json:
        from sklearn.metrics import roc_curve  # It takes a second to import.

        scored = [d for d in report.figures.saved["statements"].values() if d["score"] is not None]
        labels, scores = [bool(d["label"]) for d in scored], [d["score"] for d in scored]
        specific, general = (
            [round(d["score"], 3) for d in scored if d["label"] == side] for side in (True, False)
        )
        rates = roc_curve(labels, scores)[:2] if report.figures["auc"].value is not None else ()
        return {
            "scores": {"specific": specific, "general": general},
            "roc": list(zip(*(rate.round(6).tolist() for rate in rates), strict=True)),
        }
