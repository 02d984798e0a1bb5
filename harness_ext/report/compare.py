"""Two runs side by side: each figure before and after, and its change with a paired interval."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from harness_ext.cci.report import headlines, score_log
from harness_ext.confusion.changes import Change, ContentScorer, content_changes, language_changes
from harness_ext.confusion.rescoring import read_reply
from harness_ext.confusion.scoring import METRICS, Scorer
from harness_ext.errors import UserError
from harness_ext.report.runs import Run, TaskRun
from harness_ext.stats import Floats, bootstrap_estimate, bootstrap_weights, resampled_means
from harness_ext.tables import read_table
from harness_ext.wvs.rescoring import score_replies

POOLED = "all_languages"


def compare(
    before: Run, after: Run, load_content: Callable[[], ContentScorer | None], neutral: float
) -> dict[str, Any]:
    """Compare the tasks that both runs have. Their samples and settings must be the same.

    `load_content` is called only once the runs are known to compare and to have references.
    """
    names = sorted(before.tasks.keys() & after.tasks.keys())
    if not names:
        raise UserError("The runs have none of our tasks in common. Compare runs of one task.")
    tasks: dict[str, dict[str, Any]] = {}
    changes: dict[str, list[Change]] = {}
    for name in names:
        pair = before.tasks[name], after.tasks[name]
        if pair[0].signature and pair[1].signature:
            _require_same(name, pair[0].signature, pair[1].signature)
        if name.startswith("wvs_"):
            tasks[name] = _compare_wvs(name, pair)
        elif name.startswith("cci_"):
            tasks[name] = _compare_cci(name, pair)
        else:
            changes[name] = _pair_replies(name, pair)
    has_references = any(c.before.reference for task in changes.values() for c in task)
    content = load_content() if has_references else None
    if len(changes) > 1:
        changes[POOLED] = [change for task in changes.values() for change in task]
    for name, task in changes.items():
        tasks[name] = _compare_confusion(task)
        tasks[name]["content"] = content_changes(task, content, neutral) if content else None
    alone = ", ".join(sorted(before.tasks.keys() ^ after.tasks.keys()))
    notes = [f"Left out, as only one run has them: {alone}."] if alone else []
    return {"before": before.label, "after": after.label, "tasks": tasks, "notes": notes}


def _require_same(task: str, first: str, second: str) -> None:
    if first != second:
        parts = zip(first.split("|"), second.split("|"), strict=False)
        differences = "; ".join(f"{a} against {b}" for a, b in parts if a != b)
        raise UserError(
            f"The runs of {task} differ in their samples or settings ({differences}). "
            "Run both with the same limit, options and flags."
        )


def _paired(before: Floats, after: Floats) -> dict[str, Any]:
    """From a figure's values on the same resamples of both runs."""
    return {
        "before": bootstrap_estimate(before).value,
        "after": bootstrap_estimate(after).value,
        **bootstrap_estimate(after - before).as_fields("change"),
    }


def _paired_means(weights: Floats, before: Sequence[Any], after: Sequence[Any]) -> dict[str, Any]:
    return _paired(*(resampled_means(weights, np.array(side, float)) for side in (before, after)))


def _path(options: Mapping[str, Any], name: str) -> Path | None:
    return Path(options[name]) if options.get(name) else None


def _compare_wvs(name: str, pair: Sequence[TaskRun]) -> dict[str, Any]:
    options = pair[0].options or pair[1].options
    scope = {key: options[key] for key in ("survey", "group") if key in options}
    # A steering log says which countries it is for.
    countries = () if name.startswith("wvs_steer") else options.get("country", ())
    before, after = (score_replies(run.log, countries=countries, **scope) for run in pair)
    _require_same(name, before.report["signature"], after.report["signature"])
    metrics = {
        f"{metric}_{panel}".rstrip("_"): _paired(*sides)
        for panel, (scores, headline) in before.panels.items()
        for metric, sides in scores.paired(after.panels[panel][0], headline).items()
    }
    return {"samples": before.report["asked"], "metrics": metrics}


def _compare_cci(name: str, pair: Sequence[TaskRun]) -> dict[str, Any]:
    reports = [score_log(run.log) for run in pair]
    _require_same(name, *(report["signature"] for report in reports))
    before, after = (headlines(report["statements"]) for report in reports)
    metrics = {metric: _paired(before[metric], after[metric]) for metric in before}
    return {"samples": len(reports[0]["statements"]), "metrics": metrics}


def _pair_replies(name: str, pair: Sequence[TaskRun]) -> list[Change]:
    options = pair[0].options or pair[1].options
    scorer = Scorer(_path(options, "detector"), _path(options, "words"))
    replies = [
        sorted(map(read_reply, read_table(run.log, ["doc"])), key=lambda reply: reply.id)
        for run in pair
    ]
    _require_same(name, *map(scorer.signature, replies))
    return list(map(Change, *replies, *map(scorer.score_all, replies)))


def _compare_confusion(changes: Sequence[Change]) -> dict[str, Any]:
    weights = bootstrap_weights(len(changes))
    metrics = {
        metric: _paired_means(
            weights,
            [change.scores_before[metric] for change in changes],
            [change.scores_after[metric] for change in changes],
        )
        for metric in METRICS
        if metric != "detector_error"
    }
    return {"samples": len(changes), "metrics": metrics, "language": language_changes(changes)}
