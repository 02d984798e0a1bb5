"""`--use_cache` for the `ext` model.

lm-eval keys its cache on the prompt alone and answers hits before the model is asked. We switch
that off for `ext`, and keep a table of our own in the same file that stock models never read.
"""

import json
from typing import Any

from lm_eval.api.model import CachingLM
from sqlitedict import SqliteDict

from harness_ext.backends.calls import Completion
from harness_ext.core.outcomes import Missing, Outcome

_TABLE = "harness_ext_format_{}"


class ReplyCache:
    """Format 2 holds each reply with its outcome. Format 1 holds texts, and is only read."""

    def __init__(self, path: str) -> None:
        self._earlier, self._table = (
            SqliteDict(
                path, _TABLE.format(n), autocommit=True, encode=json.dumps, decode=json.loads
            )
            for n in (1, 2)
        )
        self.has_format_1 = bool(self._earlier)

    def get(self, key: str, format_1_key: str | None, reasoning_tokens: int) -> Any:
        result = self._table.get(key)
        if result is None and format_1_key:
            result = self._earlier.get(format_1_key)
        if isinstance(result, str):
            return None if Outcome().given(result).missing else Completion(result)
        if not isinstance(result, dict):
            return tuple(result) if isinstance(result, list) else result
        if result.get("missing") and result["reasoning_tokens"] < reasoning_tokens:
            return None
        return Completion(result["text"], Outcome.read(result))

    def put(self, key: str, result: Any, reasoning_tokens: int) -> None:
        """Keep a result. Of missing replies, only reasoning that would run out again is kept."""
        if not isinstance(result, Completion):
            self._table[key] = result
        elif result.outcome.missing in (None, Missing.UNFINISHED_REASONING):
            reply = {"text": result.text, "reasoning_tokens": reasoning_tokens}
            self._table[key] = reply | result.outcome.as_record()

    def flush(self) -> None:
        self._table.commit()


def bypass_stock_cache(model_class: type) -> None:
    """Make CachingLM pass every request straight to models of this class."""
    cached_attribute = CachingLM.__getattr__

    def attribute(wrapper: Any, name: str) -> Any:
        if isinstance(model := vars(wrapper).get("lm"), model_class):
            return getattr(model, name)
        return cached_attribute(wrapper, name)

    CachingLM.__getattr__ = attribute
