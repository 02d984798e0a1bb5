"""The metrics that `--metric` and `--cost_metric` name, among those that tasks have."""

from collections.abc import Collection, Iterable, Sequence

from harness_ext.errors import UserError, suggest
from harness_ext.harness.task import BenchmarkTask
from harness_ext.workflows.suite.plan import Job, task_manager


def named_in(text: str, metrics: Iterable[str]) -> list[str]:
    """Return the metrics that a list names. One may hold a comma, as in `METRIC,FILTER`."""
    return [metric for metric in metrics if f",{metric}," in f",{text},"]


def check_names(flag: str, text: str, tasks: Sequence[Collection[str]]) -> None:
    """Refuse a name that is no metric of these tasks, and two to gain in on one task."""
    known = {metric for metrics in tasks for metric in metrics}
    found = {part for metric in named_in(text, known) for part in metric.split(",")}
    if unknown := [part for part in text.split(",") if part and part not in found]:
        raise UserError(f"No task for {flag} has {unknown[0]}. {suggest(unknown[0], known)}")
    for metrics in tasks:
        if flag == "--metric" and len(both := sorted(named_in(text, metrics))) > 1:
            raise UserError(f"--metric names {' and '.join(both)} of one task. Keep one.")


def check_declared(flag: str, text: str, jobs: Iterable[Job]) -> None:
    """Check the names before any run, unless a task shows its metrics only by running."""
    declared = []
    for job in jobs if text else ():
        for task in (
            task_manager(job.entry, job.include_path).load(job.entry.task)["tasks"].values()
        ):
            if isinstance(task, BenchmarkTask):
                names = {metric.name for metric in task.kind.metrics}
                aimless = (m.name for m in task.kind.metrics if m.higher_is_better is None)
                if named := named_in(text, aimless):
                    raise UserError(f"{named[0]} has no better direction. Give {flag} another.")
                # A metric may have parts, such as nt_ratio.SETTING or skill_METHOD.
                starts = tuple(name + mark for name in names for mark in "._")
                declared.append(names | {n for n in text.split(",") if n.startswith(starts)})
            elif task.config.metric_list:
                filters = [each["name"] for each in task.config.filter_list or [{"name": "none"}]]
                keys = (f"{metric},{filter}" for metric in task.aggregation() for filter in filters)
                declared.append({key.removesuffix(",none") for key in keys})
            else:
                return
    check_names(flag, text, declared)
