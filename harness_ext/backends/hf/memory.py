"""The memory at hand on each device, and how much of it a piece of work takes."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any
from weakref import finalize

import psutil
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

Bytes = Mapping[torch.device, int]

_MIN_CPU_BUDGET = 64 * 2**20


def limit_cpu_kernel_caches() -> None:
    """oneDNN keeps a kernel for each of the last 1,024 shapes, and our steps rarely repeat one.

    That would grow to half a gigabyte. The limits are read at the process's first matrix product.
    """
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "64")


def memory_budget(model: Any, device: torch.device) -> int:
    """Give the bytes that a batch may take on one device, beside the weights."""
    if device.type == "cuda":
        idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return int(0.6 * (torch.cuda.mem_get_info(device)[0] + idle))
    # Once a step reads as much cache as weights, a larger batch gains a CPU little.
    weights = sum(weight.nbytes for weight in model.parameters())
    return int(min(psutil.virtual_memory().available // 2, max(0.6 * weights, _MIN_CPU_BUDGET)))


def peak_bytes(work: Callable[[], object]) -> Counter[torch.device]:
    """Run `work`, and give the most that its tensors took at once on each device."""
    # In inference mode, attention would be one operation whose own tensors are not seen.
    with torch.inference_mode(False), torch.no_grad(), _Meter() as meter:
        work()
    peak: Counter[torch.device] = meter.peak
    return peak


class _Meter(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.peak, self._live = Counter[torch.device](), Counter[torch.device]()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        given = _storages((args, kwargs))
        for key, storage in _storages(result).items():
            if key not in given and storage.device.type != "meta":
                device, size = storage.device, storage.nbytes()
                self._live[device] += size
                self.peak[device] = max(self.peak[device], self._live[device])
                finalize(storage, self._live.subtract, {device: size})
        return result


def _storages(values: object) -> dict[int, torch.UntypedStorage]:
    tensors = [v for v in tree_leaves(values) if isinstance(v, torch.Tensor) and not v.is_sparse]
    return {id(storage): storage for storage in (tensor.untyped_storage() for tensor in tensors)}
