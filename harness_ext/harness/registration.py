"""What the import hook adds to lm-eval."""

import inspect
import re
import sys
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

from harness_ext.errors import UserError, suggest
from harness_ext.harness.evaluation import show_user_errors_without_traceback
from harness_ext.io.model_args import constructor_arguments

TASK_FOLDER = (Path(__file__).parents[1] / "tasks").resolve()


def register_model(models: ModuleType) -> None:
    """Add `ext`. Only after `lm_eval.models`, whose own models load only into an empty registry."""
    from lm_eval.api.model import LM
    from lm_eval.api.registry import model_registry

    if "ext" not in model_registry:
        model_registry.register("ext", target="harness_ext.harness.model:ExtLM")
        LM.create_from_arg_obj = classmethod(_checking_arguments(LM.create_from_arg_obj.__func__))
        show_user_errors_without_traceback()


def _checking_arguments(create: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(create)
    def create_or_explain(cls: type, arg_dict: Any, *args: Any, **kwargs: Any) -> Any:
        own = constructor_arguments(cls)
        if "modifiers" in arg_dict and "modifiers" not in own:
            raise UserError(
                "modifiers= needs --model ext. Give your model as base= in --model_args."
            )
        try:
            return create(cls, arg_dict, *args, **kwargs)
        except TypeError as error:
            unknown = re.search(r"unexpected keyword argument '(\w+)'", str(error))
            if not unknown or unknown[1] not in arg_dict:
                raise
            hint = suggest(unknown[1], own - {"self", "args", "kwargs"})
            raise UserError(f"The model has no argument {unknown[1]}. {hint}") from None

    return create_or_explain


def register_tasks(manager: ModuleType) -> None:
    """Make every TaskManager index the benchmarks' tasks, first, so that a user's override them."""
    initialise, match = manager.TaskManager.__init__, manager.TaskManager.match_tasks
    signature = inspect.signature(initialise)

    @wraps(initialise)
    def initialise_with_benchmarks(*args: Any, **kwargs: Any) -> None:
        call = signature.bind(*args, **kwargs)
        given = call.arguments.get("include_path") or []
        paths = list(given) if isinstance(given, list | tuple) else [given]
        caller = sys._getframe(1)
        if caller.f_code.co_name == "process_tasks" and not paths:
            # Indexing lm-eval's own tasks would take the command six seconds.
            named = caller.f_locals["self"].tasks
            names = ",".join([named] if isinstance(named, str) else map(str, named)).split(",")
            call.arguments["include_defaults"] = not {
                p.stem.lstrip("_") for p in TASK_FOLDER.glob("*/*.yaml")
            }.issuperset(names)
        ours = [
            TASK_FOLDER,
            *([Path(folder.name)] if (folder := _folder_of_other_plugins()) else []),
        ]
        call.arguments["include_path"] = [
            *ours,
            *(p for p in paths if Path(p).resolve() not in ours),
        ]
        initialise(*call.args, **call.kwargs)

    @wraps(match)
    def match_and_check(self: Any, *args: Any, **kwargs: Any) -> Any:
        """Refuse bad options while `lm_eval` matches names, before it loads the model."""
        from harness_ext.core.registry import installed_tasks

        names, tasks = match(self, *args, **kwargs), installed_tasks()
        for name in names:
            if name in tasks and not tasks[name][1].downloads:
                self.load(name)
        return names

    manager.TaskManager.__init__ = initialise_with_benchmarks
    manager.TaskManager.match_tasks = match_and_check


@cache
def _folder_of_other_plugins() -> TemporaryDirectory[str] | None:
    from harness_ext.core.registry import installed_benchmarks
    from harness_ext.harness.task_files import write_task_files

    if not (
        kinds := [k for n, k in installed_benchmarks().items() if not (TASK_FOLDER / n).is_dir()]
    ):
        return None
    folder = TemporaryDirectory(prefix="harness-ext-tasks-")
    write_task_files(kinds, Path(folder.name))
    return folder
