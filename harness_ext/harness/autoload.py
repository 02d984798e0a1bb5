"""Registers our tasks and model with lm-eval at the moment that it is imported.

lm-eval 0.4.13 has no plugin discovery, so harness_ext.pth calls `install` at every interpreter
start. This module therefore imports nothing that the interpreter has not loaded already.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_REGISTRARS = {
    "lm_eval.tasks.manager": "registration:register_tasks",
    "lm_eval.models": "registration:register_model",
    "lm_eval.evaluator": "secrets:guard_evaluation",
    "lm_eval._cli.utils": "secrets:guard_parsing",
    "lm_eval.config.evaluate_config": "secrets:guard_command",
}


def install() -> None:
    """Register now with whatever of lm-eval is loaded, and with the rest when it loads."""
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
        for name in _REGISTRARS.keys() & sys.modules.keys():
            _register(sys.modules[name])


def _register(module: "ModuleType") -> None:
    try:
        from pkgutil import resolve_name

        resolve_name(f"harness_ext.harness.{_REGISTRARS[module.__name__]}")(module)
    except Exception as error:  # A fault of ours must not stop lm-eval's own tasks.
        print(f"harness-ext could not register with lm-eval: {error!r}", file=sys.stderr)


class _Finder:
    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "ModuleSpec | None":
        if name not in _REGISTRARS:
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec is None:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_register(module: "ModuleType") -> None:
            execute(module)
            _register(module)

        loader.exec_module = execute_and_register
        return spec
