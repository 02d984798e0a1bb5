"""Any harness model: lm-eval's own calls, with nothing edited inside the model."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar

from lm_eval.api.instance import Instance
from lm_eval.api.model import hash_args

from harness_ext.backends.weights import weights_digest
from harness_ext.modifiers.contract import Modifier
from harness_ext.modifiers.edits import Edit
from harness_ext.modifiers.sites import ModelInfo

GENERATE = "generate_until"
# For llguidance. Given the choice, a weak model writes white space to the last token.
JSON_SPACING: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_IDENTIFYING = {"model", "model_args", "base_url", "max_length", "max_gen_toks", "think_end_token"}


class ReplyRequest(Instance):
    """A request of one of our own tasks or commands."""


@dataclass(eq=False)
class Call:
    """A request as the model will get it."""

    instance: Instance
    args: tuple[Any, ...]
    schema: Mapping[str, Any] | None = None
    """The JSON schema to hold the reply to."""
    patterns: tuple[str, ...] = ()
    """The regular expressions to hold it to."""
    ends_with_answer: bool = False
    """Whether the task has no use for anything that follows a complete answer."""

    @property
    def reads_reasoning(self) -> bool:
        """Whether the task tells reasoning from the answer, and so needs its markers."""
        return isinstance(self.instance, ReplyRequest)


Finish = Callable[[Call, Any], None]


class GenericBackend:
    name: ClassVar[str] = "other"

    def __init__(self, lm: Any) -> None:
        self.lm = lm

    @classmethod
    def build(
        cls, model_class: Any, arguments: dict[str, Any], modifiers: Sequence[Modifier]
    ) -> Any:
        """The harness model, ready for these modifiers."""
        return model_class.create_from_arg_obj(arguments)

    @property
    def model_info(self) -> ModelInfo | None:
        return None

    def fingerprint(self) -> object:
        """What tells this model from others of its class, beyond the arguments that built it."""
        found: dict[str, object] = {
            name.lstrip("_"): value
            for name, value in vars(self.lm).items()
            if name.lstrip("_") in _IDENTIFYING and isinstance(value, str | int | dict)
        }
        if hasattr(model := getattr(self.lm, "model", None), "named_parameters"):
            found["weights"] = weights_digest(model)
        return found

    def prepare(self, kind: str) -> None:
        """Get ready for requests of this kind, before any edit is in force."""

    def applying(self, edits: Sequence[Edit]) -> AbstractContextManager[Callable[[], None]]:
        """A context in which the edits that act inside the model are in force.

        It gives a function that raises if the model has run and one of the edits has not.
        """
        return nullcontext(lambda: None)

    def run(self, kind: str, calls: Sequence[Call], finish: Finish) -> None:
        """Answer the calls, and pass each result to `finish` as soon as it is known."""
        instances = [self._instance(kind, call) for call in calls]
        early = _EarlyResults(kind, calls, instances, finish)
        previous, self.lm.cache_hook = self.lm.cache_hook, early
        try:
            results = getattr(self.lm, kind)(instances)
        finally:
            self.lm.cache_hook = previous
        for call, result in zip(calls, results, strict=True):
            finish(call, result)

    def close(self) -> None:
        """Free what dropping the model would not, so that another can load."""

    def _instance(self, kind: str, call: Call) -> Instance:
        asked = call.instance
        metadata = (asked.task_name, asked.doc_id, asked.repeats)
        return Instance(kind, asked.doc, self._args(call), asked.idx, metadata)

    def _args(self, call: Call) -> tuple[Any, ...]:
        return call.args


class _EarlyResults:
    """Stands in for lm-eval's cache hook, so that an interrupted run keeps what it finished."""

    def __init__(
        self, kind: str, calls: Sequence[Call], instances: Sequence[Instance], finish: Finish
    ) -> None:
        self._finish = finish
        self._calls = defaultdict(list)
        for call, instance in zip(calls, instances, strict=True):
            self._calls[hash_args(kind, instance.args)].append(call)

    def add_partial(self, kind: str, args: Sequence[Any], result: Any) -> None:
        # Of several samples with the same arguments, there is no telling which this is.
        if len(calls := self._calls.get(hash_args(kind, args), [])) == 1:
            self._finish(calls[0], result)
