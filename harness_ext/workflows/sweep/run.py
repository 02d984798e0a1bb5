"""Running a sweep through the suite runner, and reading its cells into a result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness_ext.core.registry import installed_tasks
from harness_ext.core.report import INLINE
from harness_ext.core.statistics import Estimate, Mean, change
from harness_ext.errors import UserError, suggest
from harness_ext.workflows.suite.plan import Cell
from harness_ext.workflows.suite.runner import run_cells
from harness_ext.workflows.sweep.choice import Figures, Limits, choose, objection
from harness_ext.workflows.sweep.effects import Panel, Part, average, read_panels
from harness_ext.workflows.sweep.plan import Setting, SweepPlan
from harness_ext.workflows.sweep.probes import Probes

FORMAT = 1
_DEGENERATE = "degenerate"  # A benchmark with a metric of this name needs no neutral replies.


@dataclass(frozen=True)
class Row:
    name: str
    options: Mapping[str, Any]
    model_args: str
    figures: Figures = field(metadata=INLINE)
    notes: Sequence[str]
    """On each figure that it lacks, and why."""
    problem: str | None = None


@dataclass(frozen=True)
class SweepResult:
    model: str
    metrics: Mapping[str, str]
    """For each target task, the one that the gain is in."""
    limits: Limits
    settings: Sequence[Row]
    """On all the items, starting with the unmodified model."""
    prompting: Row | None
    held_out: Row | None
    """The setting that one half of the items chose, on the other half."""
    gain_over_prompting: Estimate
    recommended: Mapping[str, Any] | None
    model_args: str | None
    reason: str | None
    """Why nothing is recommended."""
    format: int = FORMAT

    @property
    def rows(self) -> list[Row]:
        return [self.settings[0], *filter(None, [self.prompting]), *self.settings[1:]]


def run_sweep(
    plan: SweepPlan,
    limits: Limits,
    metric: str | None,
    cost_metric: str | None,
    drift_prompts: int,
    chat: bool,
    output: Path,
) -> SweepResult:
    declared = [_metric_names(cell) for cell in plan.baseline.targets]
    for cell, names in zip(plan.baseline.targets, declared, strict=True):
        if metric and names and not metric.startswith(tuple(names)):
            raise UserError(
                f"{cell.job.entry.task} has no metric {metric}. {suggest(metric, names)}"
            )
    generates = not any(_DEGENERATE in names for names in declared)
    probes = Probes(plan, drift_prompts, generates, chat, output / ".drift")
    cells = [cell for setting in plan.settings for cell in setting.cells]
    ran = run_cells(cells, "sweep", output, chat, also=probes.measure if probes.pending else None)
    failures = {
        cell: f"{result.task}: {result.reason}"
        for cell, result in zip(cells, ran, strict=True)
        if result.status == "failed"
    }
    readings = {s: _Reading(s, plan.baseline, probes, metric, cost_metric) for s in plan.settings}
    for reading in readings.values():
        reading.read(failures)
        if problem := readings[plan.baseline].problem:
            raise UserError(f"The unmodified model failed. {problem}")
    by_name = {s.name: readings[s] for s in plan.candidates if not readings[s].problem}
    name = choose({name: own.figures("choosing") for name, own in by_name.items()}, limits)
    held_out, lead = by_name[name].row("held_out") if name else None, Estimate()
    reason: str | None = "on the half of the items that chooses, no setting gains within the limits"
    if held_out:
        reason = objection(held_out.figures, limits)
        reason = reason and f"half of the items chose {name}, but on the other half {reason}"
        if plan.prompting and not readings[plan.prompting].problem:
            lead = by_name[held_out.name].gain_over(plan.prompting)
    best = None if reason else held_out
    return SweepResult(
        plan.model.name,
        {p.task: p.effect("all", metric).metric for p in readings[plan.baseline].targets},
        limits,
        [readings[setting].row("all") for setting in (plan.baseline, *plan.candidates)],
        readings[plan.prompting].row("all") if plan.prompting else None,
        held_out,
        lead,
        best.options if best else None,
        best.model_args if best else None,
        reason,
    )


def _metric_names(cell: Cell) -> set[str]:
    """Return those that the task's benchmark declares. Another task's are known only from a run."""
    tasks = {request.task_name for request in cell.job.requests}
    kinds = [kind for name, (kind, _) in installed_tasks().items() if name in tasks]
    return {metric.name for kind in kinds for metric in kind.metrics}


@dataclass
class _Reading:
    """One setting's results, paired with the unmodified model's."""

    setting: Setting
    baseline: Setting
    probes: Probes
    metric: str | None
    cost_metric: str | None
    targets: list[Panel] = field(default_factory=list)
    costs: list[tuple[Panel, str | None]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problem: str | None = None

    def read(self, failures: Mapping[Cell, str]) -> None:
        if why := self.probes[self.setting].no_drift:
            self.notes.append(f"No drift: {why}.")
        self.problem = next(filter(None, map(failures.get, self.setting.cells)), None)
        if self.problem:
            return
        try:
            self.targets = self._panels(self.baseline, self.setting.targets)
            for cell, language in self.setting.costs.items():
                if cell.skipped:
                    self.notes.append(f"No cost on {cell.job.entry.task}: {cell.skipped}.")
                    continue
                self.costs += [(panel, language) for panel in self._panels(self.baseline, [cell])]
                self.notes += [
                    f"The cost on {cell.job.entry.task} leaves out {modifier.name_in_stack}, which "
                    "has nothing to act on there."
                    for modifier in cell.modifiers
                    if modifier not in cell.acting
                ]
        except UserError as error:
            self.targets, self.costs, self.problem = [], [], str(error)

    def figures(self, part: Part) -> Figures:
        probe, nothing = self.probes[self.setting], [Estimate()]
        metrics = [effect for panel in self.targets for effect in panel.effects(part).values()]
        faults = [(e.after, e.change) for e in metrics if e.metric == _DEGENERATE]
        if probe.degenerate and (unmodified := self.probes[self.baseline].degenerate):
            before, after = Mean.of(unmodified), Mean.of(probe.degenerate)
            faults = [(after.estimate, change(before, after))]
        return Figures(
            average([panel.effect(part, self.metric).gain for panel in self.targets] or nothing),
            probe.drift,
            probe.is_unbounded,
            average([share for share, _ in faults] or nothing),
            average([rise for _, rise in faults] or nothing),
            [replace(p.effect(part, self.cost_metric), language=own) for p, own in self.costs],
            metrics,
        )

    def row(self, part: Part) -> Row:
        setting, notes = self.setting, list(dict.fromkeys(self.notes))
        figures = self.figures(part)
        return Row(setting.name, setting.options, setting.model_args, figures, notes, self.problem)

    def gain_over(self, other: Setting) -> Estimate:
        panels = self._panels(other, self.setting.targets)
        return average([panel.effect("held_out", self.metric).gain for panel in panels])

    def _panels(self, against: Setting, cells: Sequence[Cell]) -> list[Panel]:
        before = {cell.job: cell.folder for cell in against.cells}
        return read_panels([(c.job.entry.task, before[c.job], c.folder) for c in cells], self.notes)
