"""CCI's part of a leaderboard."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from harness_ext.core.page import Board, Case, Page, Term
from harness_ext.core.reply import Json
from harness_ext.core.report import Report

_COLUMNS = "auc specific_median general_median gap scope_gap length_auc answered missing"


class CciPage(Page):
    script = Path(__file__).parent / "web/views.js"
    terms: ClassVar = {
        "auc": Term("AUC"),
        "specific_median": Term("Specific statements"),
        "general_median": Term("General statements"),
        "scope_gap": Term("Gap from neighbours"),
        "length_auc": Term("AUC of length"),
        "answered": Term("Answered", is_share=True),
        "score": Term("Score", "how specific to the culture the model makes the statement"),
    }
    signature_words: ClassVar = {"target": "culture", "repeats": "samples of each statement"}

    def title(self, task: str, report: Report) -> str:
        is_direct = report.signature.get("rater") == "direct"
        own = "Cultural specificity, " + ("rated directly" if is_direct else "by the CCI")
        return own if task.startswith("cci_") else super().title(task, report)

    def about(self, task: str, report: Report) -> str:
        target = report.signature.get("target")
        method = (
            "The model rates directly how specific each statement is."
            if report.signature.get("rater") == "direct"
            else "The model rates how common each statement is in several cultures. Its Conceptual "
            f"Cultural Index (CCI) is the rating for {target} less the mean of the others."
        )
        return f"Can a model tell what is specific to {target} from what is general? {method}"

    def caveat(self, report: Report) -> str:
        ends = report.figures["auc"].interval
        return "no signal" if ends and ends[0] <= 0.5 <= ends[1] else ""

    def scored_on(self, report: Report) -> Mapping[str, str]:
        return {k: v for k, v in super().scored_on(report).items() if k != "repeats"}

    def cases(self, report: Report, found: Sequence[Case]) -> Sequence[Case]:
        """Start with the statements that have no score, and then those that lower the AUC most."""
        logged, cases = {case.id: case for case in found}, []
        statements, target = report.figures.saved["statements"], report.signature.get("target")
        for id, own in statements.items():
            case, score = logged.get(id, Case(id)), own["score"]
            cases.append(
                replace(
                    case,
                    title=case.records[0]["statement"]["text"] if case.records else "",
                    values={} if score is None else {"score": score},
                    groups={"statement": f"specific to {target}" if own["label"] else "general"},
                    verdict=case.verdict or ("No rating" if score is None else ""),
                )
            )
        shares = dict(zip(statements, report.figures.contributions or (), strict=False))
        return sorted(cases, key=lambda case: (bool(case.values), shares.get(case.id, 0)))

    def board(self, report: Report) -> Board:
        rater = str(report.signature.get("rater"))
        return Board(rater, f"cci_{rater}", _COLUMNS.split(), 30 + (rater == "direct"))

    def row(self, report: Report) -> Json:
        scored = [d for d in report.figures.saved["statements"].values() if d["score"] is not None]
        specific, general = ([d["score"] for d in scored if d["label"] == s] for s in (True, False))
        has_auc = report.figures["auc"].value is not None
        return {
            "scores": {"specific": _rounded(specific), "general": _rounded(general)},
            "roc": _roc_curve(specific, general) if has_auc else [],
        }


def _rounded(scores: Sequence[float]) -> list[float]:
    return [round(score, 3) for score in scores]


def _roc_curve(specific: Sequence[float], general: Sequence[float]) -> list[list[float]]:
    """Give the false and true positive rates. scikit-learn's takes a second to import."""
    thresholds = [np.inf, *np.unique([*specific, *general])[::-1]]
    rates = [1 - np.sort(own).searchsorted(thresholds) / len(own) for own in (general, specific)]
    return list(np.transpose(rates).round(4).tolist())
