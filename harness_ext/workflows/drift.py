"""Drift: how far edits move a model's next-token distributions on its own replies."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from math import inf
from typing import Any

import torch

from harness_ext.backends.hf.trace import logits_of
from harness_ext.core.statistics import Estimate, Mean
from harness_ext.modifiers.edits import Edit

Tokens = Sequence[int]
Applying = Callable[[Sequence[Edit]], AbstractContextManager[object]]


class Drift:
    """Holds an unmodified model's distributions along its replies, to measure edits against.

    Make it while no edit is in force. `applying` puts edits in force for a `with` block.
    """

    def __init__(
        self, model: Any, applying: Applying, prompts: Sequence[Tokens], replies: Sequence[Tokens]
    ) -> None:
        self._model, self._applying = model, applying
        self._prompts, self._replies = prompts, replies
        self._unmodified = list(map(self._log_probabilities, prompts, replies))

    def of(
        self, edits: Sequence[Sequence[Edit]], prompts: Sequence[Tokens] | None = None
    ) -> Estimate:
        """Estimate KL(unmodified || modified) in nats per token, given each prompt's edits.

        `prompts` are those that the modified model gets, if modifiers rewrite them. The value is
        infinite if the edits rule out a token or overflow.
        """
        means = []
        for own, prompt, reply, before in zip(
            edits, prompts or self._prompts, self._replies, self._unmodified, strict=True
        ):
            with self._applying(own):
                after = self._log_probabilities(prompt, reply)
            terms = torch.where(before.isneginf(), 0, before.exp() * (before - after))
            if not (total := terms.sum()).isfinite():
                return Estimate(inf)
            means.append(max(float(total), 0) / len(reply))
        return Mean.of(means, None, (0, inf), list(map(len, self._replies))).estimate

    @torch.inference_mode()
    def _log_probabilities(self, prompt: Tokens, reply: Tokens) -> torch.Tensor:
        logits = logits_of(self._model, prompt, reply[:-1], len(reply))[0, -len(reply) :]
        return logits.float().log_softmax(-1).cpu()
