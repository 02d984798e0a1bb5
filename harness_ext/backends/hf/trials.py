"""Small passes that show what a model can do, whatever its family."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from harness_ext.backends.hf.batching import is_out_of_memory
from harness_ext.backends.hf.padded import left_padded
from harness_ext.backends.hf.passes import on_trial
from harness_ext.io.logger import logger

_LONG, _SHORT = 24, 3


def agree(found: Tensor, expected: Tensor, dtype: torch.dtype, half: float = 0.05) -> bool:
    """Whether two sets of logits differ by no more than rounding in `dtype` explains."""
    allowed = expected.isfinite()
    found, expected = found.float()[allowed], expected.float()[allowed]
    return bool(
        (found - expected).std() <= (1e-3 if dtype.itemsize >= 4 else half) * expected.std()
    )


def plain_tokens(lm: Any, count: int) -> list[int]:
    """Give tokens of ordinary text, since a model may treat special ones in its own way."""
    text = lm.tokenizer.encode("How do you view work, and why?", add_special_tokens=False)
    return [text[n % len(text)] for n in range(count)]


def generation_logits(
    lm: Any, prompts: Sequence[Sequence[int]], steps: int, padding: int = 0
) -> Tensor:
    """Give the logits, as rows by steps, for a left-padded batch whose replies are dictated."""
    (token,), logits = plain_tokens(lm, 1), []

    def dictate(ids: Tensor, scores: Tensor) -> Tensor:
        logits.append(scores)
        return torch.full_like(scores, -torch.inf).index_fill(1, ids.new_tensor([token]), 0)

    ids, mask = left_padded(prompts, lm.tokenizer.pad_token_id, lm.device)
    mask[:, :padding] = 0
    with on_trial():
        lm.model.generate(
            input_ids=ids,
            attention_mask=mask,
            max_length=steps + (1 if lm.backend == "seq2seq" else ids.shape[1]),
            do_sample=False,
            **dict.fromkeys(["num_beams", "num_beam_groups", "num_return_sequences"], 1),
            **dict.fromkeys(["penalty_alpha", "dola_layers", "stop_strings"]),
            pad_token_id=lm.tokenizer.pad_token_id,
            use_cache=True,
            logits_processor=[dictate],
        )
    return torch.stack(logits, 1)


def likelihood_logits(lm: Any, texts: Sequence[Sequence[int]]) -> Tensor:
    """Give the log-probabilities as lm-eval computes them: padded on the right, with no mask."""
    ids, mask = (t.flip(1) for t in left_padded([text[::-1] for text in texts], 0, lm.device))
    extras = {"attn_mask": mask, "labels": ids} if lm.backend == "seq2seq" else {}
    with on_trial():
        logits: Tensor = lm._model_call(ids, **extras).log_softmax(-1, lm.softmax_dtype)
    return logits


def padding_is_harmless(lm: Any, generates: bool) -> bool:
    """Whether a short row gets the same logits in a padded batch as it does alone."""
    long = plain_tokens(lm, min(_LONG, lm.max_length // 2))
    short = long[: -_SHORT - 1 : -1]
    try:
        if generates:
            together, alone = (generation_logits(lm, b, 2)[-1] for b in ([long, short], [short]))
        else:
            together, alone = (likelihood_logits(lm, b)[-1] for b in ([long, short], [short]))
    except Exception as error:  # Some models take no batch at all.
        if is_out_of_memory(error):
            raise
        logger.debug("The trial of a padded batch failed.", exc_info=True)
        return False
    return agree(together[: len(alone)], alone, lm.mixed_precision_dtype or lm.model.dtype)


def steady_length(model: Any) -> float:
    """Give the length beyond which the longest row changes every row's rotary embeddings."""
    config, limits = model.config.get_text_config(), [float("inf")]
    parameters = getattr(config, "rope_parameters", None) or {}
    for rope in [parameters, *(p for p in parameters.values() if isinstance(p, dict))]:
        if rope.get("rope_type") in ("dynamic", "longrope") or "long_mscale" in rope:
            original = rope.get("original_max_position_embeddings")
            limits.append(original or config.max_position_embeddings)
    return min(limits)
