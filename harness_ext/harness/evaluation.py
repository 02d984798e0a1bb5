"""The lm-eval run that is calling us."""

import inspect
import sys
from dataclasses import dataclass
from functools import cached_property
from types import TracebackType
from typing import Any

from harness_ext.errors import UserError


@dataclass(frozen=True)
class Evaluation:
    model: Any
    uses_chat_template: bool
    requests_by_type: dict[str, list[Any]]

    @cached_property
    def requests(self) -> list[Any]:
        """Those built so far, of every task and type, in the order in which they will be run."""
        return [request for kind in self.requests_by_type.values() for request in kind]


def current_evaluation() -> Evaluation | None:
    """Find the `evaluate` call on the stack, if any.

    lm-eval never shows a task its model, yet only the model knows how long a prompt may be. Nor
    does it show a model the whole run, which a modifier needs to refuse it before any work.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) == (
            "lm_eval.evaluator",
            "evaluate",
        ):
            local = frame.f_locals
            return Evaluation(local["lm"], bool(local["apply_chat_template"]), local["requests"])
    return None


def show_user_errors_without_traceback() -> None:
    """Under the `lm_eval` command, end on a user's mistake with its one line."""
    if "lm_eval._cli" not in sys.modules:
        return
    previous = sys.excepthook

    def show(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if isinstance(error, UserError):
            print(f"harness-ext: {error}", file=sys.stderr)
        else:
            previous(kind, error, trace)

    sys.excepthook = show
