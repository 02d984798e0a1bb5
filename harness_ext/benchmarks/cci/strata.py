"""Any lm-eval task's results, by the cultural specificity of its items."""

import json
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from harness_ext.core.logs import is_logged_sample
from harness_ext.core.report import to_json
from harness_ext.core.statistics import Mean
from harness_ext.errors import UserError, suggest
from harness_ext.io.digest import digest
from harness_ext.io.tables import Row, read_table

BANDS = (0.1, 0.3, 0.5)
_TEXT_FIELDS = ("question", "query", "text", "sentence", "statement", "goal", "problem", "prompt")


@dataclass(frozen=True)
class Item:
    text: str
    results: dict[str, float] = field(default_factory=dict)


def read_items(logs: Sequence[Path], fields: Sequence[str] = ()) -> list[Item]:
    """Read each doc's own text, since its prompt also holds other items as examples."""
    items: dict[tuple[str, str], Item] = {}
    sources: dict[tuple[str, str], Path] = {}
    for log in logs:
        for row in read_table(log, ["doc"], remedy="Give the samples log of an lm-eval run."):
            if not is_logged_sample(row) or not isinstance(row.cells.get("metrics"), list):
                raise row.error("this is not a sample. Give a log from lm_eval --log_samples.")
            key = row.text("doc_id"), digest(row.cells["doc"], 32)
            if sources.setdefault(key, log) != log:
                raise UserError(
                    f"{sources[key]} and {log} are two runs of one task. Stratify each on its "
                    "own; the ratings are reused."
                )
            item = items.setdefault(key, Item(_text(row, fields)))
            # A task logs each doc once for each of its filters.
            suffix = "" if row.cells.get("filter", "none") == "none" else f",{row.text('filter')}"
            for metric in map(str, row.cells["metrics"]):
                if isinstance(value := row.cells.get(metric.lower()), int | float):
                    item.results[metric + suffix] = float(value)
    if not _metrics(list(items.values())):
        raise UserError(f"{logs[0]} has no per-item metric from 0 to 1. Use a task with accuracy.")
    return list(items.values())


def parse_bands(texts: Sequence[str]) -> Sequence[float]:
    with suppress(ValueError):
        edges = list(map(float, texts)) or BANDS
        if all(low < high for low, high in pairwise([-1, *edges, 1])):
            return edges
    raise UserError("The bands' edges must rise, between -1 and 1. For example: 0.1,0.3,0.5.")


def stratify(
    items: Sequence[Item], scores: Sequence[float | None], edges: Sequence[float] = BANDS
) -> dict[str, object]:
    """Average each metric in each band. A band includes its lower edge."""
    names = [f"{low:g} to {high:g}" for low, high in pairwise([-1, *edges, 1])]
    members: dict[str, list[Item]] = {name: [] for name in names}
    for item, score in zip(items, scores, strict=True):
        band = "no score" if score is None else names[bisect_right(edges, score)]
        members.setdefault(band, []).append(item)
    metrics, bands = _metrics(items), []
    for name, band_items in (members | {"all": list(items)}).items():
        means = {m: Mean.of([item.results.get(m) for item in band_items]).estimate for m in metrics}
        bands.append(to_json({"band": name, "items": len(band_items), **means}))
    return {"metrics": metrics, "bands": bands}


def _metrics(items: Sequence[Item]) -> list[str]:
    names = dict.fromkeys(name for item in items for name in item.results)
    return [name for name in names if all(0 <= item.results.get(name, 0) <= 1 for item in items)]


def _text(row: Row, fields: Sequence[str]) -> str:
    doc = {str(name).lower(): value for name, value in row.cells["doc"].items()}
    chosen = fields or [name for name in _TEXT_FIELDS if isinstance(doc.get(name), str)][:1]
    if not chosen or any(name.lower() not in doc for name in chosen):
        hint = suggest(next((name for name in chosen if name.lower() not in doc), ""), doc)
        raise row.error(f"which field of the doc holds the item's text? Give --column. {hint}")
    values = [doc[name.lower()] for name in chosen]
    return "\n".join(v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values)
