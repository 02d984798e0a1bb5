"""Putting a benchmark's items to a harness model, for an lm-eval task and for our own commands."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from lm_eval.api.instance import Instance

from harness_ext.backends.calls import GENERATE, Call, Completion, ReplyRequest
from harness_ext.backends.limits import count_tokens
from harness_ext.backends.markers import markers_of
from harness_ext.backends.reasoning_budget import completed
from harness_ext.core.benchmark import Benchmark
from harness_ext.core.reasoning import strip_reasoning
from harness_ext.core.reply import Item, Json, Reply
from harness_ext.errors import UserError
from harness_ext.harness import asking
from harness_ext.harness.lost_markers import guard_markers
from harness_ext.harness.used_settings import UsedSettings, used_settings


class Asker:
    """`model` is None when requests are only being counted."""

    def __init__(
        self,
        kind: type[Benchmark],
        model: Any,
        chat_template: Callable[..., Any] | None,
        system: str | None,
        generation: Json,
        new_tokens: int | None = None,
    ) -> None:
        self._kind, self._model, self._template, self._system = kind, model, chat_template, system
        self._lm, chat = asking.unwrapped(model), bool(chat_template)
        if (
            chat
            and model
            and not asking.own_chat_template(model)
            and getattr(self._lm, "tokenizer", None)
        ):
            raise UserError("This model has no chat template. Leave --apply_chat_template out.")
        if not chat and asking.is_chat_api(model):
            raise UserError("A chat API takes only messages. Add --apply_chat_template.")
        self.generation = asking.generation_settings(
            generation, new_tokens or kind.max_tokens, kind.stop, chat
        )
        guard_markers(model, self.frame("?"), self.generation, chat)

    def frame(self, text: str) -> Any:
        return asking.frame(self._template, text, self._system)

    def used_settings(self, dropped: Sequence[str] = ()) -> UsedSettings:
        frame = partial(asking.frame, self._template)
        return used_settings(self._model, self.generation, frame, self._system, dropped)

    def requests(
        self, item: Item, doc: Json, metadata: tuple[object, ...] = ("", None, 1)
    ) -> list[Instance]:
        """Make one request for a reply, or one for each continuation."""
        if item.messages and self._template:
            prompt = asking.frame_turns(self._template, item.messages, self._system)
        else:
            prompt = self.frame(item.prompt)
        if item.continuations:
            texts = (text if self._template else f" {text}" for text in item.continuations)
            return [Instance("loglikelihood", doc, (prompt, text), 0, metadata) for text in texts]
        generation = asking.for_sample(self._model, deepcopy(self.generation), item.sample)
        if item.stop and generation["until"] == [self._kind.stop]:
            generation["until"] = [item.stop]
        request = ReplyRequest(GENERATE, doc, (prompt, generation), 0, metadata)
        request.early_stop = self._kind.early_stop
        return [request]

    def excess_tokens(self, item: Item) -> int:
        return asking.excess_of(self._model, self.requests(item, item.as_record())[0])

    def reply(self, item: Item, requests: Sequence[Instance]) -> Reply:
        """Read what lm-eval has left on an item's requests."""
        request = requests[0]
        opens = markers_of(self._lm).opens(request.args[0])
        if not isinstance(request, ReplyRequest):
            return Reply(item, "", opens, logprobs=tuple(float(r.resps[0][0]) for r in requests))
        if not isinstance(text := request.resps[0], str):
            raise TypeError(f"The model returned {text!r} in place of text.")
        if request.outcome is not None:
            return Reply(item, text, opens, request.outcome)
        # A stock model gives only a text.
        opens = opens and not asking.reasoning_was_removed(
            self._model, text, self.generation["max_gen_toks"]
        )
        done = completed(self._lm, Call(request, request.args), text, opens)
        request.resps[0], outcome = done.text, done.outcome
        # Reasoning is not to blame for an answer that ran past the benchmark's own limit.
        if (
            count_tokens(self._model, strip_reasoning(done.text, opens)) or 0
        ) >= self._kind.max_tokens:
            outcome = replace(outcome, missing=None)
        return Reply(item, done.text, opens, outcome)

    def ask(self, items: Mapping[str, Item], on_reply: Callable[[str, Reply], None]) -> None:
        """Ask an `ext` model now. `on_reply` gets each key with its reply as it arrives."""

        def arrived(request: Instance, completion: Completion) -> None:
            key, opens = request.doc["key"], markers_of(self._lm).opens(request.args[0])
            on_reply(key, Reply(items[key], completion.text, opens, completion.outcome))

        metadata = (self._kind.name, None, 1)
        requests = [
            self.requests(item, item.as_record() | {"key": key}, metadata)[0]
            for key, item in items.items()
        ]
        self._model.generate_until(requests, on_result=arrived)
