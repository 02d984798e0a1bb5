"""Two runs side by side: each figure before and after, and its change with a paired interval."""

from collections.abc import Callable, Mapping, Sequence
from itertools import compress, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from harness_ext.benchmarks.cci.report import headlines, score_log
from harness_ext.benchmarks.confusion.changes import (
    Change,
    ContentScorer,
    content_changes,
    language_changes,
)
from harness_ext.benchmarks.confusion.rescoring import read_reply
from harness_ext.benchmarks.confusion.scoring import METRICS, Scorer
from harness_ext.benchmarks.wvs.rescoring import score_replies
from harness_ext.core.outcomes import too_many_missing
from harness_ext.core.statistics import (
    Floats,
    bootstrap_estimate,
    bootstrap_weights,
    resampled_means,
)
from harness_ext.errors import UserError
from harness_ext.io.digest import comparable
from harness_ext.io.tables import read_table
from harness_ext.report.runs import Run, TaskRun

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
    notes: list[str] = []
    for name in names:
        pair = before.tasks[name], after.tasks[name]
        if pair[0].signature and pair[1].signature:
            _require_same(name, *map(_as_asked, pair))
        if name.startswith("wvs_"):
            tasks[name] = _compare_wvs(name, pair)
        elif name.startswith("cci_"):
            tasks[name] = _compare_cci(name, pair)
        else:
            changes[name] = _pair_replies(name, pair, notes)
    has_references = any(c.before.reference for task in changes.values() for c in task)
    content = load_content() if has_references else None
    if len(changes) > 1:
        changes[POOLED] = [change for task in changes.values() for change in task]
    for name, task in changes.items():
        tasks[name] = _compare_confusion(task)
        tasks[name]["content"] = content_changes(task, content, neutral) if content else None
    alone = ", ".join(sorted(before.tasks.keys() ^ after.tasks.keys()))
    notes += [f"Left out, as only one run has them: {alone}."] if alone else []
    return {"before": before.label, "after": after.label, "tasks": tasks, "notes": notes}


def _as_asked(run: TaskRun) -> str:
    """Give a signature less what rescoring makes equal: the method, and the bundled survey."""
    _, *parts = str(run.signature).split("|")
    return "|".join(p for p in parts if run.options.get("survey") or not p.startswith("survey:"))


def _require_same(task: str, first: str, second: str) -> None:
    if (first := comparable(first)) != (second := comparable(second)):
        parts = zip_longest(first.split("|"), second.split("|"), fillvalue="nothing")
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
    sides = [report["statements"] for report in reports]
    lost = {
        id for side in sides for id, detail in side.items() if detail["missing"] == detail["asked"]
    }
    if any(too_many_missing(report["missing"]) for report in reports):
        lost = set()  # The headlines then say so themselves.
    before, after = (headlines({k: v for k, v in side.items() if k not in lost}) for side in sides)
    metrics = {metric: _paired(before[metric], after[metric]) for metric in before}
    return {"samples": len(sides[0]) - len(lost), "metrics": metrics}


def _pair_replies(name: str, pair: Sequence[TaskRun], notes: list[str]) -> list[Change]:
    options = pair[0].options or pair[1].options
    scorer = Scorer(_path(options, "detector"), _path(options, "words"))
    replies = [
        sorted(map(read_reply, read_table(run.log, ["doc"])), key=lambda reply: reply.id)
        for run in pair
    ]
    _require_same(name, *map(scorer.signature, replies))
    scores = list(map(scorer.score_all, replies))
    missing = np.array([[bool(score["outcome"].missing) for score in side] for side in scores])
    if too_many_missing(share := missing.mean(axis=1).max()):
        raise UserError(
            f"{share:.0%} of the replies of one run of {name} are missing. Run it again first."
        )
    if (lost := missing.any(axis=0)).any():
        notes.append(f"{name}: {lost.sum()} prompts are left out, as a run's reply is missing.")
    return list(compress(map(Change, *replies, *scores), np.logical_not(lost).tolist()))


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
