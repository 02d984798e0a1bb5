"""What the vLLM backend does without vLLM. `make test-vllm` runs the rest."""

import pytest
import torch
from torch import nn
from torch._dynamo.testing import CompileCounter

from harness_ext.backends.hf.layout import find_layout
from harness_ext.backends.vllm.checkpoint import describe
from harness_ext.backends.vllm.operations import Affine, EditedActivation, edit_output
from harness_ext.testing import tiny_model, tiny_tokenizer


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma2", "qwen3", "phi3", "mixtral"])
def test_sites_found_without_weights_are_the_loaded_models(tmp_path, family):
    model = tiny_model(family)
    model.save_pretrained(tmp_path, max_shard_size="60KB" if family == "llama" else "1GB")
    tiny_tokenizer().save_pretrained(tmp_path)
    found, loaded = describe(str(tmp_path), {}).info, find_layout(model).info
    assert found.widths == loaded.widths
    assert found.weight_sample == pytest.approx(loaded.weight_sample, rel=2**-7)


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
