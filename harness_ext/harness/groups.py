"""The figures of a group of a benchmark's tasks, in lm-eval's table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lm_eval.api import metrics
from lm_eval.api.group import Group

from harness_ext.core.reply import Json
from harness_ext.core.report import Figures, Report
from harness_ext.core.scoring import build_report


def table_cells(report: Report, names: Sequence[str]) -> dict[str, object]:
    errors = {name: report.figures[name].stderr for name in names}
    return {name: report.figures[name].value for name in names} | {
        f"{name}_stderr": "N/A" if stderr is None else stderr for name, stderr in errors.items()
    }


def pool_groups_from_replies(task_class: Any) -> None:
    """Replace lm-eval's pooling, which takes one prompt in many languages for many prompts."""
    aggregate, mean_of_tasks = Group.aggregate, metrics.aggregate_subtask_metrics

    def aggregate_from_replies(group: Any, by_task: Json) -> Json:
        tasks = group.get_all_tasks()
        ours = [t for t in tasks if isinstance(t, task_class) and group.name in t.declared.groups]
        if not ours or len(ours) < len(tasks):
            figures: Json = aggregate(group, by_task)
            return figures
        report = build_report(ours[0].benchmark, [each for task in ours for each in task.scored])
        if any(task.report.is_withheld for task in ours):
            report = replace(report, figures=Figures({}))
        names = list(dict.fromkeys(name for task in ours for name in task.headlines))
        cells = {f"{name},none": cell for name, cell in table_cells(report, names).items()}
        samples = sum(by_task[task.task_name].get("sample_len", 0) for task in ours)
        return {
            "alias": group.alias or group.name,
            "name": group.name,
            "sample_len": samples,
            **cells,
        }

    Group.aggregate = aggregate_from_replies
    # Nor has a user's group a figure if one of its tasks has none. lm-eval would fail on that.
    metrics.aggregate_subtask_metrics = lambda values, *args, **kwargs: (
        None if None in values else mean_of_tasks(values, *args, **kwargs)
    )
