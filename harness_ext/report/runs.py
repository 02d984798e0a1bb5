"""A finished lm-eval run on disk: its results file, and its samples logs beside it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from harness_ext.core.logs import LOG_NAME, STAMP
from harness_ext.core.reply import Json
from harness_ext.errors import UserError
from harness_ext.io.files import read_text

DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
"""What reading a damaged file can raise."""


def read_json(path: Path) -> Json:
    content: Json = json.loads(read_text(path), parse_constant=lambda name: None)
    return content


@dataclass(frozen=True)
class Run:
    path: Path
    results: Json = field(repr=False)
    """Empty for a samples log that has no results file."""
    tasks: Sequence[str]

    @classmethod
    def of(cls, path: Path, results: Json) -> Self:
        return cls(path, results, list(results["configs"]))

    @property
    def label(self) -> str:
        config = self.results.get("config", {})
        modifiers = (
            [config["modifiers_name"]]
            if "modifiers_name" in config
            else [m.get("alias", m["name"]) for m in config.get("modifiers", [])]
        )
        return " + ".join([str(self.results.get("model_name") or self.path.name), *modifiers])

    def log(self, task: str) -> Path:
        return self.path.with_name(f"samples_{task}_{self.path.stem.rpartition('_')[2]}.jsonl")

    def metadata(self, task: str) -> Json:
        return self.results["configs"][task].get("metadata") or {}

    def is_of_a_benchmark(self, task: str) -> bool:
        return {"options", "report"} <= self.metadata(task).keys()

    def is_limited(self, tasks: Sequence[str]) -> bool:
        counts = [self.results["n-samples"][task] for task in tasks]
        return any(count["effective"] < count["original"] for count in counts)

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        """Each group that has figures, with all the tasks under it."""
        members, figures = self.results.get("group_subtasks", {}), self.results.get("results", {})

        def leaves(name: str) -> list[str]:
            return [leaf for member in members.get(name, ()) for leaf in leaves(member)] or [name]

        scored = (name for name in members if any("," in key for key in figures.get(name, ())))
        return {
            name: leaves(name)
            for name in scored
            if members[name] and set(leaves(name)) <= set(self.tasks)
        }

    @cached_property
    def stock_tasks(self) -> dict[str, list[str]]:
        """Each task and group that is no benchmark's, with the tasks that it holds."""
        stock = {t: [t] for t in self.tasks if self.results and not self.is_of_a_benchmark(t)}
        return {n: own for n, own in (self.groups | stock).items() if stock.keys() >= set(own)}


def load_run(path: Path) -> Run:
    """Read a results file, a folder that holds exactly one, or one task's samples log."""
    if path.is_dir():
        found = sorted(p for p in path.rglob("*.json") if re.search(f"{STAMP}$", p.stem))
        if len(found) != 1:
            raise UserError(f"{path} holds {len(found)} results files. Name the one to compare.")
        path = found[0]
    if name := LOG_NAME.fullmatch(path.stem):
        for results in path.parent.glob(f"*_{name['stamp']}.json"):
            return Run(results, load_run(results).results, [name["task"]])
        return Run(path, {}, [name["task"]])
    try:
        run = Run.of(path, read_json(path))
        if run.label and run.stock_tasks is not None:
            return run
    except UserError:
        raise
    except DAMAGE:
        pass
    raise UserError(f"{path} is not a results file or samples log as lm_eval names them.")
