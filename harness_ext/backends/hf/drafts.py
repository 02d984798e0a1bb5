"""Guessing a reply's next tokens from the replies so far, so that one step can check several.

The model still chooses every token, so a wrong guess only costs time. Each kind of guess has a
record, kept whether or not it is made, and is made only where it is likely enough to pay.
"""

from collections import Counter
from collections.abc import Sequence

MAX_DRAFT = 7
_MAX_CONTEXTS = 50_000
_CONTEXT_SIZES = (8, 2)
_LONGEST_STREAK = 8
# Costs for one row, with that of feeding a token as 1: reading its keys, and a padded query.
_ROW_COST, _PADDING_COST = 0.3, 0.1

_Kind = tuple[int, int]
"""A context's length, and how many times in a row it has had the same sequel."""


class Drafts:
    def __init__(self, step_cost: float) -> None:
        """Take the cost of a step beyond its tokens', as a number of tokens."""
        self._step_cost = step_cost
        self._sequels: dict[tuple[int, ...], tuple[int, int]] = {}
        self._tries, self._hits = Counter[_Kind](), Counter[_Kind]()

    def learn(self, tokens: Sequence[int], start: int) -> None:
        """Take in a reply's tokens from `start` on."""
        if len(self._sequels) > _MAX_CONTEXTS:
            self._sequels.clear()
        for end in range(start, len(tokens)):
            for context in {tuple(tokens[max(end - size, 0) : end]) for size in _CONTEXT_SIZES}:
                token, streak = self._sequels.get(context, (None, 0))
                self._tries[len(context), streak] += 1
                self._hits[len(context), streak] += token == tokens[end]
                streak = min(streak + 1, _LONGEST_STREAK) if token == tokens[end] else 1
                self._sequels[context] = tokens[end], streak

    def guess(self, replies: Sequence[Sequence[int]], room: Sequence[int]) -> list[list[int]]:
        """Give each running reply's draft, of at most its `room` tokens."""
        drafts: list[list[int]] = [[] for _ in replies]
        chances = dict.fromkeys(range(len(replies)), 1.0)
        saving = 1 + _ROW_COST + self._step_cost / max(len(replies), 1)
        for length in range(MAX_DRAFT):
            likely = {}
            for row, chance in chances.items():
                rate, token = self._next([*replies[row][-max(_CONTEXT_SIZES) :], *drafts[row]])
                if length < room[row] and chance * rate * saving > 1:
                    likely[row] = chance * rate, token
            chances = {row: chance for row, (chance, _) in likely.items()}
            # The longest draft pads every row's queries.
            if sum(chances.values()) * saving - len(chances) <= _PADDING_COST * len(replies):
                break
            for row, (_, token) in likely.items():
                drafts[row].append(token)
        return drafts

    def _next(self, recent: Sequence[int]) -> tuple[float, int]:
        """Give the chance of the best guess, and its token."""
        guesses = [(0.0, 0)]
        for context in {tuple(recent[-size:]) for size in _CONTEXT_SIZES}:
            if context in self._sequels:
                token, streak = self._sequels[context]
                kind = len(context), streak
                guesses.append(((self._hits[kind] + 0.5) / (self._tries[kind] + 1), token))
        return max(guesses)
