"""A finished lm-eval run on disk: its samples logs and, if it is there, its results file."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness_ext.errors import UserError
from harness_ext.io.files import read_text

_STAMP = r"\d{4}-\d\d-\d\dT[\d.-]+"
_LOG_NAME = re.compile(rf"samples_(?P<task>.+)_{_STAMP}")
OUR_TASKS = ("wvs_", "lang_confusion", "cci_")


@dataclass(frozen=True)
class TaskRun:
    log: Path
    options: dict[str, Any]
    signature: str | None


@dataclass(frozen=True)
class Run:
    label: str
    tasks: dict[str, TaskRun]


def load_run(path: Path) -> Run:
    """From a results file, a folder that holds exactly one, or one task's samples log."""
    if path.is_dir():
        found = sorted(p for p in path.rglob("*.json") if re.search(f"{_STAMP}$", p.stem))
        if len(found) != 1:
            raise UserError(f"{path} holds {len(found)} results files. Name the one to compare.")
        path = found[0]
    if log_name := _LOG_NAME.fullmatch(path.stem):
        task = log_name["task"]
        for results in path.parent.glob(f"*_{_stamp(path)}.json"):
            run = _from_results(results)
            return Run(run.label, {name: t for name, t in run.tasks.items() if name == task})
        return Run(path.name, {task: TaskRun(path, {}, None)})
    return _from_results(path)


def _stamp(path: Path) -> str:
    return path.stem.rpartition("_")[2]


def _from_results(path: Path) -> Run:
    try:
        results = json.loads(read_text(path))
        tasks = {
            name: TaskRun(
                path.with_name(f"samples_{name}_{_stamp(path)}.jsonl"),
                config["metadata"]["options"],
                config["metadata"]["report"]["signature"],
            )
            for name, config in results["configs"].items()
            if name.startswith(OUR_TASKS)
        }
        modifiers = [modifier["name"] for modifier in results["config"].get("modifiers", [])]
    except (json.JSONDecodeError, KeyError, TypeError, AttributeError, RecursionError):
        raise UserError(
            f"{path} is not a results file or samples log as lm_eval names them."
        ) from None
    for task in tasks.values():
        if not task.log.exists():
            raise UserError(f"{task.log} is missing. Run lm_eval with --log_samples.")
    return Run(" + ".join([str(results.get("model_name") or path.name), *modifiers]), tasks)
