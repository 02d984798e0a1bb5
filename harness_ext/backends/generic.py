"""Any harness model: lm-eval's own calls, with nothing edited inside the model."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, ClassVar

from lm_eval.api.instance import Instance
from lm_eval.api.model import hash_args

from harness_ext.backends.calls import GENERATE, Call, Completion, Finish
from harness_ext.backends.markers import markers_of
from harness_ext.backends.patching import patched
from harness_ext.backends.reasoning_budget import completed, generate_with_budget
from harness_ext.backends.weights import weights_digest
from harness_ext.core.outcomes import Missing, Outcome
from harness_ext.modifiers.contract import Modifier
from harness_ext.modifiers.edits import Edit
from harness_ext.modifiers.sites import ModelInfo

# For llguidance. Given the choice, a weak model writes white space to the last token.
JSON_SPACING: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_IDENTIFYING = {"model", "model_args", "base_url", "max_length", "max_gen_toks", "think_end_token"}


class GenericBackend:
    name: ClassVar[str] = "other"

    def __init__(self, lm: Any) -> None:
        self.lm = lm

    @classmethod
    def build(
        cls, model_class: Any, arguments: dict[str, Any], modifiers: Sequence[Modifier]
    ) -> Any:
        """Build the harness model, ready for these modifiers."""
        return model_class.create_from_arg_obj(arguments)

    @property
    def model_info(self) -> ModelInfo | None:
        return None

    def fingerprint(self) -> object:
        """Give what tells this model from others of its class, beyond its arguments."""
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
        """Keep the edits that act inside the model in force, until the block ends.

        It gives a function that raises if the model has run and one of the edits has not.
        """
        return nullcontext(lambda: None)

    def answer(
        self, kind: str, calls: Sequence[Call], finish: Finish, reasoning_tokens: int
    ) -> None:
        """Pass each call's result to `finish`, once: a likelihood, or a `Completion`."""
        if kind != GENERATE:
            self.run(kind, calls, finish)
            return

        def as_the_stock_model(call: Call, result: str | Completion) -> None:
            text = result if isinstance(result, str) else result.text
            failed = completed(self.lm, call, result).outcome.missing == Missing.EMPTY_FROM_API
            finish(call, Completion(text, Outcome(Missing.EMPTY_FROM_API if failed else None)))

        if others := [call for call in calls if not call.reads_reasoning]:
            self.run(kind, others, as_the_stock_model)
        if ours := [call for call in calls if call.reads_reasoning]:
            # Once the markers know of think_end_token, the reasoning can stay in the reply.
            markers_of(self.lm)
            strips = getattr(self.lm, "think_end_token", None)
            with patched(self.lm, "think_end_token", None) if strips else nullcontext():
                generate_with_budget(
                    self.lm, ours, finish, partial(self.run, kind), reasoning_tokens
                )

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
            early.finish(call, result)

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
        self._finish, self._finished = finish, set[Call]()
        self._calls = defaultdict(list)
        for call, instance in zip(calls, instances, strict=True):
            self._calls[hash_args(kind, instance.args)].append(call)

    def add_partial(self, kind: str, args: Sequence[Any], result: Any) -> None:
        # Of several samples with the same arguments, there is no telling which this is.
        if len(calls := self._calls.get(hash_args(kind, args), [])) == 1:
            self.finish(calls[0], result)

    def finish(self, call: Call, result: Any) -> None:
        if call not in self._finished:
            self._finished.add(call)
            self._finish(call, result)
