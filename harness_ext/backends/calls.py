"""A request on its way to a backend, and the reply on its way back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from lm_eval.api.instance import Instance

from harness_ext.core.outcomes import Outcome
from harness_ext.core.reply import EarlyStop

GENERATE = "generate_until"
REASONING_TOKENS = 8192


class ReplyRequest(Instance):
    """A request of one of our own tasks or commands, which can score around a missing reply."""

    outcome: Outcome | None = None
    """Set by `ext`, since lm-eval passes on only a reply's text."""
    early_stop: EarlyStop | None = None


@dataclass(eq=False)
class Call:
    """A request as the model will get it."""

    instance: Instance
    args: tuple[Any, ...]
    schema: Mapping[str, Any] | None = None
    """The JSON schema to hold the reply to."""
    patterns: tuple[str, ...] = ()
    """The regular expressions to hold it to."""
    early_stop: EarlyStop | None = None

    @property
    def reads_reasoning(self) -> bool:
        """Whether the task tells reasoning from the answer, and so needs its markers."""
        return isinstance(self.instance, ReplyRequest)


@dataclass(frozen=True)
class Completion:
    text: str
    outcome: Outcome = field(default_factory=Outcome)


Finish = Callable[[Call, Any], None]
