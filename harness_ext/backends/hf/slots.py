"""Attention for rows that each keep their keys in a slot, over one copy of a shared prefix.

Rows are attended to in groups, so a step's number of operations does not grow with its rows.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from harness_ext.backends.hf.attention import (
    Step,
    attention_mask,
    has_fused_kernel,
    partial_attention,
)

_BLOCK = 32  # Positions are cleared so many at a time.
# The longest prompts that attend to the prefix apart, without a fused kernel and with one.
# Longer ones get a copy of it.
_FEW_TOKENS, _MANY_TOKENS = 8, 1024
_MOST_PADDING, _FREE_PADDING = 1.25, 64
_MOST_COPIED_KEYS = 2**16


@dataclass(frozen=True)
class Feed:
    """A row's tokens for one step. The row's slot is its place in the list of feeds."""

    tokens: Sequence[int]
    start: int
    """How many of the row's own tokens, past the prefix, come before these."""
    is_new: bool = False
    donor: int | None = None
    """For a new row, an earlier slot that has its first `start` tokens by the end of this step."""
    outputs: int = 1
    """How many of the last tokens need their logits."""

    @property
    def end(self) -> int:
        return self.start + len(self.tokens)


class Cache:
    """Keys and values by layer, each as slots by heads by positions by features."""

    def __init__(self, slots: int, capacity: int, prefix: "Cache | None" = None) -> None:
        self.slots, self.capacity, self.prefix = slots, capacity, prefix
        self.shared: int = prefix.capacity if prefix else 0
        self.layers: list[list[Tensor]] = []
        self._cleared = 0

    def move(self, sources: Sequence[int], targets: Sequence[int]) -> None:
        indices = _OnDevices(np.array(sources), np.array(targets))
        for store in self._stores() if sources else ():
            (source, target), used = indices[store.device], store.narrow(2, 0, self._cleared)
            used.index_copy_(0, target, used.index_select(0, source))

    def bytes_per_token(self) -> Counter[torch.device]:
        sizes = Counter[torch.device]()
        for store in self._stores():
            sizes[store.device] += store[0, :, 0].nbytes
        return sizes

    def extend(self, length: int) -> None:
        """Clear positions before their first use: masked ones are multiplied, so NaN would tell."""
        if length > self._cleared:
            start, self._cleared = self._cleared, min(length + _BLOCK, self.capacity)
            for store in self._stores():
                store.narrow(2, start, self._cleared - start).zero_()

    def layer(self, index: int, key: Tensor, value: Tensor) -> list[Tensor]:
        if index == len(self.layers):
            # On a CPU, positions that no reply reaches never take up memory.
            stores = [
                t.new_empty(self.slots, len(t), self.capacity, t.shape[2]) for t in (key, value)
            ]
            for store in stores:
                store.narrow(2, 0, self._cleared).zero_()
            self.layers.append(stores)
        return self.layers[index]

    def _stores(self) -> Iterator[Tensor]:
        return (store for layer in self.layers for store in layer)


class _OnDevices(dict[torch.device, list[Tensor]]):
    """Indices that are copied to a device when the first layer there needs them."""

    def __init__(self, *arrays: NDArray[Any]) -> None:
        self._arrays = arrays

    def __missing__(self, device: torch.device) -> list[Tensor]:
        self[device] = [torch.from_numpy(array).to(device) for array in self._arrays]
        return self[device]


class SlotStep(Step):
    """A step of these feeds, of which those that go on come before new ones."""

    def __init__(self, store: Cache, feeds: Sequence[Feed]) -> None:
        super().__init__()
        self._store, self._feeds = store, feeds
        store.extend(max(feed.end for feed in feeds))
        counts = np.array([len(feed.tokens) for feed in feeds])
        slots, places = _ragged(counts)
        self._positions = np.array([feed.start for feed in feeds])[slots] + places
        self._written = _OnDevices(slots, self._positions)
        self._places: dict[object, tuple[Tensor, ...]] = {}
        self._donated = _donations(feeds)
        self._ends = counts.cumsum()
        self._groups = [
            _Group(feeds, members, self._ends - counts, store.shared)
            for members in _similar_rows(feeds, store.shared)
        ]

    def logits(self, model: Any) -> Tensor:
        """Compute the logits that the feeds ask for."""
        tokens = [token for feed in self._feeds for token in feed.tokens]
        slots, places = _ragged(outputs := np.array([feed.outputs for feed in self._feeds]))
        kept = (self._ends - outputs)[slots] + places
        return self.run(model, tokens, self._store.shared + self._positions, kept)

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        stores = self._store.layer(layer, key, value)
        if (name := (key.device, len(key))) not in self._places:
            slot, position = self._written[key.device]
            self._places[name] = slot, torch.arange(len(key), device=key.device)[:, None], position
        for store, new in zip(stores, (key, value), strict=True):
            store.index_put_(self._places[name], new)
            if self._donated is not None:
                source, target, at = self._donated[key.device]
                store[target, :, at] = store[source, :, at]
        shared = self._store.prefix.layers[layer] if self._store.prefix else None
        query, window = query.transpose(0, 1), self.windows[layer]
        if not self._feeds[-1].is_new:
            return self._groups[0].attend(query, stores, shared, scale, window)
        output = query.new_empty(*query.shape[:2], value.shape[2])
        for group in self._groups:
            own = group.tokens(query.device)
            output[own] = group.attend(query[own], stores, shared, scale, window)
        return output


def _ragged(counts: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Give the row and the column of each entry in rows of so many entries."""
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (counts.cumsum() - counts)[rows]


def _donations(feeds: Sequence[Feed]) -> _OnDevices | None:
    """Give the source slot, target slot and position of each key that a new row takes over."""
    sources: dict[int, NDArray[Any]] = {}
    for slot, feed in enumerate(feeds):
        if feed.donor is not None:
            sources[slot] = np.full(feed.start, feed.donor)
            # All are copied at once, so what the donor itself takes over comes from its source.
            inherited = sources.get(feed.donor, sources[slot])[: feed.start]
            sources[slot][: len(inherited)] = inherited
    if not sources:
        return None
    rows, positions = _ragged(np.array(list(map(len, sources.values()))))
    return _OnDevices(np.concatenate([*sources.values()]), np.array([*sources])[rows], positions)


def _similar_rows(feeds: Sequence[Feed], shared: int) -> Iterator[list[int]]:
    """Group the slots: those that go on, then new ones that need little padding together."""
    if going_on := [slot for slot, feed in enumerate(feeds) if not feed.is_new]:
        yield going_on
    group, tokens, end = list[int](), 0, 0
    for slot in sorted(range(len(going_on), len(feeds)), key=lambda s: len(feeds[s].tokens)):
        count, rows = len(feeds[slot].tokens), len(group) + 1
        tokens, end = tokens + count, max(end, feeds[slot].end)
        is_wasteful = rows * count > _MOST_PADDING * tokens + _FREE_PADDING
        if group and (is_wasteful or rows * (shared + end) > _MOST_COPIED_KEYS):
            yield group
            group, tokens, end = [], count, feeds[slot].end
        group.append(slot)
    if group:
        yield group


class _Group:
    """Rows whose queries are padded to one length."""

    def __init__(
        self, feeds: Sequence[Feed], slots: list[int], offsets: NDArray[Any], shared: int
    ) -> None:
        own = [feeds[slot] for slot in slots]
        counts = np.array([len(feed.tokens) for feed in own])
        self._rows, self._longest = len(own), int(counts.max())
        self._length, self._shared = max(feed.end for feed in own), shared
        self._is_new, self._has_past = own[0].is_new, shared or any(feed.start for feed in own)
        rows, places = _ragged(counts)
        positions = shared + np.array([feed.start for feed in own])[:, None]
        self._indices = _OnDevices(
            offsets[slots][rows] + places,
            np.array(slots),
            # A row is padded with its last token.
            (counts.cumsum() - counts)[:, None]
            + np.minimum(range(self._longest), counts[:, None] - 1),
            rows,
            places,
            positions + np.arange(self._longest),
        )
        self._masks: dict[object, Tensor] = {}
        self._paddings: dict[object, tuple[Tensor, ...]] = {}

    def tokens(self, device: torch.device) -> Tensor:
        """Give the indices of the group's tokens in the step."""
        return self._indices[device][0]

    def attend(
        self,
        query: Tensor,
        stores: list[Tensor],
        shared: list[Tensor] | None,
        scale: float,
        window: int | None,
    ) -> Tensor:
        """Take and give the group's tokens by heads by features."""
        keys, values = map(self._own, stores)
        window = window if window and window < self._shared + self._length else None
        padded = self._pad(query)
        is_cheap_apart = shared and has_fused_kernel(keys, values)
        if self._is_new and self._longest > (_MANY_TOKENS if is_cheap_apart else _FEW_TOKENS):
            return self._unpad(self._prefill(padded, [keys, values], shared, scale, window))
        # Heads that share keys are folded into the query axis, so no key is ever repeated.
        heads, sharing = keys.shape[1], query.shape[1] // keys.shape[1]
        padded = padded.reshape(self._rows, heads, -1, query.shape[2])
        mask = self._mask("own", query, window, sharing)
        if shared is None:
            output = scaled_dot_product_attention(padded, keys, values, mask, scale=scale)
            return self._unpad(output)
        own, own_total = map(self._unpad, partial_attention(padded, keys, values, mask, scale))
        unpadded = query.transpose(0, 1).reshape(1, heads, -1, query.shape[2])
        far = self._mask("prefix", query, window, sharing) if window else None
        common, common_total = (
            part.reshape(query.shape[1], len(query), -1).transpose(0, 1)
            for part in partial_attention(unpadded, shared[0], shared[1], far, scale)
        )
        merged: Tensor = own.float().lerp(common.float(), (common_total - own_total).sigmoid())
        return merged.to(query.dtype)

    def _own(self, store: Tensor) -> Tensor:
        if self._is_new:
            return store.narrow(2, 0, self._length).index_select(0, self._indices[store.device][1])
        # The first slots and positions, in one operation.
        shape = self._rows, store.shape[1], self._length, store.shape[3]
        return store.as_strided(shape, store.stride())

    def _prefill(
        self,
        queries: Tensor,
        seen: list[Tensor],
        shared: list[Tensor] | None,
        scale: float,
        window: int | None,
    ) -> Tensor:
        if shared:
            copies = (tensor.expand(self._rows, -1, -1, -1) for tensor in shared)
            seen = [torch.cat(pair, dim=2) for pair in zip(copies, seen, strict=True)]
        keys, values = (t.repeat_interleave(queries.shape[1] // t.shape[1], 1) for t in seen)
        mask = self._mask("all", queries, window, 1) if self._has_past or window else None
        return scaled_dot_product_attention(
            queries, keys, values, mask, is_causal=mask is None, scale=scale
        )

    def _mask(self, keys: str, like: Tensor, window: int | None, repeats: int) -> Tensor:
        """Give the mask over the rows' `own` keys, the `prefix`'s or `all`, made once a step."""
        if (name := (keys, like.device, like.dtype, window, repeats)) not in self._masks:
            *_, rows, places, positions = self._indices[like.device]
            if keys == "prefix":
                positions = positions[rows, places][None]
            first = self._shared if keys == "own" else 0
            end = self._shared + (0 if keys == "prefix" else self._length)
            seen = torch.arange(first, end, device=like.device)
            queries = positions.repeat(1, repeats)[:, None]
            self._masks[name] = attention_mask(queries, seen, window, like.dtype)
        return self._masks[name]

    def _pad(self, query: Tensor) -> Tensor:
        """Turn tokens by heads by features into rows by heads by places by features."""
        if self._longest == 1:
            return query.unsqueeze(2)
        if (name := (query.device, query.shape[1])) not in self._paddings:
            heads = torch.arange(query.shape[1], device=query.device)[:, None]
            self._paddings[name] = self._indices[query.device][2][:, None], heads
        return query[self._paddings[name]]

    def _unpad(self, output: Tensor) -> Tensor:
        """Undo `_pad`, also where several heads are folded into the axis of places."""
        if self._longest == 1:
            return output.flatten(1, 2)
        if (name := (output.device, *output.shape[1:3])) not in self._paddings:
            *_, rows, places, _ = self._indices[output.device]
            folded = output.shape[2] // self._longest
            heads = torch.arange(output.shape[1] * folded, device=output.device)
            within = heads % folded * self._longest + places[:, None]
            self._paddings[name] = rows[:, None], heads // folded, within
        return output[self._paddings[name]]
