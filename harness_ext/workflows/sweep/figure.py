"""A sweep as a picture: gain against each kind of cost, with 95% intervals."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness_ext.core.statistics import Estimate
from harness_ext.report.pictures import save_picture
from harness_ext.workflows.sweep.effects import Effect
from harness_ext.workflows.sweep.run import Row, SweepResult

# Each kind has a shape too, so the picture does not depend on telling colours apart.
_KINDS = {"setting": "#0072B2", "recommended": "#D55E00", "baseline": "#555555"}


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
            "mark": {"type": "text", "dx": 8, "dy": -8},
            "encoding": {"x": x, "y": y, "text": {"field": "number"}},
        },
    ]
    if limit is not None:
        dashed = {"type": "rule", "strokeDash": [4, 4]}
        layers.append({"data": {"values": [{"cost": limit}]}, "mark": dashed, "encoding": {"x": x}})
    return {"data": {"values": points}, "layer": layers}


def _kind(result: SweepResult, row: Row) -> str:
    if row is result.settings[0] or row is result.prompting:
        return "baseline"
    return "recommended" if row.model_args == result.model_args else "setting"


def _fields(name: str, estimate: Estimate) -> dict[str, Any]:
    low, high = estimate.interval or (estimate.value, estimate.value)
    return {name: estimate.value, f"{name}_low": low, f"{name}_high": high}
