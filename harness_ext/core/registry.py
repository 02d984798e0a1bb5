"""Finding the benchmarks of every installed plugin, ours among them."""

import re
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from harness_ext import hookspecs
from harness_ext.core.benchmark import Benchmark, Task
from harness_ext.errors import UserError, brief, suggest
from harness_ext.io.logger import logger


@cache
def installed_benchmarks() -> dict[str, type[Benchmark]]:
    found: dict[str, type[Benchmark]] = {}
    for entry in sorted(entry_points(group=hookspecs.PROJECT), key=_ours_first):
        for kind in _offered_by(entry):
            taken = {task.name for other in found.values() for task in other.all_tasks()}
            if found.get(kind.name) is kind:
                continue
            if kind.name in found or taken & {task.name for task in kind.all_tasks()}:
                logger.warning(
                    "%s is left out: another benchmark has its name or a task's.", entry.value
                )
            else:
                found[kind.name] = kind
    return found


def installed_tasks() -> dict[str, tuple[type[Benchmark], Task]]:
    return {
        task.name: (kind, task)
        for kind in installed_benchmarks().values()
        for task in kind.all_tasks()
    }


def benchmark_named(name: str) -> type[Benchmark]:
    # Most are in a plugin of their own name, which spares loading the others.
    for entry in sorted(entry_points(group=hookspecs.PROJECT, name=name), key=_ours_first):
        for kind in _offered_by(entry):
            if kind.name == name:
                return kind
    if name not in (known := installed_benchmarks()):
        raise UserError(f"No benchmark {name!r} is installed. {suggest(name, known)}")
    return known[name]


def check_declaration(kind: type[Benchmark]) -> None:
    if not (isinstance(kind, type) and issubclass(kind, Benchmark)) or kind.__abstractmethods__:
        raise UserError(f"{kind!r} is not a subclass of Benchmark with `items` and `score`.")
    if not (hasattr(kind, "name") and getattr(kind, "metrics", None)):
        raise UserError(f"Give {kind.__name__} a `name` and `metrics`.")
    for name in [kind.name, *(n for task in kind.all_tasks() for n in (task.name, *task.groups))]:
        if not re.fullmatch(r"\w+", name):
            raise UserError(f"Write {name!r} in letters, digits and underscores.")


@cache
def _offered_by(entry: EntryPoint) -> list[type[Benchmark]]:
    try:
        kinds = [
            c for some in hookspecs.hooks_of(entry.load()).harness_ext_benchmarks() for c in some
        ]
        for kind in kinds:
            check_declaration(kind)
    except Exception as error:  # One broken package must not stop runs that do not use it.
        logger.warning("The plugin %s does not load: %s.", entry.value, brief(error))
        return []
    return kinds


def _ours_first(entry: EntryPoint) -> tuple[bool, str]:
    return not entry.module.startswith("harness_ext."), entry.name
