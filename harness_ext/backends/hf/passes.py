"""Knowing which tokens of a forward pass are padding, prompt and reply.

Our own loops say so through `feeding`, and `generate` is followed from outside. The roles are
worked out on the host, from lengths alone, so no step waits for the device.
"""

import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import wraps
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from harness_ext.backends.patching import patched
from harness_ext.errors import UserError
from harness_ext.modifiers.edits import SiteEdit
from harness_ext.modifiers.scopes import covered_roles, token_roles

_CACHES = ("cache", "past_key_values", "cache_params", "state", "mems")
_UNKNOWN_PASS = (
    "A modifier has to know which tokens are the prompt and which the reply, and this call of the "
    "model does not say. Write `model.generate` inside the block, with token ids, or use ExtLM "
    "for likelihoods; drop any learnt prompt, guidance_scale, prefill_chunk_size and token_healing."
)


class Span(NamedTuple):
    """The tokens of one sequence that are in a pass: `length` of them, from `start` on."""

    prompt: Any
    reply: Any
    start: int
    """Negative if padding comes first."""
    length: int


class _Told(threading.local):
    spans: Sequence[Span] | None = None
    is_trial = False


_told = _Told()


def feeding(spans: Sequence[Span]) -> AbstractContextManager[None]:
    """Say what the passes in this block hold: a span for each row, or for each packed run."""
    return patched(_told, "spans", spans)


def on_trial() -> AbstractContextManager[None]:
    """Say that the passes in this block hold made-up text, so that any division of it will do."""
    return patched(_told, "is_trial", True)


class GenerateCall:
    """The arguments of a call to a model's `generate`, all by name."""

    def __init__(self, model: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        names = inspect.signature(model.generate).parameters
        self.arguments = dict(zip(names, args, strict=False)) | kwargs
        self._configs = [self.arguments.get("generation_config"), model.generation_config]

    def setting(self, name: str) -> Any:
        values = (getattr(config, name, None) for config in self._configs)
        return self.arguments.get(name, next((v for v in values if v is not None), None))

    @property
    def end_tokens(self) -> list[int]:
        ends = self.setting("eos_token_id")
        return [] if ends is None else torch.as_tensor(ends).flatten().tolist()


class _Generation:
    """Follows one call of `generate`, which shows the whole sequences before each pass."""

    def __init__(self, call: GenerateCall, reads_tokens: bool) -> None:
        self._given = call.arguments.get("input_ids", call.arguments.get("inputs"))
        self._ends = call.end_tokens if reads_tokens else None
        self._prompts: list[Any] = []
        self._sequences: Tensor | None = None
        self.has_foreign_cache = False

    def prepare(self, sequences: Tensor, mask: Tensor | None) -> None:
        self._sequences, self._is_first = sequences, not self._prompts
        if not self._is_first:
            return
        if self._given is None:
            raise UserError(_UNKNOWN_PASS)
        prompts = sequences[:, : self._given.shape[1]].cpu()
        # Beams and samples are copies of their prompt, side by side.
        if not torch.equal(prompts[:: len(prompts) // len(self._given)], self._given.cpu()):
            raise UserError(_UNKNOWN_PASS)
        padding = _left_padding(mask, len(prompts))
        self._prompts = [row[n:] for row, n in zip(prompts.numpy(), padding, strict=True)]

    def spans(self, length: int) -> list[Span] | None:
        sequences, self._sequences = self._sequences, None
        if sequences is None or length > sequences.shape[1]:
            return None
        self.has_foreign_cache |= self._is_first and length < sequences.shape[1]
        written = sequences[:, self._given.shape[1] :]  # type: ignore[union-attr]
        replies: list[Any] = [()] * len(written)
        if self._ends is not None:  # A row that has ended is fed padding until the others do.
            replies = [
                row[np.cumsum(np.isin(row, self._ends)) == 0] for row in written.cpu().numpy()
            ]
        return [
            Span(prompt, reply, len(prompt) + written.shape[1] - length, length)
            for prompt, reply in zip(self._prompts, replies, strict=True)
        ]


class Passes(threading.local):
    """Knows the pass in progress, in each thread."""

    def __init__(self, scoped: Sequence[SiteEdit], reads_tokens: bool) -> None:
        self._needs_spans, self._reads_tokens = bool(scoped) or reads_tokens, reads_tokens
        self._divides = any(edit.positions != "all" for edit in scoped)
        self._generation: _Generation | None = None
        self._mask: Tensor | None = None
        self._spans: Sequence[Span] | None = None
        self._kept = 0
        self._gates: dict[object, Tensor | bool] = {}

    @contextmanager
    def following(self, model: Any) -> Iterator[None]:
        if model.config.is_encoder_decoder and self._needs_spans:
            raise UserError(
                "`positions`, `skip_first` and ProcessLogits need a decoder-only model. "
                "Drop them, or use another model."
            )
        with ExitStack() as undo:
            if not model.config.is_encoder_decoder:  # Its mask is the encoder's.
                undo.enter_context(patched(model, "forward", self._in_pass(model.forward)))
            if self._needs_spans:
                undo.enter_context(self._following_generate(model))
            yield

    def gate(self, edit: SiteEdit, units: Tensor) -> Tensor | bool:
        """Return which of a site's tokens the edit acts on: all, none, or those in a mask."""
        if not edit.is_scoped:
            return self._real(units)
        key = edit.positions, edit.skip_first, units.shape[:-1], units.device
        if key not in self._gates:
            prompts, _, starts, lengths = zip(*self._known_spans(), strict=True)
            roles = token_roles(starts, lengths, list(map(len, prompts)))
            # Some models run their last layers only on the tokens whose logits are kept.
            if units.shape[:-1] == (len(starts), self._kept):
                roles = roles.reshape(len(starts), -1)[:, -self._kept :].flatten()
            rows = len(units) if units.ndim > 2 else 1
            if units.shape[:-1].numel() != len(roles) or rows not in (1, len(starts)):
                raise UserError(
                    f"This model does not compute {edit.site} once for each token, in order. "
                    "Drop `positions` and `skip_first`, or any learnt prompt."
                )
            covered = np.array(covered_roles(edit.positions, edit.skip_first))[roles]
            mask = torch.from_numpy(covered).view(*units.shape[:-1], 1)
            is_mixed = covered.any() and not covered.all()
            self._gates[key] = (
                mask.to(units.device, non_blocking=True) if is_mixed else bool(covered[0])
            )
        return self._gates[key]

    def predictions(self, outputs: int) -> Iterator[tuple[int, list[int], list[int]]]:
        """Of the pass's `outputs` logits, yield those for a reply: index, prompt, reply so far."""
        if _told.is_trial:
            return
        spans = self._known_spans()
        kept = outputs // len(spans)  # For each span's last tokens.
        for row, span in enumerate(spans):
            prompt, reply = np.asarray(span.prompt).tolist(), np.asarray(span.reply).tolist()
            for column in range(kept):
                written = span.start + span.length - kept + column + 1 - len(prompt)
                if 0 <= written <= len(reply):
                    yield row * kept + column, prompt.copy(), reply[:written]

    def _known_spans(self) -> Sequence[Span]:
        if self._spans is None:
            raise UserError(_UNKNOWN_PASS)
        return self._spans

    def _real(self, units: Tensor) -> Tensor | bool:
        """Attention ignores what is written at padding, but a recurrent layer takes it in."""
        mask = self._mask
        if mask is None or units.ndim != 3 or len(units) != len(mask):
            return True
        if not 1 < units.shape[1] <= mask.shape[1]:  # A step of decoding has no padding.
            return True
        return mask[:, -units.shape[1] :, None].to(units.device, torch.bool)

    def _in_pass(self, forward: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(forward)
        def noting_the_pass(*args: Any, **kwargs: Any) -> Any:
            inputs = dict(zip(("input_ids", "attention_mask"), args, strict=False)) | kwargs
            given = inputs.get("attention_mask")
            masks = given.values() if isinstance(given, dict) else [given]
            self._mask = next((m for m in masks if getattr(m, "ndim", 0) == 2), None)
            self._kept = kept if isinstance(kept := inputs.get("logits_to_keep"), int) else 0
            try:
                self._spans = self._find_spans(inputs) if self._needs_spans else None
                return forward(*args, **kwargs)
            finally:
                self._mask, self._spans, self._gates = None, None, {}

        return noting_the_pass

    def _find_spans(self, inputs: dict[str, Any]) -> Sequence[Span] | None:
        if _told.spans is not None:
            return _told.spans
        ids = inputs.get("input_ids")
        rows, length = (inputs["inputs_embeds"] if ids is None else ids).shape[:2]
        if self._generation:
            spans = self._generation.spans(length)
            if self._divides and self._generation.has_foreign_cache:
                raise UserError(
                    "A cache from an earlier call holds states that were edited for another "
                    "prompt and reply. With `positions`, call `generate` without it."
                )
            return spans
        has_past = any(inputs.get(name) is not None for name in _CACHES)
        if not _told.is_trial and (has_past or self._divides or self._reads_tokens):
            return None
        return [Span(range(2), (), -n, length) for n in _left_padding(self._mask, rows)]

    @contextmanager
    def _following_generate(self, model: Any) -> Iterator[None]:
        generate, prepare = model.generate, model.prepare_inputs_for_generation

        @wraps(generate)
        def following(*args: Any, **kwargs: Any) -> Any:
            generation = _Generation(GenerateCall(model, args, kwargs), self._reads_tokens)
            with patched(self, "_generation", generation):
                return generate(*args, **kwargs)

        @wraps(prepare)
        def preparing(input_ids: Tensor, *args: Any, **kwargs: Any) -> Any:
            if self._generation:
                self._generation.prepare(input_ids, kwargs.get("attention_mask"))
            return prepare(input_ids, *args, **kwargs)

        with (
            patched(model, "generate", following),
            patched(model, "prepare_inputs_for_generation", preparing),
        ):
            yield


def _left_padding(mask: Tensor | None, rows: int) -> list[int]:
    return [0] * rows if mask is None else mask.int().argmax(1).tolist()
