"""`harness-ext tasks`."""

import argparse
import json
from textwrap import fill

from harness_ext.cli.arguments import add_json, print_options


def configure(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    parser.set_defaults(run=_list)


def _list(arguments: argparse.Namespace) -> None:
    from harness_ext.core.registry import installed_benchmarks
    from harness_ext.core.report import describe_metrics

    listed = {}
    for name, kind in installed_benchmarks().items():
        description, tasks = (
            (kind.__doc__ or "").strip().split("\n")[0],
            [task.name for task in kind.all_tasks()],
        )
        groups = sorted({group for task in kind.all_tasks() for group in task.groups})
        listed[name] = {
            "description": description,
            "tasks": tasks,
            "groups": groups,
            "metrics": describe_metrics(kind.metrics),
            "options": kind.describe_options(),
        }
        if arguments.json:
            continue
        print(f"{name}: {description}")
        for title, names in [("groups", groups), ("tasks", tasks)][not groups :]:
            print(
                fill(", ".join(names), 100, initial_indent=f"  {title}: ", subsequent_indent="    ")
            )
        for metric in kind.metrics:
            better = {True: "higher", False: "lower", None: "no value"}[metric.higher_is_better]
            print(f"  {metric.name} ({better} is better): {metric.description}")
        print_options("--metadata ", kind.describe_options())
        print()
    if arguments.json:
        print(json.dumps(listed, default=str))
