"""Sorting prompts into groups that are worth one shared prefix."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Tokens = NDArray[np.int32]

# A group of its own ends in steps with few rows left, which this many saved tokens pay for.
MIN_SAVED_TOKENS = 2048


def common_length(first: Tokens, second: Tokens) -> int:
    length = min(len(first), len(second))
    differences = np.flatnonzero(first[:length] != second[:length])
    return int(differences[0]) if differences.size else length


def prefix_groups(prompts: Sequence[Tokens]) -> Iterator[tuple[int, list[int]]]:
    """Group prompts by a shared prefix, as its length and their indices, like ones adjacent.

    Each prompt is in one group, and keeps at least one token of its own.
    """
    order = sorted(range(len(prompts)), key=lambda index: prompts[index].tobytes())
    heads = [prompts[index][:-1] for index in order]
    with_next = [common_length(*pair) for pair in pairwise(heads)]
    # The branches of the prompts' prefix tree that are still open: depth and unclaimed prompts.
    branches: list[tuple[int, list[int]]] = []
    for index, depth in zip(order, [*with_next, -1], strict=True):
        members = [index]
        while branches and branches[-1][0] > depth:
            length, earlier = branches.pop()
            earlier += members
            members = earlier
            parent = max(depth, branches[-1][0] if branches else -1)
            if parent < 0 or (len(members) - 1) * (length - parent) >= MIN_SAVED_TOKENS:
                if members:
                    yield length, members
                members = []
        if branches and branches[-1][0] == depth:
            branches[-1][1].extend(members)
        elif depth >= 0:
            branches.append((depth, members))
        elif members:
            yield 0, members
