"""The logits behind each token of a reply."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from harness_ext.backends.hf.constraints import constrain
from harness_ext.backends.hf.layout import input_device
from harness_ext.backends.hf.rows import DecodingRow


@torch.inference_mode()
def step_logits(model: Any, row: DecodingRow, tokens: Sequence[int]) -> Iterator[torch.Tensor]:
    """Compute what a fresh row would choose from at each step, had it written `tokens`."""
    prompt, device = row.prompt.tolist(), input_device(model)
    if model.config.is_encoder_decoder:
        written = torch.tensor([list(tokens)], device=device)
        logits = model(input_ids=torch.tensor([prompt], device=device), labels=written).logits
    else:
        logits = model(input_ids=torch.tensor([[*prompt, *tokens[:-1]]], device=device)).logits
    for step, token in zip(logits[0, -len(tokens) :], tokens, strict=True):
        yield constrain(step[None].float(), [row.matchers])[0]
        row.add(token)
