"""Telling the context from the continuation in the rows that lm-eval scores.

lm-eval joins the two before it calls the model, and shares a row among requests that divide the
same tokens differently. It then reads the shorter continuation's logits at the wrong positions,
and an edit with a scope gives the two different states anyway.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from harness_ext.backends.patching import patched

Lengths = tuple[int, int]
"""The number of tokens in a row's prompt, and in the whole row."""


@contextmanager
def dividing_rows(
    lm: Any, window: int, feeds_last: bool
) -> Iterator[Callable[[Sequence[int]], Lengths]]:
    """Give a function that finds the lengths of any row that lm-eval is scoring.

    lm-eval keeps a request's last `window` tokens, and may not feed the model the very last.
    """
    score = lm._loglikelihood_tokens
    current: dict[tuple[int, ...], Lengths] = {}

    def score_in_groups(requests: Sequence[Any], *args: Any, **kwargs: Any) -> list[Any]:
        nonlocal current
        # Within a group, a row's tokens tell its lengths. There is seldom more than one.
        groups: list[tuple[dict[tuple[int, ...], Lengths], list[int]]] = []
        for index, (texts, context, continuation) in enumerate(requests):
            tokens = (context + continuation)[-window:]
            # A rolling likelihood has no texts. It is all reply, wherever its windows fall.
            prompt = 1 if texts is None else max(len(tokens) - len(continuation), 1)
            row = tokens if feeds_last else tokens[:-1]
            key, lengths = _without_padding(row), (prompt, len(row))
            for known, members in groups:
                if known.setdefault(key, lengths) == lengths:
                    members.append(index)
                    break
            else:
                groups.append(({key: lengths}, [index]))
        results: dict[int, Any] = {}
        for known, members in groups:
            current = known
            scores = score([requests[index] for index in members], *args, **kwargs)
            results.update(zip(members, scores, strict=True))
        return [results[index] for index in range(len(requests))]

    with patched(lm, "_loglikelihood_tokens", score_in_groups):
        yield lambda row: current[_without_padding(row)]


def _without_padding(row: Sequence[int]) -> tuple[int, ...]:
    """lm-eval pads with token 0, on the right."""
    end = len(row)
    while end and row[end - 1] == 0:
        end -= 1
    return tuple(row[:end])
