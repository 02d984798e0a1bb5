"""What the import hook adds to lm-eval."""

import inspect
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any

TASK_FOLDER = (Path(__file__).parents[1] / "tasks").resolve()
_QUICK_TO_LOAD = ("cci_", "wvs_")


def register_model(models: ModuleType) -> None:
    """Only after `lm_eval.models`, whose own models load only into an empty registry."""
    from lm_eval.api.registry import model_registry

    if "ext" not in model_registry:
        model_registry.register("ext", target="harness_ext.harness.model:ExtLM")


def register_tasks(manager: ModuleType) -> None:
    """Make every TaskManager index our folder, first, so that a user's own tasks override it."""
    initialise = manager.TaskManager.__init__
    signature = inspect.signature(initialise)

    @wraps(initialise)
    def initialise_with_our_tasks(*args: Any, **kwargs: Any) -> None:
        call = signature.bind(*args, **kwargs)
        given = call.arguments.get("include_path") or []
        paths = list(given) if isinstance(given, list | tuple) else [given]
        if all(Path(path).resolve() != TASK_FOLDER for path in paths):
            call.arguments["include_path"] = [TASK_FOLDER, *paths]
        initialise(*call.args, **call.kwargs)

    match = manager.TaskManager.match_tasks

    @wraps(match)
    def match_and_check(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`lm_eval` matches names before it loads the model: the time to refuse bad options."""
        names = match(self, *args, **kwargs)
        for name in names:
            if name.startswith(_QUICK_TO_LOAD) and name in self.all_subtasks:
                self.load(name)
        return names

    manager.TaskManager.__init__ = initialise_with_our_tasks
    manager.TaskManager.match_tasks = match_and_check
