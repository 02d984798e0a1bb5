"""LogitFlow as a picture: an arrow for each step, from before the edit to after it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

# A panel for each kind of move, so the picture does not depend on telling colours apart.
_COLOURS = {"upward": "#0072B2", "downward": "#D55E00", "mixed": "#009E73"}
_MAX_ARROWS = 300


def draw(flow: Mapping[str, Any], path: Path) -> None:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    panels = figure.subplots(1, len(_COLOURS), sharex=True, sharey=True)
    every = max(len(flow["steps"]) // _MAX_ARROWS, 1)
    for panel, (move, colour) in zip(panels, _COLOURS.items(), strict=True):
        steps = [step for step in flow["steps"] if step["move"] == move][::every]
        for step in steps:
            start, end = ((step[f"count_{t}"], step[f"rank_{t}"]) for t in ("before", "after"))
            arrow = {"arrowstyle": "->", "color": colour, "alpha": 0.45, "shrinkA": 0, "shrinkB": 0}
            panel.annotate("", end, start, arrowprops=arrow)
        panel.set_title(f"{move.capitalize()}: {flow[move]:.0%} of steps")
        panel.axhline(1, color="grey", linewidth=0.6)
    worst = np.max([(step["rank_before"], step["rank_after"]) for step in flow["steps"]])
    panels[0].set(
        yscale="log",
        ylim=(max(worst, 10) * 1.3, 0.8),
        xlim=(-0.03 * flow["top_k"], 1.03 * flow["top_k"]),
        ylabel="Best rank of a target-language token",
    )
    panels[0].yaxis.set_major_formatter("{x:g}")
    figure.supxlabel(f"Target-language tokens in the top {flow['top_k']}")
    names = " + ".join([flow["model"], *(modifier["name"] for modifier in flow["modifiers"])])
    figure.suptitle(f"{names} ({', '.join(flow['languages'])})", parse_math=False)
    figure.savefig(path, dpi=150)
