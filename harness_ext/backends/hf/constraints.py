"""Holding a reply to a JSON schema or a regular expression, through llguidance."""

import json
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from llguidance import LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer

from harness_ext.backends.generic import JSON_SPACING
from harness_ext.errors import UserError

_NO_TOKEN = (
    "Between them, the modifiers and the generation settings rule out every token. Drop a "
    "modifier, or a setting such as min_new_tokens or suppress_tokens."
)


class Grammars:
    """Compiles each constraint once for one tokenizer."""

    def __init__(self, tokenizer: Any, end_tokens: Sequence[int]) -> None:
        self._tokenizer, self._end_tokens = tokenizer, end_tokens
        self._compiled: dict[str, LLMatcher] = {}

    def json(self, schema: Mapping[str, Any]) -> LLMatcher:
        if self._tokenizer.unk_token_id in self._tokenizer.encode('{"}', add_special_tokens=False):
            raise UserError("This model's tokenizer cannot write JSON. Drop the JSON constraint.")
        grammar = LLMatcher.grammar_from_json_schema(json.dumps(schema), JSON_SPACING)
        return self._matcher(grammar)

    def regex(self, pattern: str) -> LLMatcher:
        return self._matcher(LLMatcher.grammar_from_regex(pattern))

    @cached_property
    def _vocabulary(self) -> LLTokenizer:
        return _vocabulary(self._tokenizer, self._end_tokens)

    def _matcher(self, grammar: str) -> LLMatcher:
        if grammar not in self._compiled:
            if problem := LLMatcher.validate_grammar(grammar, self._vocabulary):
                first, *rest = problem.splitlines()
                cause = first + "".join(line[6:] for line in rest if line.startswith("error:"))
                raise UserError(f"A modifier's constraint cannot be enforced: {cause}. Mend it.")
            self._compiled[grammar] = LLMatcher(self._vocabulary, grammar, log_level=0)
        return self._compiled[grammar].deep_copy()


class ReplyConstraint:
    """Follows one reply through its constraints. Reasoning that the prompt opened is left free."""

    def __init__(
        self,
        grammars: Grammars,
        schema: Mapping[str, Any] | None,
        patterns: Sequence[str],
        is_reasoning: bool,
    ) -> None:
        self._grammars, self._schema, self._patterns = grammars, schema, patterns
        self.is_reasoning = is_reasoning
        self._matchers: list[LLMatcher] | None = None

    @property
    def matchers(self) -> list[LLMatcher]:
        """The constraints on the next token."""
        if self.is_reasoning:
            return []
        if self._matchers is None:
            self._matchers = [self._grammars.json(self._schema)] if self._schema else []
            self._matchers += map(self._grammars.regex, self._patterns)
        return self._matchers

    def allows(self, token: int) -> bool:
        return all(matcher.validate_tokens([token]) for matcher in self.matchers)

    def add(self, token: int) -> None:
        if not all(matcher.consume_token(token) for matcher in self.matchers):
            raise UserError(_NO_TOKEN)

    def close(self) -> None:
        """Free the matchers of a reply that is over."""
        self._matchers = []


def constrain(logits: torch.Tensor, by_row: Sequence[Sequence[LLMatcher]]) -> torch.Tensor:
    """Rule out, in each row, the tokens that any of its matchers does not allow next."""
    if not any(by_row):
        return logits
    # A bit for each token, which is an eighth as much to copy to the device.
    allowed = np.full((len(logits), -(-logits.shape[1] // 8)), 255, np.uint8)
    for row, matchers in zip(allowed, by_row, strict=True):
        for matcher in matchers:
            bits = np.frombuffer(matcher.compute_bitmask(), np.uint8)[: len(row)]
            row[: len(bits)] &= bits
            row[len(bits) :] = 0
    packed = torch.from_numpy(allowed).to(logits.device).flatten().int()
    forbidden = _cleared_bits(logits.device).index_select(0, packed).view(torch.bool)
    logits = logits.masked_fill(forbidden.view(len(logits), -1)[:, : logits.shape[1]], -torch.inf)
    # remove_invalid_values turns minus infinity into the lowest number.
    if (logits.amax(-1) <= torch.finfo(logits.dtype).min).any():
        raise UserError(_NO_TOKEN)
    return logits


@cache
def _cleared_bits(device: torch.device) -> torch.Tensor:
    """Give for each byte eight booleans, as one number: which of its bits are 0."""
    bits = np.unpackbits(~np.arange(256, dtype=np.uint8), bitorder="little")
    return torch.from_numpy(bits.view(np.int64)).to(device)


def token_bytes(tokenizer: Any, size: int) -> list[bytes]:
    """List what each token writes, maybe part of a character. Special tokens write nothing."""
    vocabulary = _vocabulary(tokenizer, [tokenizer.eos_token_id])
    return [
        b""
        if n >= vocabulary.vocab_size or vocabulary.is_special_token(n)
        else vocabulary.decode_bytes([n])
        for n in range(size)
    ]


def _vocabulary(tokenizer: Any, end_tokens: Sequence[int]) -> LLTokenizer:
    try:
        return from_tokenizer(tokenizer, eos_token=list(end_tokens))
    except ValueError as error:
        raise UserError(f"llguidance cannot use this model's tokenizer: {error}") from None
