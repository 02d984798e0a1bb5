"""One reply in the making: its tokens, its constraint, and when it is over."""

from collections.abc import Collection
from typing import Any

import numpy as np
from llguidance import LLMatcher
from lm_eval.models.utils import handle_stop_sequences, postprocess_generated_text

from harness_ext.backends.calls import Call, Completion
from harness_ext.backends.hf.constraints import Grammars, ReplyConstraint
from harness_ext.backends.markers import markers_of
from harness_ext.core.outcomes import Outcome
from harness_ext.core.reasoning import LONGEST_MARKER, strip_reasoning
from harness_ext.errors import UserError


class DecodingRow:
    """Encodes, stops and decodes as lm-eval's `hf` model does for a batch of one."""

    def __init__(
        self,
        lm: Any,
        call: Call,
        until: list[str],
        new_tokens: int,
        end_tokens: Collection[int],
        grammars: Grammars,
    ) -> None:
        self.call, self.new_tokens = call, new_tokens
        self._lm, self._end_tokens = lm, end_tokens
        room = lm.max_length - (new_tokens if lm.backend == "causal" else 0)
        if room <= 0 or new_tokens <= 0:
            raise UserError(f"Set max_gen_toks between 1 and the model's {lm.max_length} tokens.")
        ids, _ = lm.tok_batch_encode([call.args[0]], "left", room, lm.truncation)
        self.prompt = np.array(ids[0].tolist() or [lm.prefix_token_id], np.int32)
        self.tokens: list[int] = []
        self.done = self._ended = False
        end = lm.tok_decode(lm.eot_token_id, skip_special_tokens=False)
        self._stops = [stop for stop in handle_stop_sequences(list(until), end) if stop]
        self._lookback = max(LONGEST_MARKER // 2, *(len(s.encode()) + 1 for s in self._stops))
        self._markers = markers_of(lm)
        self._starts_in_reasoning = opens = self._markers.opens(call.args[0])
        self._constraint = ReplyConstraint(grammars, call.schema, call.patterns, opens)

    @property
    def matchers(self) -> list[LLMatcher]:
        """The constraints on the next token."""
        return self._constraint.matchers

    def add(self, token: int) -> None:
        matchers = self.matchers
        self._constraint.add(token)
        self.tokens.append(token)
        tail = self._decode(self.tokens[-self._lookback :])
        if self._constraint.is_reasoning:
            closed = token == self._lm.think_end_token or strip_reasoning(tail, True) is not None
            self._constraint.is_reasoning = not closed
        self._ended = (
            token in self._end_tokens
            or any(matcher.is_stopped() for matcher in matchers)
            or self._is_complete(tail, token)
        )
        self.done = self._ended or len(self.tokens) >= self.new_tokens
        if self.done:
            self._constraint.close()

    def add_forced(self) -> None:
        """Add the tokens that the constraint leaves no choice about, without asking the model."""
        for token in self.matchers[0].compute_ff_tokens() if self.matchers else ():
            if not self.done:
                self.add(token)

    def completion(self) -> Completion:
        counts: Any = {"input_tokens": len(self.prompt), "output_tokens": len(self.tokens)}
        return Completion(
            self._text(), Outcome(finish_reason="stop" if self._ended else "length", **counts)
        )

    def _text(self) -> str:
        tokens, end = self.tokens, self._lm.think_end_token
        if self.call.reads_reasoning and not end:
            text = self._markers.decode(tokens)
        elif isinstance(end, int):
            start = len(tokens) - tokens[::-1].index(end) if end in tokens else 0
            text, end = self._lm.tok_decode(tokens[start:]).lstrip(), None
        else:
            text = self._lm.tok_decode(tokens)
        return str(postprocess_generated_text(text, self._stops, end))

    def _decode(self, tokens: list[int]) -> str:
        return self._markers.standardise(self._lm.tokenizer.decode(tokens))

    def _is_complete(self, tail: str, token: int) -> bool:
        stopped = any(stop in tail for stop in self._stops)
        if stopped and not self._lm.think_end_token:
            return True  # lm-eval will cut the text here, inside reasoning or not.
        decode, early = self._decode, self.call.early_stop
        if not stopped and not (early and early.last_character in decode([token])):
            return False
        opens = self._starts_in_reasoning if stopped else self._markers.may_open(self.call.args[0])
        answer = strip_reasoning(decode(self.tokens), opens)
        if answer is None:
            return False
        return any(s in answer for s in self._stops) or bool(early and early.is_complete(answer))
