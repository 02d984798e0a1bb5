"""Attention for rows packed into one sequence, over one copy of the prefix that they share.

The model sees a batch of one, with no padding and no cache. Only its attention function is
replaced, through transformers' AttentionInterface, and that keeps the keys and values.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from harness_ext.backends.hf.layout import input_device

_NAME = "harness_ext_packed"
_CPU_ROWS = 8
_IGNORED_ARGUMENTS = {"dropout", "position_ids", "cache_position", "use_cache", "return_dict"}


class UnsupportedAttention(Exception):
    """The model's attention does more than this function does."""


@dataclass(frozen=True)
class Feed:
    """A row's tokens for one step. The row's slot is its place in the list of feeds."""

    tokens: Sequence[int]
    start: int
    """How many of the row's own tokens, past the prefix, come before these."""
    is_new: bool = False
    donor: int | None = None
    """For a new row, an earlier slot that already holds its first `start` tokens."""
    outputs: int = 1
    """How many of the last tokens need their logits."""


class Cache:
    """Keys and values by layer, each as slots by heads by positions by features."""

    def __init__(self, slots: int, capacity: int, prefix: "Cache | None" = None) -> None:
        self.slots, self._capacity, self.prefix = slots, capacity, prefix
        self.length = 0
        self.layers: list[list[Tensor]] = []

    def move(self, source: int, target: int) -> None:
        for store in self._stores():
            store[target, :, : self.length] = store[source, :, : self.length]

    def bytes_per_token(self) -> Counter[torch.device]:
        sizes = Counter[torch.device]()
        for store in self._stores():
            sizes[store.device] += store[0, :, 0].nbytes
        return sizes

    def extend(self, length: int) -> None:
        # Masked positions are still multiplied, so they must not hold NaN.
        for store in self._stores() if length > self.length else ():
            store[:, :, self.length : length] = 0
        self.length = max(self.length, length)

    def layer(self, index: int, key: Tensor, value: Tensor) -> list[Tensor]:
        if index == len(self.layers):
            # On a CPU, positions that no reply reaches never take up memory.
            stores = [
                t.new_empty(self.slots, t.shape[1], self._capacity, t.shape[3])
                for t in (key, value)
            ]
            for store in stores:
                store[:, :, : self.length] = 0
            self.layers.append(stores)
        return self.layers[index]

    def _stores(self) -> Iterator[Tensor]:
        return (store for layer in self.layers for store in layer)


@contextmanager
def packed_attention(model: Any) -> Iterator[None]:
    AttentionInterface.register(_NAME, _attention)
    previous = model.config._attn_implementation
    model.set_attn_implementation(_NAME)
    try:
        yield
    finally:
        model.set_attn_implementation(previous)


def forward(model: Any, store: Cache, feeds: Sequence[Feed]) -> Tensor:
    """Compute the logits that the feeds ask for. Rows that go on come before new ones."""
    step = _Step(store, feeds)
    offset = store.prefix.length if store.prefix else 0
    positions = [offset + feed.start + n for feed in feeds for n in range(len(feed.tokens))]
    ends = accumulate(len(feed.tokens) for feed in feeds)
    kept = [
        n for feed, end in zip(feeds, ends, strict=True) for n in range(end - feed.outputs, end)
    ]
    device = input_device(model)
    logits: Tensor = model(
        input_ids=torch.tensor([[t for feed in feeds for t in feed.tokens]], device=device),
        position_ids=torch.tensor([positions], device=device),
        # accelerate would move a tensor to the first GPU, and it indexes states on the last.
        logits_to_keep=np.array(kept),
        use_cache=False,
        packed_step=step,
    ).logits
    if not step.layer or logits.shape[1] != len(kept):
        raise UnsupportedAttention
    return logits[0]


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    packed_step: "_Step | None" = None,
    scaling: float | None = None,
    is_causal: bool | None = True,
    **others: Any,
) -> tuple[Tensor, None]:
    used = {name for name, given in others.items() if given is not None and given is not False}
    is_plain = attention_mask is None and is_causal is not False and used <= _IGNORED_ARGUMENTS
    if packed_step is None or not is_plain:
        raise UnsupportedAttention
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    # Under autocast, rotary embeddings leave these wider than the values.
    return packed_step.attend(query.to(value.dtype), key.to(value.dtype), value, scale), None


class _Step:
    def __init__(self, store: Cache, feeds: Sequence[Feed]) -> None:
        self.store, self.feeds, self.layer = store, feeds, 0
        self.going_on = [feed for feed in feeds if not feed.is_new]
        store.extend(max(feed.start + len(feed.tokens) for feed in feeds))
        going_on = self.going_on

        @cache
        def indices(device: torch.device) -> tuple[Tensor, Tensor, Tensor, Tensor]:
            """Give each token's slot, place in its feed and position, and what it may not see."""
            places = [(s, n) for s, feed in enumerate(going_on) for n in range(len(feed.tokens))]
            slot, place = torch.tensor(places).unbind(1)
            starts = torch.tensor([feed.start for feed in going_on])
            position = starts[slot] + place
            last_visible = starts[:, None] + torch.arange(int(place.max()) + 1)
            hidden = torch.arange(int(position.max()) + 1) > last_visible[..., None]
            return slot.to(device), place.to(device), position.to(device), hidden.to(device)

        self._indices = indices

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        stores = self.store.layer(self.layer, key, value)
        shared = self.store.prefix.layers[self.layer] if self.store.prefix else None
        self.layer += 1
        end = sum(len(feed.tokens) for feed in self.going_on)
        outputs = []
        if self.going_on:
            part = [tensor[0, :, :end].transpose(0, 1) for tensor in (query, key, value)]
            outputs.append(self._attend_together(part, stores, shared, scale))
        for slot, feed in enumerate(self.feeds):
            if feed.is_new:
                start, end = end, end + len(feed.tokens)
                part = [tensor[:, :, start:end] for tensor in (query, key, value)]
                outputs.append(_attend_alone(part, stores, shared, scale, slot, feed))
        return torch.cat(outputs)[None]

    def _attend_together(
        self, part: list[Tensor], stores: list[Tensor], shared: list[Tensor] | None, scale: float
    ) -> Tensor:
        query, *new = part
        slot, place, position, hidden = self._indices(query.device)
        rows, longest, length = hidden.shape
        for store, tensor in zip(stores, new, strict=True):
            store[slot, :, position] = tensor
        keys, values = (store[:rows, :, :length] for store in stores)
        # Heads that share keys are folded into the query axis, so no key is ever repeated.
        heads, features = keys.shape[1], query.shape[-1]
        queries = query.new_zeros(rows, query.shape[1], longest, features)
        queries[slot, :, place] = query
        queries = queries.view(rows, heads, -1, features)
        hidden = hidden.repeat(1, queries.shape[2] // longest, 1)[:, None]
        if shared is None:
            output = scaled_dot_product_attention(queries, keys, values, ~hidden, scale=scale)
        else:
            output = _attend_over_prefix(queries, keys, values, hidden, shared, scale)
        return output.reshape(rows, -1, longest, output.shape[-1])[slot, :, place]


def _attend_over_prefix(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    hidden: Tensor,
    shared: list[Tensor],
    scale: float,
) -> Tensor:
    """Attend in float32: some models' scores are so large that half precision loses their order."""
    length, outputs = keys.shape[2], []
    prefix_keys, prefix_values = (tensor[0].float() for tensor in shared)
    # On a CPU the wider copies cost nothing for as long as they stay in its cache.
    rows = _CPU_ROWS if queries.is_cpu else len(queries)
    parts = (tensor.split(rows) for tensor in (queries, keys, values, hidden))
    with torch.autocast(queries.device.type, enabled=False):
        for query, key, value, unseen in zip(*parts, strict=True):
            query = query.float() * scale
            own = (query @ key.float().mT).masked_fill_(unseen, -torch.inf)
            common = torch.einsum("rhqf,hpf->rhqp", query, prefix_keys)
            weights = torch.cat([own, common], -1).softmax(-1)
            output = weights[..., :length] @ value.float()
            output += torch.einsum("rhqp,hpf->rhqf", weights[..., length:], prefix_values)
            outputs.append(output.to(values.dtype))
    return torch.cat(outputs)


def _attend_alone(
    part: list[Tensor],
    stores: list[Tensor],
    shared: list[Tensor] | None,
    scale: float,
    slot: int,
    feed: Feed,
) -> Tensor:
    query, *new = part
    end = feed.start + len(feed.tokens)
    for store, tensor in zip(stores, new, strict=True):
        if feed.donor is not None:
            store[slot, :, : feed.start] = store[feed.donor, :, : feed.start]
        store[slot, :, feed.start : end] = tensor[0]
    seen = [store[slot : slot + 1, :, :end] for store in stores]
    if shared:
        seen = [torch.cat(pair, dim=2) for pair in zip(shared, seen, strict=True)]
    keys, values = (
        tensor.repeat_interleave(query.shape[1] // tensor.shape[1], 1) for tensor in seen
    )
    count, total = query.shape[2], keys.shape[2]
    mask = None
    if total > count:
        mask = query.new_ones(count, total, dtype=torch.bool).tril(total - count)
    output = scaled_dot_product_attention(query, keys, values, mask, 0, mask is None, scale=scale)
    return output[0].transpose(0, 1)
