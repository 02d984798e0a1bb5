"""Holding a reply to a JSON schema, through llguidance."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from llguidance import LLMatcher
from llguidance.hf import from_tokenizer

from harness_ext.errors import UserError


class Grammars:
    """Compiles each schema once for one tokenizer."""

    def __init__(self, tokenizer: Any, end_tokens: Sequence[int]) -> None:
        if tokenizer.unk_token_id in tokenizer.encode('{"}', add_special_tokens=False):
            raise UserError("This model's tokenizer cannot write JSON. Drop the JSON constraint.")
        try:
            self._tokenizer = from_tokenizer(tokenizer, eos_token=list(end_tokens))
        except ValueError as error:
            raise UserError(f"llguidance cannot use this model's tokenizer: {error}") from None
        self._compiled: dict[str, LLMatcher] = {}

    def matcher(self, schema: Mapping[str, Any]) -> LLMatcher:
        if (text := json.dumps(schema)) not in self._compiled:
            # Fixed spacing: given the choice, a weak model writes white space to the last token.
            grammar = LLMatcher.grammar_from_json_schema(
                text, {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
            )
            if problem := LLMatcher.validate_grammar(grammar, self._tokenizer):
                raise UserError(f"The answer's JSON schema cannot be enforced: {problem}")
            self._compiled[text] = LLMatcher(self._tokenizer, grammar, log_level=0)
        return self._compiled[text].deep_copy()


def constrain(logits: torch.Tensor, matchers: Sequence[LLMatcher | None]) -> torch.Tensor:
    """Rule out, in each row, the tokens that its matcher does not allow next."""
    if all(matcher is None for matcher in matchers):
        return logits
    forbidden = np.zeros(logits.shape, bool)
    for row, matcher in zip(forbidden, matchers, strict=True):
        if matcher is not None:
            allowed = np.frombuffer(matcher.compute_logit_bias(), np.uint8)[: len(row)]
            row[: len(allowed)], row[len(allowed) :] = allowed == 0, True
    return logits.masked_fill(torch.from_numpy(forbidden).to(logits.device), -torch.inf)
