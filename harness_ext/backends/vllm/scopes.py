"""Telling prompt from reply in vLLM's batches, and keeping them apart in its prefix cache."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness_ext.modifiers.scopes import token_roles

PROMPT_LENGTH = "harness_ext_prompt_length"
"""In a request's `extra_args`: how many of its tokens are the prompt, if the rest are a reply."""


def prompt_length(tokens: Sequence[int] | None, settings: Any) -> int:
    given = getattr(settings, "extra_args", None) or {}
    return int(given.get(PROMPT_LENGTH, len(tokens or ())))


def nesting_depths(prompts: Sequence[Sequence[int]]) -> list[int]:
    """Count, for each prompt, the shorter ones that it starts with.

    Two sequences can have the same tokens in different roles only if one's prompt starts with the
    other's. So prompts of one depth can share cached blocks, and most batches have only depth 0.
    """
    keys = [tuple(prompt) for prompt in prompts]
    depths: dict[tuple[int, ...], int] = {}
    chain: list[tuple[int, ...]] = []
    for key in sorted(set(keys)):
        while chain and key[: len(chain[-1])] != chain[-1]:
            chain.pop()
        depths[key] = len(chain)
        chain.append(key)
    return [depths[key] for key in keys]


class Requests:
    """Follows the scheduler's steps on the host, for the role of each token in them."""

    def __init__(self) -> None:
        self._prompt_lengths: dict[str, int] = {}
        self._starts: dict[str, int] = {}
        self._lengths: dict[str, int] = {}

    def update(self, step: Any) -> None:
        for request in step.finished_req_ids:
            self._prompt_lengths.pop(request, None)
        going_on, self._lengths = step.scheduled_cached_reqs, step.num_scheduled_tokens
        self._starts = dict(zip(going_on.req_ids, going_on.num_computed_tokens, strict=True))
        for new in step.scheduled_new_reqs:
            length = prompt_length(new.prompt_token_ids, new.sampling_params)
            self._prompt_lengths[new.req_id] = length
            self._starts[new.req_id] = new.num_computed_tokens

    def roles(self, order: Sequence[str]) -> NDArray[np.int64]:
        """Return the roles of the step's tokens, with the requests in the batch's order."""
        tables = self._starts, self._lengths, self._prompt_lengths
        return token_roles(*([table[request] for request in order] for table in tables))
