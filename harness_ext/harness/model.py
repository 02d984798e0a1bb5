"""`--model ext`: any harness model, under a stack of modifiers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self
from uuid import uuid4

from lm_eval.api.instance import Instance
from lm_eval.api.model import LM, hash_args
from lm_eval.api.registry import get_model

from harness_ext.backends.calls import (
    GENERATE,
    REASONING_TOKENS,
    Call,
    Completion,
    ReplyRequest,
)
from harness_ext.backends.selection import backend_for
from harness_ext.backends.support import SUPPORTED
from harness_ext.backends.weights import local_checkpoints
from harness_ext.core.identity import model_key, shaping_replies
from harness_ext.core.outcomes import Outcome, Tally, require_a_reply
from harness_ext.errors import UserError
from harness_ext.harness.arguments import parse_arguments, split_arguments
from harness_ext.harness.evaluation import current_evaluation, show_user_errors_without_traceback
from harness_ext.harness.reply_cache import ReplyCache, bypass_stock_cache
from harness_ext.harness.stack import Stack
from harness_ext.io.digest import digest
from harness_ext.io.logger import logger
from harness_ext.io.model_args import without_secrets
from harness_ext.io.redaction import guard
from harness_ext.modifiers.contract import Modifier

OnResult = Callable[[Instance, Completion], None]

show_user_errors_without_traceback()


class ExtLM(LM):
    """Wraps `base`: a harness model's name, built with the other arguments, or such a model.

    `modifiers` is a list of `Modifier` objects, or names joined by `+` whose options are the
    arguments called `NAME.option`, or `ALIAS.option` for one that is named as `NAME:ALIAS`.
    `plugins` names plugin files in the same way.
    `reasoning_tokens` is what a model may spend on reasoning, on top of the answer's limit.
    `score_missing` lets lm-eval's own tasks take a missing reply for an empty one.
    """

    def __init__(
        self,
        base: str | LM = "hf",
        modifiers: str | Sequence[Modifier] | None = None,
        plugins: str | None = None,
        reasoning_tokens: int = REASONING_TOKENS,
        score_missing: bool = False,
        **arguments: Any,
    ) -> None:
        super().__init__()
        guard(arguments)
        if type(reasoning_tokens) is not int or reasoning_tokens < 0:
            raise UserError(f"reasoning_tokens is {reasoning_tokens!r}. Give a whole number.")
        if not isinstance(score_missing, bool):
            raise UserError(f"score_missing is {score_missing!r}. Give true or false.")
        self._reasoning_tokens, self._score_missing = reasoning_tokens, score_missing
        self._keeps_samples, self._scored_missing = False, list[str]()
        self.modifiers, arguments = split_arguments(
            {"modifiers": modifiers, "plugins": plugins, **arguments}
        )
        model_class = model_class_of(base) if isinstance(base, str) else type(base)
        backend_class = backend_for(model_class)
        self._base_name = base if isinstance(base, str) else model_class.__name__
        for modifier in self.modifiers:
            modifier.require(SUPPORTED[backend_class.name], self._base_name)
        self._descriptions = [modifier.describe() for modifier in self.modifiers]
        self._arguments = arguments
        self._recorded_arguments: Mapping[str, Any] | None = None
        if isinstance(base, str):
            base = backend_class.build(model_class, arguments, self.modifiers)
        elif arguments:
            raise UserError(f"The base model is already built, so {min(arguments)} cannot be set.")
        self.base: Any = base
        self._rank, self._world_size = self.base.rank, self.base.world_size
        self._device = self.base.device
        self.backend = backend_class(base)
        self.stack = Stack(self.modifiers, self.backend)
        self._cache: ReplyCache | None = None

    @classmethod
    def create_from_arg_obj(
        cls, arg_dict: Mapping[str, Any], additional_config: Mapping[str, Any] | None = None
    ) -> Self:
        flags = {k: v for k, v in (additional_config or {}).items() if v is not None}
        model = cls(**flags | dict(arg_dict))
        model._recorded_arguments = without_secrets(arg_dict)
        return model

    @classmethod
    def create_from_arg_string(
        cls, arg_string: str, additional_config: Mapping[str, Any] | None = None
    ) -> Self:
        return cls.create_from_arg_obj(parse_arguments(arg_string), additional_config)

    def with_modifiers(self, modifiers: Sequence[Modifier], name: str = "") -> "ExtLM":
        """Put the same loaded model under another stack, for one cell of a suite.

        `name` keeps its cached replies apart. Samples are cached too, so that the cell resumes.
        """
        other = ExtLM(self.base, modifiers, None, self._reasoning_tokens, self._score_missing)
        other.backend = other.stack.backend = self.backend  # With all that it has found out.
        other._keeps_samples = True
        other._base_name, other._arguments = self._base_name, self._arguments | {"name": name}
        return other

    def generate_until(
        self, requests: list[Instance], on_result: OnResult | None = None
    ) -> list[str]:
        """Reply to the requests. `on_result` gets each with its reply, once, as it arrives."""
        replies: list[Completion] = self._answer(GENERATE, requests, on_result)
        for request, reply in zip(requests, replies, strict=True):
            if isinstance(request, ReplyRequest):
                request.outcome = reply.outcome
        if requests and not on_result:
            self._check_missing(requests, [reply.outcome for reply in replies])
        return [reply.text for reply in replies]

    def _check_missing(self, requests: Sequence[Instance], outcomes: Sequence[Outcome]) -> None:
        """Refuse a run with no reply at all, or whose task would take a failure for an answer."""
        require_a_reply(outcomes)
        lost = [
            (str(request.task_name), outcome)
            for request, outcome in zip(requests, outcomes, strict=True)
            if outcome.missing and not isinstance(request, ReplyRequest)
        ]
        if not lost:
            return
        tasks, failures = zip(*lost, strict=True)
        self._scored_missing += tasks
        problem = (
            f"{len(lost)} replies of {', '.join(sorted(set(tasks))[:3])} are missing "
            f"{Tally.of(failures).explain()}"
        )
        if not self._score_missing:
            raise UserError(
                f"{problem} Or add score_missing=true to --model_args, to count them as wrong."
            )
        logger.warning("%s They count as wrong.", problem)

    def loglikelihood(self, requests: list[Instance]) -> list[tuple[float, bool]]:
        return self._answer("loglikelihood", requests)

    def loglikelihood_rolling(self, requests: list[Instance]) -> list[float]:
        return self._answer("loglikelihood_rolling", requests)

    def modified_args(self, request: Instance) -> tuple[Any, ...]:
        """Give a request's arguments as the base model will get them."""
        return self.stack.call(request).args

    def _answer(
        self, kind: str, requests: Sequence[Instance], on_result: OnResult | None = None
    ) -> list[Any]:
        run = current_evaluation()
        if not (run and run.requests):
            self.stack.check(requests)
        elif kind == run.requests[0].request_type:
            self.stack.check(run.requests)

        namespace = self.identity() if self._cache else None
        earlier_namespace = (
            self._format_1_identity() if self._cache and self._cache.has_format_1 else None
        )
        keys: list[str] = []
        results: dict[str, Any] = {}
        key_of: dict[Call, str] = {}
        waiting: dict[str, list[Instance]] = defaultdict(list)
        by_language: dict[str | None, list[Call]] = defaultdict(list)
        for request in requests:
            call, language = self.stack.call(request), self.stack.language(request)
            keys.append(key := self._key(kind, call, [namespace, language]))
            waiting[key].append(request)
            if key not in results:
                earlier = earlier_namespace and self._key(kind, call, [earlier_namespace, language])
                results[key] = (
                    self._cache.get(key, earlier, self._reasoning_tokens) if self._cache else None
                )
                if results[key] is None:
                    key_of[call] = key
                    by_language[language].append(call)

        def announce(key: str) -> None:
            if on_result:
                for request in waiting.pop(key, ()):
                    on_result(request, results[key])

        def finish(check_fired: Callable[[], None], call: Call, result: Any) -> None:
            check_fired()  # Before the cache can take an unmodified reply for a modified one.
            results[key_of[call]] = result
            if self._cache and not self._is_unique(kind, call):
                self._cache.put(key_of[call], result, self._reasoning_tokens)
            announce(key_of[call])

        try:
            if by_language:
                self.backend.prepare(kind)
            for language, calls in by_language.items():
                with self.backend.applying(self.stack.edits(language)) as check_fired:
                    finishing = partial(finish, check_fired)
                    self.backend.answer(kind, calls, finishing, self._reasoning_tokens)
        finally:
            if self._cache:
                self._cache.flush()
        for key in list(waiting):
            announce(key)
        return [results[key] for key in keys]

    def _key(self, kind: str, call: Call, context: Sequence[object]) -> str:
        """Make a key that is equal for requests with one answer."""
        if self._is_unique(kind, call):
            return uuid4().hex
        parts = [*context, call.schema, call.patterns, bool(call.early_stop), *call.args]
        if _is_sampled(kind, call):
            parts += [call.instance.task_name, call.instance.doc_id, call.instance.idx]
        # Cache format 1 has these under the plain key, with markers lost or another's schema.
        if call.schema or (call.reads_reasoning and self.backend.name != "openai"):
            parts.append("whole")
        # Under the plain key, a continuation may have been scored at another's positions.
        if kind == "loglikelihood" and self.backend.name in ("hf", "vllm"):
            parts.append("own positions")
        # Under the plain key, a reply may have been cut short by its batch's padding.
        if kind == GENERATE and self.backend.name == "hf" and "max_length" in call.args[1]:
            parts.append("alone")
        return str(hash_args(kind, parts))

    def _is_unique(self, kind: str, call: Call) -> bool:
        return _is_sampled(kind, call) and not (self._keeps_samples and call.reads_reasoning)

    def identity(self) -> str:
        """Hash all that shapes a reply besides the request, down to the modifiers' source code."""
        arguments = shaping_replies(self._arguments)
        fingerprint = self.backend.fingerprint()
        # Another backend may load files that it does not show us.
        if self.backend.name == "other" and (files := local_checkpoints(arguments)):
            fingerprint = [fingerprint, files]
        if not (arguments or fingerprint):
            fingerprint = uuid4().hex  # Nothing tells this model from another of its class.
        return model_key(self._base_name, arguments, fingerprint, self._descriptions)

    def _format_1_identity(self) -> str | None:
        """Hash an unmodified model as cache format 1 did, with the device among its arguments."""
        placed = {k: v for k, v in self._arguments.items() if k in ("device", "trust_remote_code")}
        arguments = shaping_replies(self._arguments) | placed
        return (
            None
            if self.modifiers
            else digest([self._base_name, arguments, self.backend.fingerprint(), []], 32)
        )

    def set_cache_hook(self, cache_hook: Any) -> None:
        self._cache = None if cache_hook.dbdict is None else ReplyCache(cache_hook.dbdict.filename)

    def get_model_info(self) -> dict[str, Any]:
        """Describe the model, for `config` in the results file."""
        info: dict[str, Any] = getattr(self.base, "get_model_info", dict)()
        if self._recorded_arguments is not None:
            info["model_args"] = self._recorded_arguments
        if self._scored_missing:
            info["missing_scored_as_wrong"] = dict(Counter(self._scored_missing))
        return info | {"base": self._base_name, "modifiers": self._descriptions}

    def apply_chat_template(
        self, chat_history: list[dict[str, str]], add_generation_prompt: bool = True
    ) -> Any:
        return self.stack.render(chat_history, add_generation_prompt)

    def chat_template(self, chat_template: bool | str = False) -> Any:
        return self.base.chat_template(chat_template)

    @property
    def tokenizer_name(self) -> Any:
        return self.base.tokenizer_name

    def all_gather(self, tensor: Any) -> Any:
        return self.base.all_gather(tensor)

    def gather_object(self, obj: Any, dst: int = 0) -> Any:
        return self.base.gather_object(obj, dst)

    def barrier(self) -> None:
        self.base.barrier()

    def __getattr__(self, name: str) -> Any:
        if "base" not in vars(self) or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.base, name)


bypass_stock_cache(ExtLM)


def model_class_of(name: str) -> Any:
    try:
        return get_model(name)
    except ValueError as error:
        raise UserError(f"base={name}: {error}") from None
    except ModuleNotFoundError as error:
        raise UserError(f"base={name} needs the package {error.name}. Install it.") from None


def _is_sampled(kind: str, call: Call) -> bool:
    settings = call.args[1] if kind == GENERATE else {}
    return bool(settings.get("do_sample") or settings.get("temperature"))
