"""The plain path: padded batches through `generate`, for any model."""

from collections.abc import Callable, Generator, Sequence
from itertools import groupby
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import LogitsProcessorList, StoppingCriteriaList

from harness_ext.backends.hf.constraints import constrain
from harness_ext.backends.hf.decoding import Decoding
from harness_ext.backends.hf.rows import Row


def generate_padded(
    model: Any, rows: Sequence[Row], decoding: Decoding, rows_that_fit: Callable[[int], int]
) -> Generator[Row, None, None]:
    """Yields the rows as they finish. `rows_that_fit` takes a row's length in tokens."""
    ordered = sorted(rows, key=lambda row: (row.new_tokens, -len(row.prompt)))
    for new_tokens, same_budget in groupby(ordered, key=lambda row: row.new_tokens):
        group, start = list(same_budget), 0
        while start < len(group):
            batch = group[start : start + rows_that_fit(len(group[start].prompt) + new_tokens)]
            _generate(model, batch, decoding)
            yield from batch
            start += len(batch)


def _generate(model: Any, rows: Sequence[Row], decoding: Decoding) -> None:
    def padded(tensors: list[torch.Tensor], value: int) -> torch.Tensor:
        return pad_sequence(tensors, True, value, padding_side="left").to(model.device)

    def apply_constraints(ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        return constrain(scores, [row.matchers for row in rows])

    def record(ids: torch.Tensor, scores: object, **_: object) -> torch.Tensor:
        for row, token in zip(rows, ids[:, -1].tolist(), strict=True):
            if not row.done:
                row.add(token)
        return torch.tensor([row.done for row in rows], device=ids.device)

    prompts = [torch.from_numpy(row.prompt).long() for row in rows]
    ids = padded(prompts, decoding.settings["pad_token_id"])
    model.generate(
        input_ids=ids,
        attention_mask=padded([torch.ones_like(prompt) for prompt in prompts], 0),
        max_length=rows[0].new_tokens + (1 if model.config.is_encoder_decoder else ids.shape[1]),
        logits_processor=LogitsProcessorList([apply_constraints]),
        stopping_criteria=StoppingCriteriaList([record]),
        **decoding.settings,
    )
