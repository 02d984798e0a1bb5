"""lm-eval's YAML files, written from the benchmarks' own lists. `make tasks` renews ours."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import yaml

from harness_ext.core.benchmark import Benchmark
from harness_ext.core.registry import installed_benchmarks, is_bundled
from harness_ext.harness.registration import TASK_FOLDER


def task_files(kinds: Iterable[type[Benchmark]]) -> dict[str, str]:
    """Give each file's text, by its path in a folder of tasks."""
    files = {}
    for kind in kinds:
        members: dict[str, dict[str, None]] = defaultdict(dict)
        for task in kind.all_tasks():
            text = f"task: {task.name}\nclass: !function harness_ext.tasks.{task.name}\n"
            files[f"{kind.name}/{task.name}.yaml"] = text
            for member, group in zip((task.name, *task.groups), task.groups, strict=False):
                members[group][member] = None
        for group, names in members.items():
            config = {
                "group": group,
                "task": list(names),
                "metadata": {"version": kind.version},
                "aggregate_metric_list": [{"metric": kind.metrics[0].name}],
            }
            files[f"{kind.name}/_{group}.yaml"] = yaml.safe_dump(config, sort_keys=False)
    return files


def write_task_files(kinds: Iterable[type[Benchmark]], folder: Path) -> None:
    for name, text in task_files(kinds).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def our_benchmarks() -> list[type[Benchmark]]:
    return list(filter(is_bundled, installed_benchmarks().values()))


if __name__ == "__main__":
    write_task_files(our_benchmarks(), TASK_FOLDER)
