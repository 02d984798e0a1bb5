"""What the benchmarks share: a fresh process per measurement, peak memory, and a table."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar
from unittest import mock

from tabulate import tabulate

T = TypeVar("T")


def isolated(function: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """Run in a new process, so that neither side inherits the other's memory or warm caches."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args, **kwargs).result()


def timed(function: Callable[[], T]) -> tuple[float, T]:
    _wait_for_gpu()
    start = time.perf_counter()
    result = function()
    _wait_for_gpu()
    return time.perf_counter() - start, result


@contextmanager
def timing_matrix_products() -> Iterator[list[float]]:
    """Collect the seconds of each linear layer's product. On a GPU that is only its launch."""
    from torch.nn import functional

    linear, seconds = functional.linear, []

    def timing(*args: Any) -> Any:
        start = time.perf_counter()
        result = linear(*args)
        seconds.append(time.perf_counter() - start)
        return result

    with mock.patch.object(functional, "linear", timing):
        yield seconds


def peak_gigabytes() -> float:
    """Of the GPU if it is in use, otherwise the process's resident memory."""
    if cuda := _cuda():
        return float(cuda.max_memory_allocated() / 1e9)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def show(title: str, rows: Sequence[dict[str, Any]], style: str = ".2f") -> None:
    print(f"\n{title}\n\n{tabulate(rows, 'keys', 'github', style)}", flush=True)


def _cuda() -> Any:
    torch = sys.modules.get("torch")
    return torch.cuda if torch and torch.cuda.is_initialized() else None


def _wait_for_gpu() -> None:
    if cuda := _cuda():
        cuda.synchronize()
