"""How many rows run at once: as many as fit, and fewer after running out of memory."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from accelerate.utils.memory import clear_device_cache, should_reduce_batch_size

from harness_ext.backends.hf.memory import Bytes, memory_budget, peak_bytes
from harness_ext.errors import UserError
from harness_ext.io.logger import logger

Pass = Callable[[int, int], object]
"""Runs the model on so many rows of so many tokens."""


class StepSize(NamedTuple):
    """What suits a kind of device on the fast path, in tokens."""

    prompts: int
    """How many tokens of new prompts join one step of generation."""
    likelihoods: int
    overhead: int
    """How many tokens take as long as a step with none."""


CPU_STEP, ACCELERATOR_STEP = StepSize(512, 256, 24), StepSize(4096, 2048, 256)


def step_size(device: torch.device) -> StepSize:
    return CPU_STEP if device.type == "cpu" else ACCELERATOR_STEP


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or should_reduce_batch_size(error)


class BatchSize:
    def __init__(self, model: Any, most: int) -> None:
        self._model, self.most = model, most
        self._latest = most
        self.halvings = 0
        self._measured: dict[str, tuple[int, Bytes, Bytes]] = {}

    def step(self, device: torch.device) -> StepSize:
        full = step_size(device)
        prompts, likelihoods = (max(tokens >> self.halvings, 1) for tokens in full[:2])
        return StepSize(prompts, likelihoods, full.overhead)

    def fitting(self, wanted: int, per_row: Bytes, fixed: Bytes | None = None) -> int:
        """Give the number of rows, up to `wanted`, for which every device has room."""
        room = [
            (memory_budget(self._model, device) - (fixed or {}).get(device, 0)) // size
            for device, size in per_row.items()
            if size > 0
        ]
        self._latest = max(1, min(wanted, self.most, *room))
        return self._latest

    def measured(self, wanted: int, length: int, name: str, run: Pass) -> int:
        """Do the same for padded rows of `length` tokens, from a pass of one row and of two."""
        if min(wanted, self.most) == 1:
            return self.fitting(1, {})
        # Memory grows at least in step with length, so a longer pass bounds a shorter one.
        if name not in self._measured or not 1 <= self._measured[name][0] / length <= 3:
            self._latest = 2
            one, two = (peak_bytes(lambda n=rows: run(n, length)) for rows in (1, 2))  # type: ignore[misc]
            self._measured[name] = length, two - one, one - (two - one)
        longest, per_row, fixed = self._measured[name]
        scaled = Counter({device: size * length // longest for device, size in per_row.items()})
        return self.fitting(wanted, scaled, fixed)

    @contextmanager
    def halving(self) -> Iterator[None]:
        """Swallow a lack of memory and halve the batch, so that the caller can try again."""
        try:
            yield
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            if self._latest == 1:
                raise UserError(
                    "One request alone does not fit in memory. Lower max_length, use a narrower "
                    "dtype, or split the model with parallelize=true."
                ) from None
            self.most = self._latest = self._latest // 2
            self.halvings += 1
            logger.warning("Out of memory. Going on with at most %d rows at a time.", self.most)

    def free(self) -> None:
        """Release what a failed batch held."""
        if self.halvings:
            gc.collect()
            clear_device_cache()
