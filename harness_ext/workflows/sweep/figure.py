"""A sweep as a picture: gain against each kind of cost, with 95% intervals."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from harness_ext.core.statistics import Estimate
from harness_ext.report.pictures import save_picture
from harness_ext.workflows.sweep.effects import Effect
from harness_ext.workflows.sweep.run import Row, SweepResult

# Each kind has a shape too, so the picture does not depend on telling colours apart.
_KINDS = {"setting": "#0072B2", "recommended": "#D55E00", "baseline": "#555555"}
_PLOTTED, _CHARACTER, _LINE = 220, 6, 11  # In pixels. The points span at least this of a panel.


def draw(result: SweepResult, path: Path) -> None:
    rows, limits = result.rows, result.limits
    panels = [_cost_panel(result, effect) for effect in rows[0].figures.costs]
    if any(row.figures.drift.value is not None for row in rows[1:]):
        drifts = [row.figures.drift for row in rows]
        panels.append(_panel(result, "Drift, nats per token", drifts, limits.drift, ".4~g"))
    rises = [row.figures.degenerate_change for row in rows]
    if not panels or any(rise.value for rise in rises):
        panels.append(_panel(result, "Rise in degenerate text", rises, limits.degenerate))
    key = [
        f"{number}: {row.name}" + " (failed)" * bool(row.problem) for number, row in enumerate(rows)
    ]
    lines = [" | ".join(key[start : start + 3]) for start in range(0, len(key), 3)]
    spec = {
        "title": {"text": result.model, "subtitle": lines, "anchor": "start"},
        "hconcat": panels,
        "resolve": {"scale": {"y": "shared"}},
        "config": {"axis": {"grid": False}},
    }
    save_picture(spec, path)


def _cost_panel(result: SweepResult, unmodified: Effect) -> dict[str, Any]:
    """Draw each row's worst cost: in the metric's own units, if the unmodified model has 0."""
    is_absolute, worst = unmodified.is_from_zero, []
    for row in result.rows:
        costs = [e.loss if is_absolute else e.cost for e in row.figures.costs_like(unmodified)]
        worst.append(max(costs, key=lambda cost: cost.value or 0, default=Estimate()))
    title = f"Cost: {unmodified.task} {unmodified.metric}"
    if is_absolute:
        return _panel(result, f"{title}, from 0", worst, 0, ".4~g")
    return _panel(result, title, worst, result.limits.cost)


def _panel(
    result: SweepResult,
    title: str,
    costs: Sequence[Estimate],
    limit: float | None,
    style: str = "%",
) -> dict[str, Any]:
    points = [
        {"number": number, "kind": _kind(result, row)}
        | _fields("cost", cost)
        | _fields("gain", row.figures.gain)
        for number, (row, cost) in enumerate(zip(result.rows, costs, strict=True))
        if cost.value is not None and row.figures.gain.value is not None
    ]
    metrics = ", ".join(dict.fromkeys(result.metrics.values()))
    shared = {"type": "quantitative", "scale": {"padding": 14}}
    x = shared | {"field": "cost", "title": title, "axis": {"format": style}}
    y = shared | {"field": "gain", "title": f"Gain in {metrics}"}
    kind = {"field": "kind", "title": None, "scale": {"domain": list(_KINDS)}}
    colour = kind | {"scale": {"domain": list(_KINDS), "range": list(_KINDS.values())}}
    whisker = {"type": "rule", "color": "silver"}
    across = {"x": x | {"field": "cost_low"}, "x2": {"field": "cost_high"}, "y": y}
    upright = {"y": y | {"field": "gain_low"}, "y2": {"field": "gain_high"}, "x": x}
    layers: list[dict[str, Any]] = [
        {"mark": whisker, "encoding": across},
        {"mark": whisker, "encoding": upright},
        {
            "mark": {"type": "point", "filled": True, "size": 70, "opacity": 1},
            "encoding": {"x": x, "y": y, "color": colour, "shape": kind},
        },
        {
            "data": {"values": _labels(points, limit)},
            "mark": {"type": "text", "align": "left", "dx": 5, "dy": -9},
            "encoding": {"x": x, "y": y, "text": {"field": "numbers"}},
        },
    ]
    if limit is not None:
        dashed = {"type": "rule", "strokeDash": [4, 4]}
        layers.append({"data": {"values": [{"cost": limit}]}, "mark": dashed, "encoding": {"x": x}})
    return {"data": {"values": points}, "layer": layers}


def _labels(points: Sequence[dict[str, Any]], limit: float | None) -> list[dict[str, Any]]:
    """Give one label, such as `2, 5`, to points whose numbers would print over each other."""

    def pixels_per_unit(name: str, *more: float) -> float:
        ends = [*more, *(point[f"{name}_{end}"] for point in points for end in ("low", "high"))]
        return _PLOTTED / ((max(ends) - min(ends)) or 1) if ends else 1

    across, up = pixels_per_unit("cost", 0, limit or 0), pixels_per_unit("gain", 0)

    def overlap(left: dict[str, Any], right: dict[str, Any]) -> bool:
        width = _CHARACTER * (len(left["numbers"]) + 1)
        is_level = abs(left["gain"] - right["gain"]) * up < _LINE
        return bool(is_level and (right["cost"] - left["cost"]) * across < width)

    labels = [
        {"cost": point["cost"], "gain": point["gain"], "numbers": str(point["number"])}
        for point in sorted(points, key=lambda point: point["cost"])
    ]
    while pair := next((pair for pair in combinations(labels, 2) if overlap(*pair)), None):
        pair[0]["numbers"] += f", {pair[1]['numbers']}"
        labels.remove(pair[1])
    return labels


def _kind(result: SweepResult, row: Row) -> str:
    if row is result.settings[0] or row is result.prompting:
        return "baseline"
    return "recommended" if row.model_args == result.model_args else "setting"


def _fields(name: str, estimate: Estimate) -> dict[str, Any]:
    low, high = estimate.interval or (estimate.value, estimate.value)
    return {name: estimate.value, f"{name}_low": low, f"{name}_high": high}
