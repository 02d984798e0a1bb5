"""Running a model on tokens of many rows, packed into one sequence.

The model sees a batch of one, with no padding and no cache. Only its attention function is
replaced, through transformers' AttentionInterface. A `Step` says what each token attends to.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from transformers import AttentionInterface

from harness_ext.backends.hf.layout import input_device

_NAME = "harness_ext_packed"
_IGNORED_ARGUMENTS = {"dropout", "position_ids", "cache_position", "use_cache", "return_dict"}


class UnsupportedAttention(Exception):
    """The model's attention does more than a `Step` does."""


class Step(ABC):
    """One forward pass. It keeps the keys and values that later ones need."""

    def __init__(self) -> None:
        self.windows: list[int | None] = []
        """The sliding window of each layer that has run."""

    @abstractmethod
    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """Take heads by tokens by features, and give tokens by heads by features."""

    def run(self, model: Any, tokens: ArrayLike, positions: ArrayLike, kept: ArrayLike) -> Tensor:
        """Compute the logits at the indices `kept`."""
        given = torch.from_numpy(np.array([tokens, positions], np.int64)).to(input_device(model))
        # Not a tensor: accelerate would move it to the first GPU, and it indexes the last.
        indices = np.array(kept, np.int64)
        logits: Tensor = model(
            input_ids=given[:1],
            position_ids=given[1:],
            logits_to_keep=indices,
            use_cache=False,
            packed_step=self,
        ).logits
        if not self.windows or logits.shape[1] != len(indices):
            raise UnsupportedAttention
        return logits[0]


@contextmanager
def packed_attention(model: Any) -> Iterator[None]:
    AttentionInterface.register(_NAME, _attention)
    previous = model.config._attn_implementation
    model.set_attn_implementation(_NAME)
    try:
        yield
    finally:
        model.set_attn_implementation(previous)


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    packed_step: Step | None = None,
    scaling: float | None = None,
    is_causal: bool | None = True,
    sliding_window: int | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    used = {name for name, given in others.items() if given is not None and given is not False}
    is_plain = attention_mask is None and is_causal is not False and used <= _IGNORED_ARGUMENTS
    if packed_step is None or not is_plain or not getattr(module, "is_causal", True):
        raise UnsupportedAttention
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    if not query.dtype == key.dtype == value.dtype:  # Rotary embeddings, under autocast.
        query, key = query.to(value.dtype), key.to(value.dtype)
    layer = len(packed_step.windows)
    packed_step.windows.append(sliding_window)
    return packed_step.attend(layer, query[0], key[0], value[0], scale)[None], None


def attention_mask(
    queries: Tensor,
    keys: Tensor,
    window: int | None,
    dtype: torch.dtype,
    related: Tensor | None = None,
) -> Tensor:
    """Give what to add to the scores, from the positions of queries and keys.

    With `related`, a query sees only the keys that this marks.
    """
    hidden = queries[..., None] < keys
    if window:
        hidden |= queries[..., None] - window >= keys
    if related is not None:
        hidden |= ~related
    return torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, torch.finfo(dtype).min)


def partial_attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float
) -> tuple[Tensor, Tensor]:
    """Attend to some of the keys. Also give the log of their total weight, to merge parts by."""
    if has_fused_kernel(query, value):
        output, total = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(
            query, key, value, attn_mask=mask, scale=scale
        )
        return output, total[..., None]
    # In float32: some models' scores are so large that half precision loses their order.
    with torch.autocast(query.device.type, enabled=False):
        scores = (query.float() * scale) @ key.float().mT
        if mask is not None:
            scores += mask
        return scores.softmax(-1) @ value.float(), scores.logsumexp(-1, keepdim=True)


def has_fused_kernel(query: Tensor, value: Tensor) -> bool:
    """Whether `partial_attention` is one operation, which never holds all the scores."""
    return query.is_cpu and query.shape[-1] == value.shape[-1]
