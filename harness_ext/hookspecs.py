"""The hooks that a plugin implements. Their docstrings are the plugin reference.

A plugin is a module with any of these functions, marked `@hookimpl`. It is found through
an entry point in the group `harness_ext` or, while it is being written, by its path.
"""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from harness_ext.core.benchmark import Benchmark
    from harness_ext.modifiers.contract import Fitter, Modifier

PROJECT = "harness_ext"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def harness_ext_modifiers() -> "Iterable[type[Modifier]]":  # type: ignore[empty-body]
    """Return the plugin's `Modifier` classes.

    Users name one in `modifiers=NAME` and set its fields with `NAME.field=value`. Each class has
    a `name` that no other has, lists the kinds of edit it makes in `edit_types`, and returns them
    from `edits`. The hook is called once, before the model loads, so import torch only in the
    methods that need it.
    """


@hookspec
def harness_ext_fitters() -> "Iterable[type[Fitter]]":  # type: ignore[empty-body]
    """Return the plugin's `Fitter` classes, which `harness-ext fit NAME` runs.

    A fitter has the `name` of the modifier that reads its result. Its fields are set with
    `--option field=value`. Its `fit` returns arrays by name; harness-ext saves them as an
    `Artefact` that records the model, the corpus and the options.
    """


@hookspec
def harness_ext_benchmarks() -> "Iterable[type[Benchmark]]":  # type: ignore[empty-body]
    """Return the plugin's `Benchmark` classes. Only an installed plugin's are found.

    Each class has a `name` and `metrics`, gives its `items` and can `score` one reply. Its tasks
    then run under `lm_eval --tasks` and in suites, and `score`, `compare` and `leaderboard` read
    their results. The hook is called whenever lm-eval lists its tasks, so load data in `items`.
    """


def hooks_of(plugin: object) -> pluggy.HookRelay:
    """Check one plugin's hooks against these, and make them callable."""
    manager = pluggy.PluginManager(PROJECT)
    manager.add_hookspecs(sys.modules[__name__])
    manager.register(plugin)
    manager.check_pending()
    return manager.hook
