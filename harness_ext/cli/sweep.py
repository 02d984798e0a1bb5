"""`harness-ext sweep`."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from harness_ext.cli.arguments import add_json, add_list, add_model_args, add_pairs, positive
from harness_ext.errors import UserError

if TYPE_CHECKING:
    from harness_ext.workflows.suite.file import Suite
    from harness_ext.workflows.sweep.candidates import Candidate

_MAX_DRIFT = 0.1
_MAX_DRIFT_PROMPTS = 64  # The unmodified model's distributions stay in memory.


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "suite", nargs="?", type=Path, help="a suite of one model, in place of --model_args"
    )
    add_model_args(parser, required=False)
    add_pairs(parser, "--vary", "NAME.option=a,b,c", "the values to try, or modifiers=a,b+c")
    add_list(parser, "--tasks", "TASK,...", "the tasks to gain on")
    add_list(parser, "--cost_tasks", "TASK,...", "the tasks that should not get worse")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    add_json(parser)
    tasks = parser.add_argument_group("tasks")
    tasks.add_argument("--limit", type=positive, metavar="N", help="items of each task")
    tasks.add_argument("--cost_limit", type=positive, metavar="N", help="default: --limit")
    tasks.add_argument("--gen_kwargs", metavar="NAME=VALUE,...", help="for --tasks")
    tasks.add_argument(
        "--metadata", action="append", default=[], metavar="NAME=VALUE,...", help="for --tasks"
    )
    tasks.add_argument(
        "--include_path", action="append", default=[], metavar="FOLDER", help="your own tasks"
    )
    add_list(
        tasks,
        "--cost_languages",
        "ja,...",
        "what modifiers follow on a cost task that has no language (default: each of --tasks')",
    )
    tasks.add_argument("--no_chat_template", action="store_true")
    tasks.add_argument("--no_prompting", action="store_true", help="leave out plain prompting")
    tasks.add_argument("--drift_prompts", type=positive, default=8, metavar="N", help="default: 8")
    choice = parser.add_argument_group("the recommendation")
    for flag, help in [
        ("--metric", "to gain in, one for each task (default: its first)"),
        ("--cost_metric", "to limit (default: bits_per_byte, or each task's first)"),
    ]:
        add_list(choice, flag, "METRIC,...", help)
    for flag, kind, default, help in [
        ("--max_cost", _share, 0.02, "how much worse a cost task may get (default: 2%%)"),
        ("--max_drift", _limit, None, f"default: {_MAX_DRIFT}, or no limit with --cost_tasks"),
        ("--max_degenerate", _share, 0.02, "how much such text's share may rise (default: 2%%)"),
    ]:
        choice.add_argument(flag, type=kind, default=default, metavar="X", help=help)
    parser.set_defaults(run=_sweep, resumes=True)


def _share(text: str) -> float:
    if (value := _limit(text)) > 1 and not text.endswith("%"):
        raise argparse.ArgumentTypeError(f"{text} would be {value:.0%}. Write that, or {text}%")
    return value


def _limit(text: str) -> float:
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = -1
    if not 0 <= value < inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 up, such as 0.02 or 2%")
    return value


def _sweep(given: argparse.Namespace) -> None:
    if bool(given.suite) == bool(given.model_args) or (given.suite and given.vary):
        raise UserError("Give either --model_args, with any --vary, or a suite.")
    if given.drift_prompts > _MAX_DRIFT_PROMPTS:
        raise UserError(f"--drift_prompts is over the limit of {_MAX_DRIFT_PROMPTS}. Lower it.")
    if both := set(given.tasks) & set(given.cost_tasks):
        raise UserError(f"{min(both)} is in --tasks and in --cost_tasks. Keep it in one.")
    if not (given.suite or given.tasks):
        raise UserError("There is no task to gain on. Add --tasks.")

    from harness_ext.core.report import to_json
    from harness_ext.io.files import write_text
    from harness_ext.report.pictures import draw_if_possible
    from harness_ext.workflows.sweep.choice import Limits
    from harness_ext.workflows.sweep.figure import draw
    from harness_ext.workflows.sweep.plan import plan_sweep
    from harness_ext.workflows.sweep.run import run_sweep
    from harness_ext.workflows.sweep.summary import summarise

    (suite, candidates), output = _suite(given), given.output.expanduser()
    drift = _MAX_DRIFT if given.max_drift is None and not given.cost_tasks else given.max_drift
    limits = Limits(given.max_cost, drift, given.max_degenerate)
    with redirect_stdout(sys.stderr):
        plan = plan_sweep(
            suite,
            candidates,
            given.cost_tasks,
            given.cost_languages,
            not given.no_prompting,
            output,
        )
        result = run_sweep(
            plan,
            limits,
            ",".join(given.metric),
            ",".join(given.cost_metric),
            given.drift_prompts,
            suite.chat_template,
            output,
        )
    data, picture = output / "sweep.json", output / "sweep.png"
    write_text(data, text := json.dumps(to_json(result)))
    drawn = f" and {picture}" * draw_if_possible(lambda path: draw(result, path), picture)
    print(text if given.json else summarise(result, f"Wrote {data}{drawn}."))
    if failed := [row for row in result.settings if row.problem]:
        raise UserError(
            f"{len(failed)} of the settings failed, and the others' results are kept. "
            f"{failed[0].name}: {failed[0].problem}"
        )


def _suite(given: argparse.Namespace) -> tuple["Suite", list["Candidate"]]:
    """Make the suite that the flags describe, or lay them over the one that is named."""
    from harness_ext.harness.arguments import parse_arguments
    from harness_ext.io.redaction import guard
    from harness_ext.workflows.suite.file import Suite, TaskEntry
    from harness_ext.workflows.sweep.candidates import from_flags, from_suite

    if given.suite:
        suite = Suite.load(given.suite)
        candidates = from_suite(suite.modifiers)
    else:
        guard(arguments := parse_arguments(given.model_args))
        model, candidates = from_flags(arguments, given.vary)
        suite = Suite.parse("sweep", {"models": [model], "tasks": given.tasks})
    entries = suite.task_entries()
    names = given.tasks or [e.task for e in entries if e.task not in given.cost_tasks]
    metadata = {
        key: value for text in given.metadata for key, value in parse_arguments(text).items()
    }
    tasks = []
    for name in dict.fromkeys([*names, *given.cost_tasks]):
        for entry in [e for e in entries if e.task == name] or [TaskEntry(task=name)]:
            task = entry.model_dump()
            task["limit"] = given.limit or entry.limit or suite.limit
            if name in given.cost_tasks:
                task["limit"] = given.cost_limit or task["limit"]
            else:
                task["metadata"] |= metadata
                task["gen_kwargs"] |= parse_arguments(given.gen_kwargs)
            tasks.append(task)
    changes = {
        "tasks": tasks,
        "include_path": (*suite.include_path, *map(Path, given.include_path)),
        "chat_template": suite.chat_template and not given.no_chat_template,
    }
    return suite.model_copy(update=changes), candidates
