"""The logits behind each token of a reply."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from harness_ext.backends.hf.constraints import constrain
from harness_ext.backends.hf.layout import input_device
from harness_ext.backends.hf.passes import Span, feeding
from harness_ext.backends.hf.rows import DecodingRow


def logits_of(
    model: Any, prompt: Sequence[int], reply: Sequence[int], last: int = 0
) -> torch.Tensor:
    """Run a decoder-only model on a prompt and its reply in one pass, as a batch of one.

    With `last`, a model that can do so computes the logits of only that many last tokens.
    """
    can_skip = last and "logits_to_keep" in inspect.signature(model.forward).parameters
    ids = torch.tensor([[*prompt, *reply]], device=input_device(model))
    with feeding([Span(prompt, reply, 0, ids.shape[1])]):
        logits: torch.Tensor = model(
            input_ids=ids, **({"logits_to_keep": last} if can_skip else {})
        ).logits
    return logits


@torch.inference_mode()
def step_logits(model: Any, row: DecodingRow, tokens: Sequence[int]) -> Iterator[torch.Tensor]:
    """Compute what a fresh row would choose from at each step, had it written `tokens`."""
    prompt, device = row.prompt.tolist(), input_device(model)
    if model.config.is_encoder_decoder:
        written = torch.tensor([list(tokens)], device=device)
        logits = model(input_ids=torch.tensor([prompt], device=device), labels=written).logits
    else:
        logits = logits_of(model, prompt, tokens[:-1])
    for step, token in zip(logits[0, -len(tokens) :], tokens, strict=True):
        yield constrain(step[None].float(), [row.matchers])[0]
        row.add(token)
