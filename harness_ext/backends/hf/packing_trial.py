"""Finding out whether a model can take the fast path."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from harness_ext.backends.hf.attention import UnsupportedAttention, packed_attention
from harness_ext.backends.hf.layout import adapter_reads_prompt, input_device, unwrap
from harness_ext.backends.hf.memory import Bytes
from harness_ext.backends.hf.slots import Cache, Feed, SlotStep
from harness_ext.backends.hf.trials import agree
from harness_ext.errors import brief
from harness_ext.io.logger import logger
from harness_ext.modifiers.edits import Edit, EditModule, ProcessLogits, SiteEdit


class EditTraits(NamedTuple):
    """What the fast path has to know of the edits in force."""

    are_per_token: bool
    have_scopes: bool
    process_logits: bool

    @classmethod
    def of(cls, edits: Sequence[Edit]) -> "EditTraits":
        return cls(
            all(edit.per_token for edit in edits if isinstance(edit, EditModule)),
            any(isinstance(edit, SiteEdit) and edit.is_scoped for edit in edits),
            any(isinstance(edit, ProcessLogits) for edit in edits),
        )


@torch.no_grad()
def packed_bytes_per_token(model: Any) -> Bytes | None:
    """Give the size of a token's keys and values on each device, or None for the plain path.

    A model qualifies by its structure, and then has to give its own logits on a trial.
    """
    bare = unwrap(model)
    if (
        bare.config.is_encoder_decoder
        or adapter_reads_prompt(model)
        or getattr(bare, "_is_stateful", False)
        or not getattr(bare, "_supports_attention_backend", False)
    ):
        return None
    tokens = [n * bare.config.get_text_config().vocab_size // 16 for n in range(1, 9)]
    try:
        windows = _cached_windows(bare)
        expected = model(torch.tensor([tokens], device=input_device(bare))).logits[0, -1]
        with packed_attention(bare):
            SlotStep(prefix := Cache(1, 3), [Feed(tokens[:3], 0, is_new=True)]).logits(bare)
            store = Cache(2, 9, prefix)
            SlotStep(store, [Feed(tokens[::-1], 0, True), Feed(tokens[3:6], 0, True)]).logits(bare)
            logits = (step := SlotStep(store, [Feed(tokens[:1], 8), Feed(tokens[6:], 3)])).logits(
                bare
            )[1]
    except UnsupportedAttention:
        return None
    except Exception as error:  # Whatever the model does differently, the plain path handles it.
        logger.warning("The fast path fails on this model (%s), so it is not used.", brief(error))
        return None
    # The trial is shorter than a window, so it would miss one that only a mask applies.
    if step.windows[: len(windows)] != windows[: len(step.windows)] or {*step.windows} != {
        *windows
    }:
        return None
    agrees = agree(logits, expected, store.layers[0][1].dtype, half=0.1)
    return store.bytes_per_token() if agrees else None


def _cached_windows(model: Any) -> list[int | None]:
    """Give the sliding window of each layer in the model's own cache."""
    layers = DynamicCache(config=model.config).layers
    if any(type(layer) not in (DynamicLayer, DynamicSlidingWindowLayer) for layer in layers):
        raise UnsupportedAttention
    return [getattr(layer, "sliding_window", None) for layer in layers] or [None]
