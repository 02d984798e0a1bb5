"""How many rows to run at once, from the memory at hand."""

import os
from typing import Any

import psutil
import torch

_MIN_CPU_BUDGET = 64 * 2**20


def limit_cpu_kernel_caches() -> None:
    """oneDNN keeps a kernel for each of the last 1,024 shapes, and our steps rarely repeat one.

    That would grow to half a gigabyte. The limits are read at the process's first matrix product.
    """
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "64")


def memory_budget(model: Any) -> int:
    """The bytes that a batch may take beside the weights."""
    devices = {weight.device for weight in model.parameters() if weight.device.type == "cuda"}
    if devices:
        return int(0.6 * len(devices) * min(map(_free_on, devices)))
    # Once a step reads as much cache as weights, a larger batch gains a CPU little.
    weights = sum(weight.nbytes for weight in model.parameters())
    return int(min(psutil.virtual_memory().available // 2, max(0.6 * weights, _MIN_CPU_BUDGET)))


def _free_on(device: torch.device) -> int:
    idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + idle


def padded_bytes_per_token(model: Any, with_logits: bool) -> int:
    """An upper estimate for a padded batch: one layer's activations, and the cache or logits."""
    config = model.config.get_text_config(decoder=True)
    hidden = model.get_input_embeddings().weight.shape[-1]
    heads = getattr(config, "num_attention_heads", 1)
    key_share = (getattr(config, "num_key_value_heads", None) or heads) / heads
    numbers = 2 * getattr(config, "num_hidden_layers", 32) * hidden * key_share + 16 * hidden
    return int(numbers * model.dtype.itemsize + with_logits * 8 * config.vocab_size)
