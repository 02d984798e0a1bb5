"""Which tokens an edit acts on. Every backend gives each token a role, and looks the role up."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from harness_ext.modifiers.edits import Positions

_REPLY, _FIRST, _PADDING = 1, 2, 4


def token_roles(
    starts: Sequence[int], lengths: Sequence[int], prompt_lengths: Sequence[int]
) -> NDArray[np.int64]:
    """Return the roles of several runs of tokens, one run after another.

    Each run has `length` tokens of its own sequence from `start` on. Padding is below 0.
    """
    shifts = np.asarray(starts) - (np.cumsum(lengths) - lengths)
    positions = np.arange(sum(lengths)) + np.repeat(shifts, lengths)
    predicts_reply = positions >= np.repeat(prompt_lengths, lengths) - 1
    return np.where(positions < 0, _PADDING, _REPLY * predicts_reply + _FIRST * (positions == 0))


def covered_roles(positions: Positions = "all", skip_first: bool = False) -> tuple[bool, ...]:
    """Return, for each role, whether an edit with this scope acts on it."""
    prompt, reply = positions != "reply", positions != "prompt"
    return prompt, reply, prompt and not skip_first, reply and not skip_first, False
