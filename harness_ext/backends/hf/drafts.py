"""Guessing a reply's next tokens from the replies so far, so that one step can check several.

The model still chooses every token. A wrong guess costs a little time and changes nothing.
"""

from collections.abc import Sequence

MAX_DRAFT = 7
_MAX_CONTEXTS = 50_000
# For a context of so many tokens, how many times in a row it must have had the same sequel.
_STREAK_NEEDED = {8: 1, 2: 3}
_LONGEST = max(_STREAK_NEEDED)


class Drafts:
    def __init__(self, guesses: bool = True) -> None:
        self._longest = MAX_DRAFT if guesses else 0
        self._sequels: dict[tuple[int, ...], tuple[int, int]] = {}

    def learn(self, tokens: Sequence[int], start: int) -> None:
        """Take in a reply's tokens from `start` on."""
        if len(self._sequels) > _MAX_CONTEXTS:
            self._sequels.clear()
        for end in range(start, len(tokens)):
            for context in {tuple(tokens[max(end - size, 0) : end]) for size in _STREAK_NEEDED}:
                token, streak = self._sequels.get(context, (None, 0))
                self._sequels[context] = tokens[end], streak + 1 if token == tokens[end] else 1

    def guess(self, tokens: Sequence[int], most: int) -> list[int]:
        recent, draft = list(tokens[-_LONGEST:]), list[int]()
        while len(draft) < min(most, self._longest) and (token := self._next(recent)) is not None:
            recent.append(token)
            draft.append(token)
        return draft

    def _next(self, recent: Sequence[int]) -> int | None:
        for size, needed in _STREAK_NEEDED.items():
            token, streak = self._sequels.get(tuple(recent[-size:]), (None, 0))
            # The start of a reply is a shorter context, and as weak as the shortest.
            if streak >= (needed if len(recent) >= size else max(_STREAK_NEEDED.values())):
                return token
        return None
