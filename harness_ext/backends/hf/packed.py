"""The fast path: a shared prefix is computed once, and a finished row's slot is refilled."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from math import ceil
from typing import Any

import torch

from harness_ext.backends.hf.attention import packed_attention
from harness_ext.backends.hf.batching import StepSize
from harness_ext.backends.hf.decoding import Decoding
from harness_ext.backends.hf.drafts import Drafts
from harness_ext.backends.hf.passes import Span, feeding
from harness_ext.backends.hf.prefixes import Tokens, common_length, prefix_groups
from harness_ext.backends.hf.rows import DecodingRow
from harness_ext.backends.hf.slots import Cache, Feed, SlotStep

_MIN_PREFIX = 32  # A shorter one is cheaper to copy from row to row than to attend to apart.


def generate_packed(
    model: Any,
    rows: Sequence[DecodingRow],
    decoding: Decoding,
    batch_size: Callable[[int, int], int],
    step: StepSize,
    guesses: bool = True,
) -> Generator[DecodingRow, None, None]:
    """Yield the rows as they finish. No key or value outlives the call."""
    drafts = Drafts(step.overhead) if guesses else None
    with packed_attention(model):
        for shared, indices in prefix_groups([row.prompt for row in rows]):
            group = [rows[index] for index in indices]
            prefix = None
            if shared >= _MIN_PREFIX:
                feed = Feed(group[0].prompt[:shared].tolist(), 0, is_new=True)
                _forward(model, prefix := Cache(1, shared), [feed], group[:1])
            for longest, wave in _waves(group, shared if prefix else 0):
                # Even rounds take no more steps than full ones and a rest, and less memory.
                rounds = ceil(len(wave) / batch_size(len(wave), longest))
                store = Cache(ceil(len(wave) / rounds), longest, prefix)
                yield from _decode(model, store, deque(wave), decoding, step.prompts, drafts)
                del store  # Before the next one's room is measured.


def _forward(
    model: Any, store: Cache, feeds: Sequence[Feed], rows: Sequence[DecodingRow]
) -> torch.Tensor:
    """Run a step, and tell the edits where in its row each feed is."""
    spans = [
        Span(row.prompt, row.tokens, store.shared + feed.start, len(feed.tokens))
        for row, feed in zip(rows, feeds, strict=True)
    ]
    with feeding(spans):
        return SlotStep(store, feeds).logits(model)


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

    def feed(self) -> Feed:
        tokens = [*self.row.tokens[self.fed :], *self.draft]
        return Feed(tokens, len(self.prompt) + self.fed, outputs=len(self.draft) + 1)


def _decode(
    model: Any,
    store: Cache,
    waiting: deque[DecodingRow],
    decoding: Decoding,
    step_tokens: int,
    drafts: Drafts | None,
) -> Iterator[DecodingRow]:
    slots: list[_Slot] = []
    while waiting or slots:
        feeds = [slot.feed() for slot in slots]
        room = step_tokens
        while waiting and len(slots) < store.slots and room > 0:
            (row := waiting.popleft()).add_forced()
            if row.done:
                yield row
                continue
            feeds.append(_first_feed(row, prompt := row.prompt[store.shared :], slots))
            slots.append(_Slot(row, prompt))
            room -= len(feeds[-1].tokens)
        if not slots:
            return
        logits = _forward(model, store, feeds, [slot.row for slot in slots])
        known = [len(slot.row.tokens) for slot in slots]
        _advance(slots, logits, decoding, known)
        del logits
        if drafts:
            for slot, start in zip(slots, known, strict=True):
                drafts.learn(slot.row.tokens, start)
        yield from (slot.row for slot in slots if slot.row.done)
        _drop_finished(slots, store)
        if drafts:
            _guess(slots, drafts)


def _drop_finished(slots: list[_Slot], store: Cache) -> None:
    """Move the last rows into the slots of finished ones, so that all stay side by side."""
    left = sum(not slot.row.done for slot in slots)
    targets = [n for n in range(left) if slots[n].row.done]
    sources = [n for n in range(left, len(slots)) if not slots[n].row.done]
    store.move(sources, targets)
    for source, target in zip(sources, targets, strict=True):
        slots[target] = slots[source]
    del slots[left:]


def _guess(slots: Sequence[_Slot], drafts: Drafts) -> None:
    replies = [slot.row.tokens for slot in slots]
    room = [slot.row.new_tokens - len(slot.row.tokens) - 1 for slot in slots]
    for slot, draft in zip(slots, drafts.guess(replies, room), strict=True):
        slot.draft = draft


def _advance(
    slots: Sequence[_Slot], logits: torch.Tensor, decoding: Decoding, known: Sequence[int]
) -> None:
    """Choose each row's next token, and further ones for as long as it follows its draft."""
    first = list(accumulate((len(slot.draft) + 1 for slot in slots), initial=0))
    following = list(range(len(slots)))
    while following:
        rows = [slots[n].row for n in following]
        places = [first[n] + len(slots[n].row.tokens) - known[n] for n in following]
        own = logits if len(places) == len(logits) else logits[places]
        for n, token in zip(following, decoding.choose(own, rows), strict=True):
            slots[n].fed = len(slots[n].row.tokens)
            slots[n].row.add(token)
            slots[n].row.add_forced()
        following = [n for n in following if _follows_draft(slots[n], known[n])]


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
