"""The plain path: padded batches through `generate`, for any model."""

from collections.abc import Callable, Generator, Sequence
from itertools import groupby
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import LogitsProcessorList, StoppingCriteriaList

from harness_ext.backends.hf.constraints import constrain
from harness_ext.backends.hf.decoding import Decoding
from harness_ext.backends.hf.rows import DecodingRow


def generate_padded(
    lm: Any, rows: Sequence[DecodingRow], decoding: Decoding, batch_size: Callable[[int, int], int]
) -> Generator[DecodingRow, None, None]:
    """Yield the rows as they finish. `batch_size` takes the rows waiting and a row's length."""
    ordered = sorted(rows, key=lambda row: (row.new_tokens, -len(row.prompt)))
    for new_tokens, same_budget in groupby(ordered, key=lambda row: row.new_tokens):
        group, start = list(same_budget), 0
        while start < len(group):
            waiting = 1 if decoding.counts_padding else len(group) - start
            batch = group[
                start : start + batch_size(waiting, len(group[start].prompt) + new_tokens)
            ]
            _generate(lm, batch, decoding)
            yield from batch
            start += len(batch)


def left_padded(
    texts: Sequence[Sequence[int]], pad_token: int, device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    """Give a batch's token ids and its attention mask."""
    rows = [torch.tensor(text, dtype=torch.long) for text in texts]
    ids = pad_sequence(rows, True, pad_token, padding_side="left")
    mask = pad_sequence(list(map(torch.ones_like, rows)), True, 0, padding_side="left")
    return ids.to(device), mask.to(device)


def _generate(lm: Any, rows: Sequence[DecodingRow], decoding: Decoding) -> None:
    def apply_constraints(ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        return constrain(scores, [row.matchers for row in rows])

    def record(ids: torch.Tensor, scores: object, **_: object) -> torch.Tensor:
        for row, token in zip(rows, ids[:, -1].tolist(), strict=True):
            if not row.done:
                row.add(token)
        return torch.tensor([row.done for row in rows], device=ids.device)

    prompts = [row.prompt.tolist() for row in rows]
    ids, mask = left_padded(prompts, decoding.settings["pad_token_id"], lm.device)
    lm.model.generate(
        input_ids=ids,
        attention_mask=mask,
        max_length=rows[0].new_tokens + (1 if lm.backend == "seq2seq" else ids.shape[1]),
        logits_processor=LogitsProcessorList([apply_constraints]),
        stopping_criteria=StoppingCriteriaList([record]),
        **decoding.settings,
    )
