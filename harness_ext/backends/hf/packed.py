"""The fast path: a shared prefix is computed once, and a finished row's slot is refilled."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Any

import torch
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer

from harness_ext.backends.hf.attention import (
    Cache,
    Feed,
    UnsupportedAttention,
    forward,
    packed_attention,
)
from harness_ext.backends.hf.decoding import Decoding
from harness_ext.backends.hf.drafts import Drafts
from harness_ext.backends.hf.layout import adapter_reads_prompt, input_device, unwrap
from harness_ext.backends.hf.memory import Bytes
from harness_ext.backends.hf.passes import Span, feeding
from harness_ext.backends.hf.prefixes import Tokens, common_length, prefix_groups
from harness_ext.backends.hf.rows import DecodingRow
from harness_ext.backends.hf.trials import agree, steady_length
from harness_ext.errors import brief
from harness_ext.io.logger import logger

_MIN_PREFIX = 32  # A shorter one is cheaper to copy from row to row than to attend to apart.


@torch.no_grad()
def packed_bytes_per_token(model: Any) -> Bytes | None:
    """Give the size of a token's keys and values on each device, or None for the plain path.

    A model qualifies by its structure, and then has to give its own logits on a trial.
    """
    bare = unwrap(model)
    if (
        bare.config.is_encoder_decoder
        or adapter_reads_prompt(model)
        or getattr(bare, "_is_stateful", False)
        or not getattr(bare, "_supports_attention_backend", False)
        or steady_length(bare) < float("inf")
    ):
        return None
    tokens = [n * bare.config.get_text_config().vocab_size // 16 for n in range(1, 9)]
    try:
        if any(
            type(layer) is not DynamicLayer for layer in DynamicCache(config=bare.config).layers
        ):
            return None
        expected = model(torch.tensor([tokens], device=input_device(bare))).logits[0, -1]
        with packed_attention(bare):
            forward(bare, prefix := Cache(1, 3), [Feed(tokens[:3], 0, is_new=True)])
            store = Cache(2, 9, prefix)
            forward(bare, store, [Feed(tokens[::-1], 0, True), Feed(tokens[3:6], 0, True)])
            logits = forward(bare, store, [Feed(tokens[:1], 8), Feed(tokens[6:], 3)])[1]
    except UnsupportedAttention:
        return None
    except Exception as error:  # Whatever the model does differently, the plain path handles it.
        logger.warning("The fast path fails on this model (%s), so it is not used.", brief(error))
        return None
    agrees = agree(logits, expected, store.layers[0][1].dtype, half=0.1)
    return store.bytes_per_token() if agrees else None


def generate_packed(
    model: Any,
    rows: Sequence[DecodingRow],
    decoding: Decoding,
    batch_size: Callable[[int, int], int],
    step_tokens: int,
    guesses: bool = True,
) -> Generator[DecodingRow, None, None]:
    """Yields the rows as they finish. No key or value outlives the call."""
    with packed_attention(model):
        for shared, indices in prefix_groups([row.prompt for row in rows]):
            group = [rows[index] for index in indices]
            prefix = None
            if shared >= _MIN_PREFIX:
                feed = Feed(group[0].prompt[:shared].tolist(), 0, is_new=True)
                _forward(model, prefix := Cache(1, shared), [feed], group[:1])
            for longest, wave in _waves(group, prefix.length if prefix else 0):
                store = Cache(batch_size(len(wave), longest), longest, prefix)
                yield from _decode(model, store, deque(wave), decoding, step_tokens, guesses)


def _forward(
    model: Any, store: Cache, feeds: Sequence[Feed], rows: Sequence[DecodingRow]
) -> torch.Tensor:
    """Run a step, and tell the edits where in its row each feed is."""
    shared = store.prefix.length if store.prefix else 0
    spans = [
        Span(row.prompt, row.tokens, shared + feed.start, len(feed.tokens))
        for row, feed in zip(rows, feeds, strict=True)
    ]
    with feeding(spans):
        return forward(model, store, feeds)


def _waves(rows: Sequence[DecodingRow], shared: int) -> Iterator[tuple[int, list[DecodingRow]]]:
    """Rows within a factor of two in length, since every slot is as long as the longest."""

    def length(row: DecodingRow) -> int:
        return len(row.prompt) - shared + row.new_tokens

    longest = max(map(length, rows))

    def size_class(row: DecodingRow) -> int:
        return (longest // length(row)).bit_length()

    for _, similar in groupby(sorted(rows, key=size_class), key=size_class):
        wave = list(similar)
        yield max(map(length, wave)), wave


@dataclass
class _Slot:
    row: DecodingRow
    prompt: Tokens
    """The part after the prefix."""
    fed: int = 0
    """How many of the reply's tokens the model has seen."""
    draft: Sequence[int] = ()

    def feed(self, drafts: Drafts) -> Feed:
        tokens = self.row.tokens
        self.draft = drafts.guess(tokens, self.row.new_tokens - len(tokens) - 1)
        start = len(self.prompt) + self.fed
        return Feed([*tokens[self.fed :], *self.draft], start, outputs=len(self.draft) + 1)


def _decode(
    model: Any,
    store: Cache,
    waiting: deque[DecodingRow],
    decoding: Decoding,
    step_tokens: int,
    guesses: bool,
) -> Iterator[DecodingRow]:
    shared = store.prefix.length if store.prefix else 0
    slots: list[_Slot] = []
    drafts = Drafts(guesses)
    while waiting or slots:
        feeds = [slot.feed(drafts) for slot in slots]
        room = step_tokens
        while waiting and len(slots) < store.slots and room > 0:
            (row := waiting.popleft()).add_forced()
            if row.done:
                yield row
                continue
            feeds.append(_first_feed(row, prompt := row.prompt[shared:], slots))
            slots.append(_Slot(row, prompt))
            room -= len(feeds[-1].tokens)
        if not slots:
            return
        logits = _forward(model, store, feeds, [slot.row for slot in slots])
        _advance(slots, logits, decoding, drafts)
        for index in reversed(range(len(slots))):
            if slots[index].row.done:
                yield slots[index].row
                last = slots.pop()
                if index < len(slots):  # The rows that go on stay side by side.
                    slots[index] = last
                    store.move(len(slots), index)


def _advance(
    slots: Sequence[_Slot], logits: torch.Tensor, decoding: Decoding, drafts: Drafts
) -> None:
    """Choose each row's next token, and further ones for as long as it follows its draft."""
    known = [len(slot.row.tokens) for slot in slots]
    first = list(accumulate((len(slot.draft) + 1 for slot in slots), initial=0))
    following = list(range(len(slots)))
    while following:
        rows = [slots[n].row for n in following]
        places = [first[n] + len(slots[n].row.tokens) - known[n] for n in following]
        for n, token in zip(following, decoding.choose(logits[places], rows), strict=True):
            slots[n].fed = len(slots[n].row.tokens)
            slots[n].row.add(token)
            slots[n].row.add_forced()
        following = [n for n in following if _follows_draft(slots[n], known[n])]
    for slot, start in zip(slots, known, strict=True):
        drafts.learn(slot.row.tokens, start)


def _follows_draft(slot: _Slot, known: int) -> bool:
    added = slot.row.tokens[known:]
    return not slot.row.done and added == slot.draft[: len(added)]


def _first_feed(row: DecodingRow, prompt: Tokens, slots: Sequence[_Slot]) -> Feed:
    """Starts from the running row that has most of this prompt: all of it, for a repeat."""
    # A prompt's last token is edited as part of the reply, so it is neither taken nor given.
    lengths = [common_length(prompt[:-1], slot.prompt[:-1]) for slot in slots]
    start = max(lengths, default=0)
    donor = lengths.index(start) if start else None
    return Feed([*prompt[start:].tolist(), *row.tokens], start, is_new=True, donor=donor)
