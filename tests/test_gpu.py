"""The same promises on CUDA, with random weights."""

import pytest
import torch
from support.harness import declaring, ext, generations, request, stock
from transformers import AutoModelForCausalLM

from harness_ext import (
    AddUnits,
    BiasLogits,
    ScaleUnits,
    SetUnits,
    Site,
    fit,
    load_corpus,
    load_modifier,
    modify,
)
from harness_ext.backends.hf.layout import find_layout
from harness_ext.backends.hf.packing_trial import packed_bytes_per_token
from harness_ext.testing import check_modifier, tiny_model, tiny_tokenizer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")

EDITS = (
    SetUnits(Site.linear("layers.0.self_attn.k_proj"), [1.0, -1.0], [0, 5]),
    ScaleUnits(Site.mlp(1), 2.0, [3]),
    AddUnits(Site.residual(1), 0.3),
    BiasLogits([7], 2.0),
)
PROMPTS = ["z" * 300 + end * (n + 1) for n, end in enumerate("qwjk")]


def test_conformance():
    check_modifier(declaring(*EDITS), tiny_model().cuda())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_edits_never_wait_for_the_host(dtype):
    model = tiny_model().to("cuda", dtype)
    module = find_layout(model).outputs[EDITS[0].site].module
    hidden = torch.ones(2, 3, 32, device="cuda", dtype=dtype)
    with torch.no_grad(), modify(model, declaring(*EDITS)):
        torch.cuda.set_sync_debug_mode("error")
        try:
            keys = module(hidden)
            model.model.layers[1].mlp(hidden)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert (keys[..., 5] == -1).all()


@pytest.mark.parametrize("second_device", ["cuda:0", "cuda:1", "cpu"])
def test_same_replies_under_a_device_map(tiny_path, second_device):
    if second_device == "cuda:1" and torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    first = ["model.embed_tokens", "model.rotary_emb", "model.layers.0", "model.norm", "lm_head"]
    device_map = dict.fromkeys(first, "cuda:0") | {"model.layers.1": second_device}
    model = AutoModelForCausalLM.from_pretrained(tiny_path, device_map=device_map)
    modifier, asked = declaring(*EDITS), generations(PROMPTS)
    assert ext(model, modifier).generate_until(asked) == ext(tiny_model(), modifier).generate_until(
        asked
    )
    assert ext(model).generate_until(asked) == stock(model).generate_until(asked)


@pytest.mark.parametrize("window", [None, 16])
def test_same_replies_and_likelihoods_as_the_stock_model(window):
    model = tiny_model("mistral", sliding_window=window).cuda()
    asked = generations([*PROMPTS, *(prompt + "z" * 20 for prompt in PROMPTS * 2), "How far?"])
    assert ext(model).generate_until(asked) == stock(model).generate_until(asked)
    pairs = [request("loglikelihood", p, end) for p in PROMPTS for end in (" so", " much")]
    ours, theirs = ([s for s, _ in lm.loglikelihood(pairs)] for lm in (ext(model), stock(model)))
    assert ours == pytest.approx(theirs, abs=1e-2)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_keeps_the_fast_path(dtype):
    assert packed_bytes_per_token(tiny_model(initializer_range=0.1).to("cuda", dtype))


def test_answer_format():
    lm = ext(tiny_model().to("cuda", torch.bfloat16), load_modifier("answer_format"))
    asked = generations(PROMPTS, {"answer_schema": {"enum": ["yes", "no"]}})
    assert set(lm.generate_until(asked)) <= {'"yes"', '"no"'}


def test_fit_equals_the_cpus(corpus_path, tmp_path):
    on_cpu, on_gpu = (
        fit("ap_neuron", model, tiny_tokenizer(), load_corpus(corpus_path), tmp_path / "n", k=20)
        for model in (tiny_model(), tiny_model().cuda())
    )
    assert on_cpu.arrays.keys() == on_gpu.arrays.keys()
    for name, array in on_cpu.arrays.items():
        assert on_gpu.arrays[name] == pytest.approx(array, abs=1e-3)
