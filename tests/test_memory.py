"""Batches are sized by measurement on each device, and halved when memory runs out."""

import pytest
import torch
from accelerate.utils import send_to_device
from support.harness import ext, generations, request, stock

from harness_ext import ExtLM, UserError, fit, load_corpus
from harness_ext.backends.hf import batching
from harness_ext.backends.hf.memory import peak_bytes
from harness_ext.backends.hf.packing_trial import packed_bytes_per_token
from harness_ext.testing import tiny_model, tiny_tokenizer

PROMPTS = [f"{letter * (20 + n)}?" for n, letter in enumerate("zqjkxzqjkxzq")]
CPU = torch.device("cpu")


def short_of_memory(model, tokens):
    """Make every pass of more tokens fail as a GPU's would."""

    def check(module, inputs):
        if inputs[0].numel() > tokens:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    model.get_input_embeddings().register_forward_pre_hook(check)
    return model


def test_the_meter_counts_what_is_alive_at_once():
    def work():
        kept = torch.zeros(1000)
        for _ in range(5):
            (kept + 1).view(10, 100).add_(1)

    assert peak_bytes(work) == {CPU: 8000}


def test_a_batch_with_eager_attention_stays_within_the_budget(monkeypatch):
    budget, model = 60 * 2**20, tiny_model("gemma2", attn_implementation="eager")
    monkeypatch.setattr(batching, "memory_budget", lambda *_: budget)
    lm, asked = ext(model), generations([f"{'z' * 500}{n}" for n in range(24)], max_gen_toks=2)
    shapes = []
    model.get_input_embeddings().register_forward_pre_hook(
        lambda _, ids: shapes.append(ids[0].shape)
    )
    lm.generate_until(asked)
    rows, length = max(shapes, key=lambda shape: shape.numel())
    # By hand: the scores and their softmax, for four heads.
    assert budget / 4 < rows * 2 * 4 * length**2 * 4 <= budget


def test_the_fullest_device_sets_the_batch(monkeypatch):
    first, second = torch.device("cuda:0"), torch.device("cuda:1")
    monkeypatch.setattr(batching, "memory_budget", lambda *_: 1000)
    assert batching.BatchSize(None, 256).fitting(99, {first: 100, second: 10}) == 10


@pytest.mark.parametrize("family", ["llama", "gemma2"])
def test_out_of_memory_halves_the_batch_and_goes_on(family, caplog):
    asked, pairs = generations(PROMPTS), [request("loglikelihood", p, " so") for p in PROMPTS]
    plain = stock(tiny_model(family))
    assert ext(short_of_memory(tiny_model(family), 100)).generate_until(
        asked
    ) == plain.generate_until(asked)
    ours, theirs = (
        lm.loglikelihood(pairs) for lm in (ext(short_of_memory(tiny_model(family), 100)), plain)
    )
    assert [s for s, _ in ours] == pytest.approx([s for s, _ in theirs], abs=1e-3)
    with pytest.raises(UserError, match="One request alone does not fit"):
        ext(short_of_memory(tiny_model(family), 15)).generate_until(asked)


def test_a_fit_halves_its_batches_too(corpus_path, tmp_path):
    roomy, tight = (
        fit(
            "lape_neuron",
            model,
            tiny_tokenizer(),
            load_corpus(corpus_path),
            tmp_path / "out",
            share=0.3,
        ).arrays
        for model in (tiny_model(), short_of_memory(tiny_model(), 150))
    )
    assert roomy.keys() == tight.keys()
    assert all(tight[name] == pytest.approx(roomy[name], abs=1e-4) for name in roomy)


def test_accelerate_does_not_move_the_index_of_the_logits():
    model = tiny_model()

    def to_another_device(module, args, kwargs):
        kept = send_to_device(kwargs.get("logits_to_keep", 0), "meta")
        assert not torch.is_tensor(kept)

    model.register_forward_pre_hook(to_another_device, with_kwargs=True)
    assert packed_bytes_per_token(model)


def test_an_offloaded_model_keeps_the_fast_path_and_its_identity(tmp_path):
    from transformers import AutoModelForCausalLM

    def offloaded(model):
        model.save_pretrained(tmp_path / "m")
        places = dict.fromkeys(
            ["model.embed_tokens", "model.layers.0", "model.rotary_emb", "model.norm", "lm_head"],
            "cpu",
        )
        loaded = AutoModelForCausalLM.from_pretrained(
            tmp_path / "m",
            device_map=places | {"model.layers.1": "disk"},
            offload_folder=tmp_path / "disk",
        )
        assert loaded.model.layers[1].mlp.up_proj.weight.is_meta
        return ExtLM(stock(loaded))

    model, asked = tiny_model(), generations(PROMPTS[:3])
    lm = offloaded(model)
    assert packed_bytes_per_token(lm.model)
    assert lm.generate_until(asked) == stock(model).generate_until(asked)
    before = lm.identity()
    model.model.layers[1].mlp.up_proj.weight.data[3, 5] += 1
    assert offloaded(model).identity() != before
