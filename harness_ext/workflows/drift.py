"""Drift: how far edits move a model's next-token distributions on its own replies."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from math import inf
from typing import Any

import numpy as np
import torch

from harness_ext.backends.hf.batching import step_size
from harness_ext.backends.hf.layout import input_device, unwrap
from harness_ext.backends.hf.likelihoods import Continuation, reply_logits
from harness_ext.backends.hf.packing_trial import EditTraits, packed_bytes_per_token
from harness_ext.backends.hf.trace import logits_of
from harness_ext.backends.hf.trials import steady_length
from harness_ext.core.statistics import Estimate, Mean
from harness_ext.modifiers.edits import Edit

Tokens = Sequence[int]
Applying = Callable[[Sequence[Edit]], AbstractContextManager[object]]


class Drift:
    """Holds an unmodified model's distributions along its replies, to measure edits against.

    Make and use it while no edit is in force. `applying` puts edits in force for a `with` block.
    """

    def __init__(
        self, model: Any, applying: Applying, prompts: Sequence[Tokens], replies: Sequence[Tokens]
    ) -> None:
        self._model, self._applying = model, applying
        self._prompts, self._replies = prompts, replies
        self._packs = bool(packed_bytes_per_token(model))
        self._unmodified: dict[object, list[torch.Tensor]] = {}

    def of(
        self, edits: Sequence[Sequence[Edit]], prompts: Sequence[Tokens] | None = None
    ) -> Estimate:
        """Estimate KL(unmodified || modified) in nats per token, given each prompt's edits.

        `prompts` are those that the modified model gets, if modifiers rewrite them. The value is
        infinite if the edits rule out a token or overflow.
        """
        prompts, means = prompts or self._prompts, [0.0] * len(edits)
        with_same_edits = defaultdict(list)
        for row, own in enumerate(edits):
            with_same_edits[tuple(map(id, own))].append(row)
        for rows in with_same_edits.values():
            traits = EditTraits.of(own := edits[rows[0]])
            # Both sides run in the same shapes, so that rounding is not taken for drift.
            if (key := (traits, *rows)) not in self._unmodified:
                with self._applying([]):
                    self._unmodified[key] = self._log_probabilities(traits, self._prompts, rows)
            with self._applying(own):
                modified = self._log_probabilities(traits, prompts, rows)
            for row, before, after in zip(rows, self._unmodified[key], modified, strict=True):
                terms = torch.where(before.isneginf(), 0, before.exp() * (before - after))
                if not (total := terms.sum()).isfinite():
                    return Estimate(inf)
                means[row] = max(float(total), 0) / len(after)
        return Mean.of(means, None, (0, inf), list(map(len, self._replies))).estimate

    @torch.inference_mode()
    def _log_probabilities(
        self, traits: EditTraits, prompts: Sequence[Tokens], rows: Sequence[int]
    ) -> list[torch.Tensor]:
        """Give the distributions along the replies in `rows`, in a way that suits `traits`."""
        pairs = [(prompts[row], self._replies[row]) for row in rows]
        model, longest = unwrap(self._model), max(len(p) + len(r) for p, r in pairs)
        can_pack = self._packs and traits.are_per_token and not traits.process_logits
        if can_pack and longest <= steady_length(model):
            texts = [Continuation(np.array(p, np.int32), np.array(r, np.int32)) for p, r in pairs]
            step = step_size(input_device(model)).likelihoods
            logits = reply_logits(model, texts, traits.have_scopes, step)
        else:
            logits = [logits_of(self._model, p, r[:-1], len(r))[0, -len(r) :] for p, r in pairs]
        return [own.float().log_softmax(-1).cpu() for own in logits]
