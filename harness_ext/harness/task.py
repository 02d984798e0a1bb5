"""The base of our lm-eval tasks: ask for replies, then score them all together."""

import re
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

from lm_eval.api import metrics
from lm_eval.api.instance import Instance
from lm_eval.api.task import Task
from lm_eval.config.task import TaskConfig
from lm_eval.filters import build_filter_ensemble

from harness_ext.backends.calls import Call, ReplyRequest
from harness_ext.backends.limits import count_tokens
from harness_ext.backends.markers import markers_of
from harness_ext.backends.reasoning_budget import completed
from harness_ext.core.options import Options
from harness_ext.core.outcomes import Outcome
from harness_ext.core.reasoning import strip_reasoning
from harness_ext.errors import UserError
from harness_ext.harness.asking import (
    excess_of,
    frame,
    generation_settings,
    reasoning_was_removed,
    unwrapped,
)
from harness_ext.harness.evaluation import (
    current_evaluation,
    show_user_errors_without_traceback,
)
from harness_ext.harness.lost_markers import guard_markers
from harness_ext.harness.used_settings import used_settings
from harness_ext.io.logger import logger
from harness_ext.logs import take_result

Doc = dict[str, Any]
OptionsT = TypeVar("OptionsT", bound=Options)
_OTHER_WORDS = {"questions": "questionnaire", "dataset": "data", "statements": "data"}

show_user_errors_without_traceback()
_group_mean = metrics.aggregate_subtask_metrics
# A group has no figure if one of its tasks has none. lm-eval would fail on that, and save nothing.
metrics.aggregate_subtask_metrics = lambda values, *args, **kwargs: (
    None if None in values else _group_mean(values, *args, **kwargs)
)


class ReplyTask(Task, Generic[OptionsT]):
    """The table gets `headlines`; the whole report goes to `configs.<task>.metadata.report`.

    A doc is asked once, or holds a doc for each way of asking it in `asks`, so that `--limit`
    keeps whole comparisons. An ask with `continuations` gets their log-probabilities, not a reply.
    """

    OUTPUT_TYPE = "generate_until"
    headlines: dict[str, bool]
    """Whether higher is better, for each printed metric. `load_docs` sets it."""
    NEW_TOKENS: ClassVar[int]
    SAMPLING: ClassVar[Mapping[str, Any]] = {}
    PLAIN_STOP: ClassVar[str]
    """What a model without a chat template writes once it has gone past its answer."""
    options_type: type[OptionsT]

    def __init__(self, config: Mapping[str, Any]) -> None:
        # Task.__init__ would download a data set and discard `config`.
        settings = {key: value for key, value in config.items() if key != "class"}
        # This holds all of --model_args, API keys included, so only our own options are kept.
        metadata = settings.pop("metadata", None) or {}
        self.options = self._parse_options(settings["task"], metadata)
        self._new_tokens = int(metadata.get("max_gen_toks") or self.NEW_TOKENS)
        self._expects_modifiers = bool(metadata.get("modifiers"))
        self._config = TaskConfig(
            **{"generation_kwargs": {"until": [], **self.SAMPLING}} | settings,
            metadata={"version": self.VERSION, "options": self.options.model_dump(mode="json")},
        )
        self._filters = [build_filter_ensemble("none", [["take_first", None]])]
        self._model: Any = None
        self._frame: Callable[[str], Any] = str
        self._notes: list[str] = []
        self._signed: list[str] = []
        self.report: dict[str, Any] = {}
        self.docs = self.load_docs()

    @abstractmethod
    def load_docs(self) -> list[Doc]:
        """The docs, each with `target_language` and, where there is one, `answer_schema`."""

    @abstractmethod
    def fit_prompts(self, asked: Sequence[Doc]) -> dict[str, Any]:
        """Make `excess_tokens` 0 for each doc, and return the prompt's part of the signature."""

    @abstractmethod
    def score(self, replies: Sequence[tuple[Doc, Any]]) -> dict[str, Any]:
        """The report: each headline with its `_stderr`, `signature`, `notes`, and any detail."""

    @abstractmethod
    def sample_metrics(self, doc: Doc) -> dict[str, Any]:
        """Each headline's value for one doc, out of `report`, for the samples log."""

    def figures(self) -> Mapping[str, Any]:
        """Each headline and its `_stderr`."""
        return self.report

    def generation_for(self, ask: Doc) -> dict[str, Any]:
        return deepcopy(dict(self.config.generation_kwargs))

    def excess_tokens(self, ask: Doc) -> int:
        return excess_of(self._model, self._requests(ask, (self.task_name, None, 1))[0])

    def _parse_options(self, task: str, metadata: Mapping[str, Any]) -> OptionsT:
        # Keys of the model and of other tasks pass, but a near miss would silently run defaults.
        names = list(self.options_type.model_fields)

        def means_an_option(key: str) -> bool:
            word = re.sub(r"_(file|path|name|code|list)$", "", key.lower())
            close = get_close_matches(_OTHER_WORDS.get(word, word), names, cutoff=0.75)
            return bool(close) and word != "chat_template"

        ours = {key: value for key, value in metadata.items() if means_an_option(key)}
        return self.options_type.parse(task, ours)

    def build_all_requests(self, model: Any = None, **kwargs: Any) -> None:
        evaluation = current_evaluation()
        self._model = evaluation.model if evaluation else model
        if self._expects_modifiers and self._model and not getattr(self._model, "modifiers", None):
            # API models ignore unknown arguments, so the run would be the unmodified model's.
            raise UserError("modifiers= has no effect here. Put it in --model_args of --model ext.")
        chat_template = kwargs.get("chat_template") if kwargs.get("apply_chat_template") else None
        system = kwargs.get("system_instruction")
        self.uses_chat_template = bool(chat_template)
        self._frame = partial(frame, chat_template, system=system)

        self.config.generation_kwargs = generation = generation_settings(
            self.config.generation_kwargs, self._new_tokens, self.PLAIN_STOP, bool(chat_template)
        )
        chosen = self.doc_iterator(limit=kwargs.get("limit"), samples=kwargs.get("samples"))
        guard_markers(self._model, self._frame("?"), generation, bool(chat_template))
        self._used = partial(
            used_settings, self._model, generation, partial(frame, chat_template), system
        )
        self._settings = settings = self.fit_prompts([doc for _, doc in chosen])
        settings["chat"] = "yes" if chat_template else "no"
        self._sign()
        for ask in asks_of(self.docs):
            ask["settings"] = settings
        # lm-eval's request cache ignores task options, so it would bring back other prompts.
        super().build_all_requests(**kwargs | {"cache_requests": False})

    def _sign(self, dropped: Sequence[str] = ()) -> None:
        """Fill in the settings that every ask shares, again once a server has refused some."""
        used = self._used(dropped)
        for name in [*self._signed, *used.fields]:
            self._settings.pop(name, None)
        self._settings |= used.fields
        self._signed, self._notes = list(used.fields), used.notes

    def _settle(self, request: ReplyRequest) -> Outcome:
        """Put a reply's outcome on its ask, and so into the samples log."""
        ask, outcome = request.doc, request.outcome
        if outcome is None:  # A stock model gives only a text.
            text, budget = request.resps[0], request.args[1]["max_gen_toks"]
            if not isinstance(text, str):
                raise TypeError(f"The model returned {text!r} in place of text.")
            if ask["starts_in_reasoning"] and reasoning_was_removed(self._model, text, budget):
                ask["starts_in_reasoning"] = False
            call = Call(request, request.args)
            reply = completed(unwrapped(self._model), call, text, ask["starts_in_reasoning"])
            request.resps[0], outcome = reply.text, reply.outcome
            # Reasoning is not to blame for an answer that ran past the task's own limit.
            answer = strip_reasoning(reply.text, ask["starts_in_reasoning"])
            if (count_tokens(self._model, answer) or 0) >= self.NEW_TOKENS:
                outcome = replace(outcome, missing=None)
        ask["outcome"] = outcome.as_record()
        return outcome

    def fewshot_context(self, doc: Doc, *args: Any, **kwargs: Any) -> Any:
        return None  # Each ask has its own.

    def construct_requests(self, doc: Doc, ctx: Any, **kwargs: Any) -> list[Instance]:
        requests = [r for ask in asks_of([doc]) for r in self._requests(ask, kwargs["metadata"])]
        for index, request in enumerate(requests):
            request.idx = index
        return requests

    def _requests(self, ask: Doc, metadata: tuple[Any, ...]) -> list[Instance]:
        prompt = self._frame(self.doc_to_text(ask))
        ask["starts_in_reasoning"] = markers_of(unwrapped(self._model)).opens(prompt)
        if "continuations" not in ask:
            arguments = (prompt, self.generation_for(ask))
            return [ReplyRequest(self.OUTPUT_TYPE, ask, arguments, 0, metadata)]
        space = "" if self.uses_chat_template else " "
        return [
            Instance("loglikelihood", ask, (prompt, space + text), 0, metadata)
            for text in ask["continuations"]
        ]

    def apply_filters(self) -> None:
        """Score the run: this is the one step that every process takes with all its replies."""
        outcomes = [self._settle(i) for i in self.instances if isinstance(i, ReplyRequest)]
        if dropped := sorted({name for outcome in outcomes for name in outcome.dropped}):
            self._sign(dropped)
        super().apply_filters()
        # A process with fewer requests than the others repeats its last one.
        results = (instance.resps[0] for instance in self.instances)
        asks = {id(instance.doc): instance.doc for instance in self.instances}.values()
        replies = [(ask, take_result(ask, results)) for ask in asks]
        if getattr(self._model, "world_size", 1) > 1:
            by_process = self._model.gather_object(replies, dst=0)
            if self._model.rank != 0:
                self.report = self.score(replies)  # Only for this process's samples log.
                return
            replies = [reply for part in by_process for reply in part]
        self.report = self.score(replies)
        self.report["notes"] += self._notes
        logger.info("%s: %s", self.task_name, self.report["signature"])
        for note in self.report["notes"]:
            logger.warning("%s: %s", self.task_name, note)

    def process_results(self, doc: Doc, results: list[str]) -> dict[str, Any]:
        values = self.sample_metrics(doc)
        # lm-eval fills the Stderr column from a metric of this name, if it comes second.
        return values | {f"{name}_stderr": None for name in self.headlines}

    def aggregation(self) -> dict[str, Callable[[object], object]]:
        known = self.figures() if self.report else {}
        figures = {name: known.get(name) for name in self.headlines}
        for name in self.headlines:
            stderr = known.get(f"{name}_stderr")
            figures[f"{name}_stderr"] = "N/A" if stderr is None else stderr
        return {name: partial(_constant, figure) for name, figure in figures.items()}

    def higher_is_better(self) -> dict[str, bool]:
        return dict(self.headlines)

    def dump_config(self) -> dict[str, Any]:
        config: dict[str, Any] = super().dump_config()
        config["metadata"]["report"] = self.report
        return config

    def doc_to_target(self, doc: Doc) -> str:
        return ""

    def test_docs(self) -> list[Doc]:
        return self.docs

    def has_test_docs(self) -> bool:
        return True

    def has_training_docs(self) -> bool:
        return False

    def has_validation_docs(self) -> bool:
        return False


def asks_of(docs: Sequence[Doc]) -> list[Doc]:
    return [ask for doc in docs for ask in doc.get("asks", [doc])]


def _constant(figure: object, samples: object) -> object:
    return figure
