"""LogitFlow as a picture: an arrow for each step, from before the edit to after it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness_ext.report.pictures import save_picture

# A panel for each kind of move, so the picture does not depend on telling colours apart.
_COLOURS = {"upward": "#0072B2", "downward": "#D55E00", "mixed": "#009E73"}
_MAX_ARROWS = 300
_RISE = "scale('y', datum.rank_after) - scale('y', datum.rank_before)"
_RUN = "scale('x', datum.count_after) - scale('x', datum.count_before)"
_HEAD = {"shape": "M-2 -1L0 0L-2 1", "angle": {"expr": f"atan2({_RISE}, {_RUN}) * 180 / PI"}}


def draw(flow: Mapping[str, Any], path: Path) -> None:
    """Save the picture as .png, .svg or .pdf, by the ending of `path`."""
    names = " + ".join([flow["model"], *(modifier["name"] for modifier in flow["modifiers"])])
    spec = {
        "title": {"text": f"{names} ({', '.join(flow['languages'])})", "anchor": "middle"},
        "hconcat": [_panel(flow, move) for move in _COLOURS],
        "resolve": {"scale": {"x": "shared", "y": "shared"}},
        "config": {"axis": {"grid": False}, "rule": {"color": "silver"}},
    }
    save_picture(spec, path)


def _panel(flow: Mapping[str, Any], move: str) -> dict[str, Any]:
    steps, top_k = flow["steps"], flow["top_k"]
    worst = max(10, *(step[rank] for step in steps for rank in ("rank_before", "rank_after")))
    counts = {"domain": [-0.03 * top_k, 1.03 * top_k], "nice": False}
    ranks = {"type": "log", "domain": [worst * 1.3, 0.8], "nice": False}
    label = f"Target-language tokens in the top {top_k}"
    x = {"type": "quantitative", "scale": counts, "title": label}
    y = {"type": "quantitative", "scale": ranks, "title": "Best rank of a target-language token"}
    tip = {"x": x | {"field": "count_after"}, "y": y | {"field": "rank_after"}}
    tail = {"x2": {"field": "count_before"}, "y2": {"field": "rank_before"}}
    ink = {"color": _COLOURS[move], "opacity": 0.45, "strokeWidth": 1.3}
    every = max(len(steps) // _MAX_ARROWS, 1)
    return {
        "title": f"{move.capitalize()}: {flow[move]:.0%} of steps",
        "data": {"values": [step for step in steps if step["move"] == move][::every]},
        "layer": [
            {"mark": {"type": "rule", **ink}, "encoding": tip | tail},
            {"mark": {"type": "point", **ink, **_HEAD}, "encoding": tip},
            {"mark": "rule", "encoding": {"y": y | {"field": "data"}}, "data": {"values": [1]}},
        ],
    }
