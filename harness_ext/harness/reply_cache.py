"""`--use_cache` for the `ext` model.

lm-eval keys its cache on the prompt alone and answers hits before the model is asked. We switch
that off for `ext`, and keep a table of our own in the same file that stock models never read.
"""

import json
from typing import Any

from lm_eval.api.model import CachingLM
from sqlitedict import SqliteDict

_TABLE = "harness_ext_format_1"


class ReplyCache:
    def __init__(self, path: str) -> None:
        self._table = SqliteDict(
            path, _TABLE, autocommit=True, encode=json.dumps, decode=json.loads
        )

    def get(self, key: str) -> Any:
        result = self._table.get(key)
        return tuple(result) if isinstance(result, list) else result

    def put(self, key: str, result: Any) -> None:
        # lm-eval gives an API's null content as "". That failure must not outlive the run.
        if result != "":
            self._table[key] = result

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
