"""Tables of entries with one signature: who is ranked, in what order, and who is tied."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from harness_ext.core.outcomes import MAX_MISSING, too_many_missing
from harness_ext.core.statistics import MIN_ANSWERED
from harness_ext.io.digest import comparable
from harness_ext.report.kinds import KINDS
from harness_ext.report.results import Entry

_BASELINES = {"uniform": "Uniform guess", "world_average": "World average"}


def group_entries(entries: Sequence[Entry]) -> list[list[Entry]]:
    """By task and signature; within a task, the table with most ranked rows first."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.task, comparable(entry.signature)].append(entry)

    def order(group: Sequence[Entry]) -> tuple[object, ...]:
        first, ranked = group[0], sum(not _why_apart(entry) for entry in group)
        return list(KINDS).index(first.kind.name), first.task, -ranked, first.signature

    return [sorted(group, key=_best_first) for group in sorted(groups.values(), key=order)]


def table_of(entries: Sequence[Entry], labels: Mapping[str, str]) -> dict[str, Any]:
    kind, metric = entries[0].kind, entries[0].kind.columns[0]
    rows = [
        {"label": labels[e.row.key], "baseline": False, "apart": _why_apart(e), **e.figures}
        for e in entries
    ]
    fullest = max(entries, key=_fullness)
    apart = "used --limit" if all(entry.limited for entry in entries) else None
    for name, figures in fullest.baselines.items():
        rows.append(
            {"label": _BASELINES.get(name, name), "baseline": True, "apart": apart, **figures}
        )
    ranked = [row for row in rows if not row["apart"] and row["values"][metric] is not None]
    ranked.sort(key=lambda row: -row["values"][metric])
    scores = np.array([row["values"][metric] for row in ranked])
    beats = _clearly_better(scores, ranked)
    for place, row in enumerate(ranked):
        row["rank"] = 1 + int(np.sum(scores > scores[place] + 1e-12))
        row["tied_ranks"] = [1 + int(beats[:, place].sum()), len(ranked) - int(beats[place].sum())]
    ordered = ranked + [
        row | {"rank": None, "tied_ranks": None} for row in rows if "rank" not in row
    ]
    return {
        "task": entries[0].task,
        "kind": kind.name,
        "signature": _shown_signature(entries),
        "columns": [c for c in kind.columns if c == metric or _tells_anything(c, rows)],
        "rows": [{k: v for k, v in row.items() if k != "contributions"} for row in ordered],
    }


def _tells_anything(column: str, rows: Sequence[Mapping[str, Any]]) -> bool:
    blank = (None, 0) if column == "missing" else (None,)
    return any(row["values"][column] not in blank for row in rows)


def _fullness(entry: Entry) -> tuple[float, ...]:
    """Rank an entry by how many of the questions its baselines are scored on."""
    values = entry.figures["values"]
    return -(values["missing"] or 0), values.get("answered") or 0, entry.date


def _best_first(entry: Entry) -> tuple[bool, float, str]:
    score = entry.figures["values"][entry.kind.columns[0]]
    return bool(_why_apart(entry)), np.inf if score is None else -score, entry.row.key


def _shown_signature(entries: Sequence[Entry]) -> str:
    signatures = {entry.signature for entry in entries}
    return min(signatures) if len(signatures) == 1 else comparable(entries[0].signature)


def _why_apart(entry: Entry) -> str | None:
    values = entry.figures["values"]
    if entry.limited:
        return "used --limit"
    if too_many_missing(values["missing"] or 0):
        return f"over {MAX_MISSING:.0%} missing"
    if values.get("answered") is not None and values["answered"] < MIN_ANSWERED:
        return f"answered under {MIN_ANSWERED:.0%}"
    return "has no score" if values[entry.kind.columns[0]] is None else None


def _clearly_better(scores: NDArray[Any], rows: Sequence[Mapping[str, Any]]) -> NDArray[np.bool_]:
    """Whether each row beats each other at p < 0.05, paired where both have `contributions`."""
    variances = np.array([row["stderr"] for row in rows], float) ** 2
    margins = ndtri(0.975) * np.sqrt(variances[:, None] + variances)
    items = max((len(row["contributions"]) for row in rows), default=0)
    if items > 1:
        paired = [n for n, row in enumerate(rows) if len(row["contributions"]) == items]
        covariances = np.atleast_2d(np.cov([rows[n]["contributions"] for n in paired])) / items
        of_differences = np.diag(covariances)[:, None] + np.diag(covariances) - 2 * covariances
        margins[np.ix_(paired, paired)] = stdtrit(items - 1, 0.975) * np.sqrt(
            of_differences.clip(0)
        )
    return np.asarray(scores[:, None] - scores > margins + 1e-12)
