"""A sweep's result as text for the terminal."""

import shlex
from collections import defaultdict
from collections.abc import Sequence

from harness_ext.core.statistics import Estimate
from harness_ext.io.formatting import interval, number, paragraphs, table
from harness_ext.workflows.sweep.effects import Effect
from harness_ext.workflows.sweep.run import Row, SweepResult


def summarise(result: SweepResult, saved: str) -> str:
    """Lay out every setting, and end with the recommendation. `saved` says where the files are."""
    gain = ", ".join(f"{metric} on {task}" for task, metric in result.metrics.items())
    legend = f"Gain is the improvement in {gain}, with its paired 95% interval."
    if any(row.figures.costs for row in result.rows):
        legend += " A cost is how much worse the figure is, relative to none."
    notes = defaultdict(list)
    for row in result.rows:
        for note in [*row.notes, *([f"Failed: {row.problem}"] if row.problem else [])]:
            notes[note].append(row.name)
    lines = "\n".join(f"{', '.join(names)}: {note}" for note, names in notes.items())
    return paragraphs(_table(result, result.rows), legend, lines, saved, *_decision(result))


def _table(result: SweepResult, rows: Sequence[Row]) -> str:
    costs = {e.task: e.metric for e in result.settings[0].figures.costs}
    cells = [
        [
            row.name,
            *(_shown(_after(row, task, metric), ".3f") for task, metric in result.metrics.items()),
            _shown(row.figures.gain, "+.3f"),
            _shown(row.figures.degenerate, ".0%"),
            _shown(row.figures.drift, ".3f"),
            *("\n".join(_cost(e) for e in row.figures.costs if e.task == t) or "-" for t in costs),
        ]
        for row in rows
    ]
    columns = ["setting", *result.metrics.values(), "gain", "degenerate", "drift"]
    return table(cells, [*columns, *(f"cost: {task} {metric}" for task, metric in costs.items())])


def _decision(result: SweepResult) -> list[str]:
    limits = result.limits
    named = [
        f"a cost of {limits.cost:.1%} on each cost task"
        if result.settings[0].figures.costs
        else "",
        "" if limits.drift is None else f"a drift of {limits.drift:g}",
        f"{100 * limits.degenerate:g} points more degenerate text",
    ]
    parts = [f"Limits: {'; '.join(filter(None, named))}."]
    if chosen := result.held_out:
        parts.append(f"Chosen on half of the items. On the other half:\n{_table(result, [chosen])}")
        if (lead := result.gain_over_prompting).value is not None:
            is_clear = lead.interval and lead.interval[0] > 0
            advice = "" if is_clear else " So a system prompt may serve as well."
            parts.append(f"Its gain over plain prompting is {_shown(lead, '+.3f')}.{advice}")
    if not (chosen and result.model_args):
        return [*parts, f"Nothing is recommended: {result.reason}."]
    if chosen.figures.drift.value is None and not chosen.figures.costs:
        parts.append("It has neither a drift nor a cost, so only degenerate text limited it.")
    return [*parts, f"Recommended: {chosen.name}\n--model_args {shlex.quote(result.model_args)}"]


def _after(row: Row, task: str, metric: str) -> Estimate:
    found = (e.after for e in row.figures.metrics if (e.task, e.metric) == (task, metric))
    return next(found, Estimate())


def _cost(effect: Effect) -> str:
    return _shown(effect.cost, "+.1%") + (f" in {effect.language}" if effect.language else "")


def _shown(estimate: Estimate, style: str) -> str:
    bounds = estimate.interval
    spread = f" ({interval(bounds, style)})" if bounds and bounds[0] < bounds[1] else ""
    return number(estimate.value, style) + spread
