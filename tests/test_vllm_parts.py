"""What the vLLM backend does without vLLM. `make test-vllm` runs the rest."""

import random

import pytest
import torch
from support.harness import declaring
from support.naive import SCOPES, operations
from torch import nn
from torch._dynamo.testing import CompileCounter

from harness_ext import Site
from harness_ext.backends.hf.layout import find_layout
from harness_ext.backends.vllm.checkpoint import describe
from harness_ext.backends.vllm.operations import Affine, EditedActivation, edit_output
from harness_ext.backends.vllm.plan import check_fit, plan_for
from harness_ext.backends.vllm.scopes import nesting_depths
from harness_ext.modifiers.affine import fold
from harness_ext.testing import tiny_model, tiny_tokenizer


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma2", "qwen3", "phi3", "mixtral"])
def test_sites_found_without_weights_are_the_loaded_models(tmp_path, family):
    model = tiny_model(family)
    model.save_pretrained(tmp_path, max_shard_size="60KB" if family == "llama" else "1GB")
    tiny_tokenizer().save_pretrained(tmp_path)
    found, loaded = describe(str(tmp_path), {}).info, find_layout(model).info
    assert (found.widths, found.heads) == (loaded.widths, loaded.heads)
    assert found.weight_sample == pytest.approx(loaded.weight_sample, rel=2**-7)


def test_a_plan_has_room_for_any_of_its_modifiers_in_any_order(tiny_path):
    rng, info = random.Random(0), find_layout(tiny_model()).info
    edits = [
        edit
        for options in [*SCOPES, {}, {}, {}, {"keep_norm": True}]
        for edit in operations(Site.residual(0), 32, **options).values()
    ]
    for _ in range(8):
        groups = [rng.sample(edits, rng.randint(1, 3)) for _ in range(4)]
        plan = plan_for([declaring(*group) for group in groups], {"pretrained": str(tiny_path)})
        for _ in range(30):
            stack = rng.sample(groups, rng.randint(1, 4))
            check_fit(plan, fold([edit for group in stack for edit in group], info))
    assert not plan_for([declaring(*edits[:3])] * 2, {"pretrained": str(tiny_path)})["rooms"]


def test_a_prompts_depth_is_the_number_of_others_that_it_starts_with():
    rng = random.Random(0)
    prompts = [tuple(rng.choices([0, 1], k=rng.randint(1, 7))) for _ in range(60)]
    expected = [sum(prompt[:n] in prompts for n in range(len(prompt))) for prompt in prompts]
    assert nesting_depths(prompts) == expected


class Gate(nn.Module):
    def forward(self, fused):
        return nn.functional.silu(fused[..., :2]) * fused[..., 2:]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.fused, self.activation = nn.Linear(2, 4), Gate()

    def forward(self, stream):
        return self.activation(self.fused(stream)), stream


@torch.no_grad()
def test_edits_trace_as_one_graph_whose_values_change_in_place():
    block, stream = Block(), torch.randn(3, 2)
    linear, mlp, residual = (Affine(width, stream.device, stream.dtype) for width in (4, 2, 2))
    gate, up = block.fused(stream).split(2, dim=-1)
    edit_output(block.fused, linear)
    edit_output(block, residual)
    block.activation = EditedActivation(block.activation, mlp, gated=True)
    counter = CompileCounter()
    compiled = torch.compile(lambda x: sum(block(x)), fullgraph=True, backend=counter)
    torch.testing.assert_close(compiled(stream), nn.functional.silu(gate) * up + stream)
    linear.shift[2:] = 1
    mlp.scale[:], mlp.shift[:] = 0, 5
    residual.scale[:], residual.shift[:] = 2, 3
    torch.testing.assert_close(compiled(stream), 2 * (5 * (up + 1) + stream) + 3)
    assert counter.frame_count == 1
