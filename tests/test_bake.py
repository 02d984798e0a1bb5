import json

import numpy as np
import pytest
import torch
from support.harness import declaring
from support.naive import operations
from transformers import AutoModelForCausalLM

from harness_ext import AddUnits, ScaleUnits, SetUnits, Site, UserError, load_modifier, modify
from harness_ext.backends.hf.baking import bake
from harness_ext.backends.hf.layout import find_layout
from harness_ext.cli import main
from harness_ext.testing import tiny_model

TOKENS = torch.arange(30, 90, 3)[None]
RESIDUAL = AddUnits(Site.residual(0), np.linspace(-2, 2, 32))
DOWN = Site.linear("layers.0.mlp.down_proj")
FORCED_MLP = SetUnits(Site.mlp(1), [2.0, 0.0, -0.1], [3, 9, 20])


def each_operation(site, width):
    return list(operations(site, width).values())


def logits(model, *modifiers):
    with torch.no_grad(), modify(model, *modifiers):
        return model(TOKENS).logits


@pytest.mark.parametrize(
    ("family", "edits"),
    [
        (
            "llama",
            [
                RESIDUAL,
                FORCED_MLP,
                SetUnits(Site.linear("layers.0.mlp.down_proj"), 1.5, [0, 4]),
                AddUnits(Site.linear("layers.1.mlp.gate_proj"), 0.5),
                ScaleUnits(Site.linear("layers.1.mlp.gate_proj"), -2.0, [3, 4]),
                SetUnits(Site.linear("layers.1.self_attn.k_proj"), 3.0, [2]),
            ],
        ),
        (
            "gpt2",
            [RESIDUAL, FORCED_MLP, SetUnits(Site.linear("h.0.attn.c_attn"), 2.0, [1, 40, 70])],
        ),
        (
            "llama",
            each_operation(Site.linear("layers.0.self_attn.o_proj"), 32)
            + each_operation(Site.heads(0), 32)[::-1],
        ),
        ("gpt2", each_operation(Site.mlp(0), 128) + each_operation(Site.heads(1), 32)),
        ("qwen2", [operations(site, 32)["ablate"] for site in (Site.heads(0), DOWN)]),
        ("qwen2", [SetUnits(Site.linear("layers.0.self_attn.v_proj"), 2.0, [1])]),
        ("mistral", [SetUnits(Site.mlp(0), 0.0, range(20)), ScaleUnits(Site.mlp(1), 3.0, [2])]),
    ],
)
def test_plain_transformers_gives_the_hooked_models_logits(tmp_path, family, edits):
    model = tiny_model(family)
    expected, unedited = logits(model, declaring(*edits)), logits(model)
    bake(find_layout(model), edits)
    model.save_pretrained(tmp_path)
    torch.testing.assert_close(
        logits(AutoModelForCausalLM.from_pretrained(tmp_path)), expected, atol=1e-4, rtol=1e-4
    )
    assert (expected - unedited).abs().max() > 0.1


@pytest.mark.parametrize(
    ("family", "edit", "reason"),
    [
        ("qwen2", RESIDUAL, "need a bias in model.layers.0.mlp.down_proj"),
        ("gemma2", RESIDUAL, "puts a norm"),
        ("qwen2", operations(DOWN, 32)["clamp"], "need a bias"),
        ("llama", operations(Site.residual(0), 32)["ablate"], "only adding .* --model ext"),
        ("llama", operations(Site.mlp(0), 48)["ablate"], "gated.* --model ext"),
        ("llama", AddUnits(DOWN, 1.0, positions="reply"), "tokens alike .* --model ext"),
        ("llama", AddUnits(DOWN, 1.0, skip_first=True), "tokens alike"),
        ("llama", AddUnits(DOWN, 1.0, keep_norm=True), "cannot keep a norm"),
        ("phi3", FORCED_MLP, "fused"),
        ("llama", ScaleUnits(Site.residual(0), 2.0), "only adding"),
        ("llama", AddUnits(Site.mlp(0), 2.0), "only setting or scaling"),
    ],
)
def test_what_cannot_be_baked_says_why(family, edit, reason):
    with pytest.raises(UserError, match=reason):
        bake(find_layout(tiny_model(family)), [edit])


def test_command(tiny_path, neurons_path, tmp_path, capsys):
    def run(more):
        arguments = (
            f"pretrained={tiny_path},modifiers=ap_neuron,ap_neuron.file={neurons_path}{more}"
        )
        return main(["bake", "--model_args", arguments, "-o", str(tmp_path / "out")])

    assert run("") == 1
    assert "Set ap_neuron.language" in capsys.readouterr().err
    assert run(",ap_neuron.language=ru") == 0
    neurons = load_modifier("ap_neuron", file=neurons_path, language="ru")
    baked = AutoModelForCausalLM.from_pretrained(tmp_path / "out")
    torch.testing.assert_close(logits(baked), logits(tiny_model(), neurons), atol=1e-4, rtol=1e-4)
    assert json.loads((tmp_path / "out/harness_ext.json").read_text())["modifiers"] == [
        neurons.describe()
    ]
    assert run(",ap_neuron.language=ja") == 1
    assert "exists" in capsys.readouterr().err
