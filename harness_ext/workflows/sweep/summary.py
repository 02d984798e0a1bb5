"""A sweep's result as text for the terminal."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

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
    if _has_drift(result) or result.rows[0].figures.degenerate_is_probed:
        languages = ", ".join(result.drift_languages) or "no language"
        legend += f" The drift prompts ask for {languages}."
    parts = _table(result, result.rows), legend, _notes(result.rows), saved, _limits(result)
    return paragraphs(*parts, *_held_out(result), _prompting(result), _verdict(result))


def _table(result: SweepResult, rows: Sequence[Row]) -> str:
    costs, names = result.settings[0].figures.costs, [row.name for row in result.rows]
    cells = [
        [
            names.index(row.name),
            row.name,
            *(_shown(_after(row, task, metric), ".3f") for task, metric in result.metrics.items()),
            _shown(row.figures.gain, "+.3f"),
            _shown(row.figures.degenerate, ".0%"),
            _shown(row.figures.drift, ".3f"),
            *("\n".join(map(_cost, row.figures.costs_like(effect))) or "-" for effect in costs),
        ]
        for row in rows
    ]
    columns = ["#", "setting", *result.metrics.values(), "gain", "degenerate", "drift"]
    return table(cells, [*columns, *(f"cost: {e.task} {e.metric}" for e in costs)])


def _notes(rows: Sequence[Row]) -> str:
    places = defaultdict(list)
    for place, row in enumerate(rows):
        for note in [*row.notes, *([f"Failed: {row.problem}"] if row.problem else [])]:
            places[note].append(place)
    modified = set(range(1, len(rows)))
    return "\n".join(
        f"{'All settings' if modified <= set(own) else ', '.join(f'#{n}' for n in own)}: {note}"
        for note, own in places.items()
    )


def _has_drift(result: SweepResult) -> bool:
    figures = [row.figures for row in result.rows[1:]]
    return any(own.drift.value is not None or own.drift_is_unbounded for own in figures)


def _limits(result: SweepResult) -> str:
    limits, unmodified = result.limits, result.settings[0].figures
    named = [
        f"a cost of {limits.cost:.1%} on each cost task" if unmodified.costs else "",
        f"a drift of {limits.drift:g}" if limits.drift is not None and _has_drift(result) else "",
        f"{100 * limits.degenerate:g} points more degenerate text"
        + ", if the rise is clear" * unmodified.degenerate_is_probed,
    ]
    return f"Limits: {'; '.join(filter(None, named))}."


def _held_out(result: SweepResult) -> Iterator[str]:
    if not (chosen := result.held_out):
        return
    figures = chosen.figures
    yield f"Chosen on half of the items. On the other half:\n{_table(result, [chosen])}"
    shared = ["drift"] * (figures.drift.value is not None)
    if shared := shared + ["degenerate text"] * figures.degenerate_is_probed:
        yield f"Not held out, as both halves share the drift prompts: {' and '.join(shared)}."
    if (lead := result.gain_over_prompting).value is not None:
        yield f"There, its gain over plain prompting is {_shown(lead, '+.3f')}."
    if result.model_args and (figures.degenerate_change.value or 0) > result.limits.degenerate:
        yield "Its rise in degenerate text could be chance. More --drift_prompts would tell."
    if result.model_args and figures.drift.value is None and not figures.costs:
        yield "It has neither a drift nor a cost, so only degenerate text limited it."


def _prompting(result: SweepResult) -> str:
    """Offer plain prompting if it beats the recommended setting or, without one, clearly gains."""
    if not (row := result.prompting) or (gain := row.figures.gain).value is None:
        return ""
    best = next((each for each in result.settings if each.model_args == result.model_args), None)
    if not best and gain.interval and gain.interval[0] > 0:
        claim = f"gains {_shown(gain, '+.3f')}"
    elif best and gain.value > (best.figures.gain.value or 0) + 1e-12:
        claim = "gains more than the recommended setting"
    elif best and (result.gain_over_prompting.value or 0) < -1e-12:
        claim = "gains more than the recommended setting on that half"
    else:
        return ""
    buts = "".join(f", but {excess}" for excess in islice(row.figures.excesses(result.limits), 1))
    return f"Plain prompting (#1) {claim}{buts}.\n--model_args {shlex.quote(row.model_args)}"


def _verdict(result: SweepResult) -> str:
    if not (result.held_out and result.model_args):
        return f"Nothing is recommended: {result.reason}."
    return f"Recommended: {result.held_out.name}\n--model_args {shlex.quote(result.model_args)}"


def _after(row: Row, task: str, metric: str) -> Estimate:
    found = (e.after for e in row.figures.metrics if (e.task, e.metric) == (task, metric))
    return next(found, Estimate())


def _cost(effect: Effect) -> str:
    shown = f"0 → {effect.after.value:.3g}" if effect.is_from_zero else _shown(effect.cost, "+.1%")
    return shown + (f" in {effect.language}" if effect.language else "")


def _shown(estimate: Estimate, style: str) -> str:
    bounds = estimate.interval
    spread = f" ({interval(bounds, style)})" if bounds and bounds[0] < bounds[1] else ""
    return number(estimate.value, style) + spread
