"""Finding the benchmarks of every installed plugin, ours among them."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from harness_ext import hookspecs
from harness_ext.core.benchmark import Benchmark, Task
from harness_ext.core.checks import check_declaration
from harness_ext.errors import UserError, brief, suggest
from harness_ext.io.logger import logger


@cache
def installed_benchmarks() -> dict[str, type[Benchmark]]:
    found: dict[str, type[Benchmark]] = {}
    for entry in sorted(entry_points(group=hookspecs.PROJECT), key=_ours_first):
        for kind in _offered_by(entry):
            taken = {
                n
                for other in found.values()
                for task in other.all_tasks()
                for n in (other.name, task.name)
            }
            if found.get(kind.name) is kind:
                continue
            if clash := taken & {kind.name, *(task.name for task in kind.all_tasks())}:
                logger.warning(
                    "%s is left out: %s is another benchmark's.", entry.value, min(clash)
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


def installed_groups() -> set[str]:
    return {group for _, task in installed_tasks().values() for group in task.groups}


def is_bundled(kind: type[Benchmark]) -> bool:
    return kind.__module__.startswith("harness_ext.")


def benchmark_named(name: str) -> type[Benchmark]:
    # Most are in a plugin of their own name, which spares loading the others.
    for entry in sorted(entry_points(group=hookspecs.PROJECT, name=name), key=_ours_first):
        for kind in _offered_by(entry):
            if kind.name == name:
                return kind
    if name not in (known := installed_benchmarks()):
        raise UserError(f"No benchmark {name!r} is installed. {suggest(name, known)}")
    return known[name]


@cache
def _offered_by(entry: EntryPoint) -> list[type[Benchmark]]:
    try:
        plugin = entry.load()
        kinds = [c for some in hookspecs.hooks_of(plugin).harness_ext_benchmarks() for c in some]
        if not kinds and hasattr(plugin, "harness_ext_benchmarks"):
            raise UserError("Mark harness_ext_benchmarks with @hookimpl, and return the classes.")
        for kind in kinds:
            check_declaration(kind)
    except Exception as error:  # One broken package must not stop runs that do not use it.
        logger.warning("The plugin %s does not load: %s.", entry.value, brief(error))
        return []
    return kinds


def _ours_first(entry: EntryPoint) -> tuple[bool, str]:
    return not entry.module.startswith("harness_ext."), entry.name
