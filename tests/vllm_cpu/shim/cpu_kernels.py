"""Plain torch in place of the CPU kernels that vLLM's CUDA wheel lacks. For tests only.

Enough for ordinary causal attention.
"""

from functools import cache
from itertools import pairwise


def find_slots(starts, positions, block_table, slots, block_size):
    for request, (start, end) in enumerate(pairwise(starts.tolist())):
        own = positions[start:end]
        slots[start:end] = (
            block_table[request, own // block_size].long() * block_size + own % block_size
        )


def store(keys, values, key_cache, value_cache, slots, *args, **kwargs):
    real, block_size = (slots >= 0).nonzero()[:, 0], key_cache.shape[2]
    for new, cached in [(keys, key_cache), (values, value_cache)]:
        cached[slots[real] // block_size, :, slots[real] % block_size] = new[real]


def attend(
    *, query, key_cache, value_cache, output, query_start_loc, seq_lens, block_table, **rest
):
    import torch

    assert rest["causal"] and rest["sliding_window"] == -1
    assert not rest["softcap"] and rest["alibi_slopes"] is None and rest["s_aux"] is None
    for request, (start, end) in enumerate(pairwise(query_start_loc.tolist())):
        length = int(seq_lens[request])
        blocks = block_table[request, : -(-length // key_cache.shape[2])].long()
        keys, values = (
            cached[blocks].transpose(0, 1).flatten(1, 2)[None, :, :length]
            for cached in (key_cache, value_cache)
        )
        visible = torch.arange(length) <= torch.arange(length - (end - start), length)[:, None]
        queries = query[start:end].transpose(0, 1)[None]
        output[start:end] = torch.nn.functional.scaled_dot_product_attention(
            queries, keys, values, visible, scale=rest["scale"], enable_gqa=True
        )[0].transpose(0, 1)


def sample(logits, seeds):
    import torch

    generators = [torch.Generator().manual_seed(seed) for seed in seeds.tolist()]
    rows = zip(logits.softmax(-1), generators, strict=True)
    return torch.cat([row.multinomial(1, generator=generator) for row, generator in rows])


@cache  # Which also keeps the library, and so its operators, alive.
def install():
    import torch
    from vllm import _custom_ops
    from vllm.v1.worker.block_table import BlockTable

    library = torch.library.Library("_C", "FRAGMENT")
    for signature, function in {
        "greedy_argmax(Tensor x) -> Tensor": lambda logits: logits.argmax(-1),
        "fused_gumbel_argmax(Tensor x, Tensor seeds) -> Tensor": sample,
        "init_cpu_memory_env(int[] nodes) -> ()": lambda nodes: None,
        "compute_slot_mapping_kernel_impl(Tensor a, Tensor b, Tensor c, Tensor(a!) d, int e)"
        " -> ()": find_slots,
    }.items():
        library.impl(library.define(signature), function, "CompositeExplicitAutograd")
    _custom_ops.cpu_attn_get_scheduler_metadata = lambda **kwargs: None
    _custom_ops.cpu_attn_reshape_and_cache = store
    _custom_ops.cpu_attention_with_kv_cache = attend
    BlockTable.compute_slot_mapping = lambda self, requests, starts, positions: find_slots(
        starts, positions, self.block_table.gpu, self.slot_mapping.gpu, self.block_size
    )
    return library
