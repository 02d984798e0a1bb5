"""Running a sweep through the suite runner, and reading its cells into a result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness_ext.core.registry import installed_tasks
from harness_ext.core.report import INLINE
from harness_ext.core.statistics import Estimate, Mean, change
from harness_ext.errors import UserError
from harness_ext.workflows.suite.plan import Cell
from harness_ext.workflows.suite.runner import run_cells
from harness_ext.workflows.sweep.choice import Figures, Limits, choose, objection, why_none
from harness_ext.workflows.sweep.effects import Panel, Part, average, read_panels
from harness_ext.workflows.sweep.metrics import check_declared, check_names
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
    drift_languages: Sequence[str]
    """Those that the drift prompts ask for."""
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
    metric: str,
    cost_metric: str,
    drift_prompts: int,
    chat: bool,
    output: Path,
) -> SweepResult:
    """Run what is left to run, and choose. The two metrics are lists with commas, or empty."""
    check_declared("--metric", metric, [cell.job for cell in plan.baseline.targets])
    check_declared("--cost_metric", cost_metric, [cell.job for cell in plan.baseline.costs])
    generates = not any(_DEGENERATE in _metric_names(cell) for cell in plan.baseline.targets)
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
    baseline = readings[plan.baseline]
    check_names("--metric", metric, [panel.pairs("all") for panel in baseline.targets])
    check_names("--cost_metric", cost_metric, [panel.pairs("all") for panel, _ in baseline.costs])
    by_name = {s.name: readings[s] for s in plan.candidates if not readings[s].problem}
    choosing = {name: own.figures("choosing") for name, own in by_name.items()}
    name = choose(choosing, limits)
    held_out, lead = by_name[name].row("held_out") if name else None, Estimate()
    reason = None if held_out else why_none(choosing, limits)
    if held_out:
        reason = objection(held_out.figures, limits)
        reason = reason and f"half of the items chose {name}, but on the other half {reason}"
        if plan.prompting and not readings[plan.prompting].problem:
            lead = by_name[held_out.name].gain_over(plan.prompting)
    best = None if reason else held_out
    return SweepResult(
        plan.model.name,
        {p.task: p.named("all", metric)[0].metric for p in baseline.targets},
        limits,
        plan.languages,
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
    metric: str
    cost_metric: str
    targets: list[Panel] = field(default_factory=list)
    costs: list[tuple[Panel, str | None]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problem: str | None = None

    def read(self, failures: Mapping[Cell, str]) -> None:
        self.problem = next(filter(None, map(failures.get, self.setting.cells)), None)
        if self.problem:
            return
        probe = self.probes[self.setting]
        self.notes += [f"No drift: {probe.no_drift}."] if probe.no_drift else []
        self.notes += [f"The drift is measured without {what}." for what in probe.left_out]
        self.notes += self.setting.notes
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
            average([p.named(part, self.metric)[0].gain for p in self.targets] or nothing),
            probe.drift,
            probe.is_unbounded,
            average([share for share, _ in faults] or nothing),
            average([rise for _, rise in faults] or nothing),
            bool(probe.degenerate),
            [
                replace(effect, language=language)
                for panel, language in self.costs
                for effect in panel.named(part, self.cost_metric)
            ],
            metrics,
        )

    def row(self, part: Part) -> Row:
        setting, figures = self.setting, self.figures(part)
        notes = self.notes + [
            f"On {effect.task}, the unmodified model's {effect.metric} is 0, so the cost is shown "
            "as before → after, and any worsening is over the limit."
            for effect in figures.costs
            if effect.is_from_zero
        ]
        if figures.degenerate.value is None and not self.problem:
            notes.append(
                "No share of degenerate text: neither the tasks nor the drift prompts gave one."
            )
        notes = list(dict.fromkeys(notes))
        return Row(setting.name, setting.options, setting.model_args, figures, notes, self.problem)

    def gain_over(self, other: Setting) -> Estimate:
        panels = self._panels(other, self.setting.targets)
        return average([panel.named("held_out", self.metric)[0].gain for panel in panels])

    def _panels(self, against: Setting, cells: Sequence[Cell]) -> list[Panel]:
        before = {cell.job: cell.folder for cell in against.cells}
        return read_panels([(c.job.entry.task, before[c.job], c.folder) for c in cells], self.notes)
