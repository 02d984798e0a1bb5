"""Counts, on a CPU, the tensor operations of `ext` and `hf`, which are what a GPU waits on."""

from collections.abc import Callable
from typing import Any
from unittest import mock

from jobs import Job, five_shot, load, unshared
from measure import show
from torch.utils._python_dispatch import TorchDispatchMode

from harness_ext import ExtLM
from harness_ext.backends.hf import batching


class Counting(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # In inference mode an operation arrives whole, and elsewhere as its parts.
        with self:
            parts = func.decompose(*args, **kwargs or {})
        if parts is not NotImplemented:
            return parts
        self.count += 1
        return func(*args, **kwargs or {})


def count(work: Callable[[], object]) -> int:
    with Counting() as counting:
        work()
    return counting.count


def operation_counts() -> list[dict[str, Any]]:
    """Count with a GPU's steps and room, and with all requests in one batch of `hf`."""
    short = unshared(128, 5, 25)
    jobs = {
        "128 unrelated short prompts": short,
        "128 five-shot questions": five_shot(128, True),
    }
    stock, rows = load(Job("random-narrow", "float32"), 128), []
    with (
        mock.patch.object(batching, "CPU_STEP", batching.ACCELERATOR_STEP),
        mock.patch.object(batching, "memory_budget", lambda *_: 2**34),
    ):
        (ours := ExtLM(stock)).generate_until(short[:1])  # Its trials run once for a model.
        for name, requests in jobs.items():
            theirs, own = (
                count(lambda lm=lm, asked=requests: getattr(lm, asked[0].request_type)(asked))
                for lm in (stock, ours)
            )
            rows.append({"job": name, "hf": theirs, "ext": own, "ext ÷ hf": own / theirs})
    return rows


if __name__ == "__main__":
    show("Tensor operations, views included, on a model of 32 layers", operation_counts())
