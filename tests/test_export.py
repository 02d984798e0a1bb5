"""`harness-ext export`. benchmarks/control_vector.py checks the file in llama.cpp itself."""

from pathlib import Path

import numpy as np
import pytest
from gguf import GGMLQuantizationType, GGUFReader

from harness_ext import load_modifier
from harness_ext.cli import main
from harness_ext.testing import tiny_model, tiny_tokenizer

VECTOR = np.sin(np.arange(32), dtype=np.float32)
ONE = "steering_vector:a,a.file=v.npy"


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    tiny_model("qwen2", num_hidden_layers=4).save_pretrained(path := tmp_path_factory.mktemp("m"))
    tiny_tokenizer().save_pretrained(path)
    return path


@pytest.fixture
def export(model_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("v.npy", VECTOR)
    return lambda stack, output="out.gguf": main(
        ["export", "--model_args", f"pretrained={model_path},modifiers={stack}", "-o", output]
    )


def test_a_stack_becomes_one_scaled_direction_for_each_layer(export, capsys):
    stack = "steering_vector:a+steering_vector:b,a.file=v.npy,a.layers=1+3,a.strength=2"
    stack += ",b.file=v.npy,b.layers=3,b.strength=-0.5"
    assert export(stack) == 0
    file = GGUFReader("out.gguf")
    keys = ["general.architecture", "controlvector.model_hint", "controlvector.layer_count"]
    assert [file.fields[key].contents() for key in keys] == ["controlvector", "qwen2", 2]
    assert [tensor.name for tensor in file.tensors] == ["direction.1", "direction.3"]
    for tensor, strength in zip(file.tensors, [2, 1.5], strict=True):
        assert tensor.tensor_type == GGMLQuantizationType.F32
        assert tensor.data == pytest.approx(strength * VECTOR)
    load_modifier("steering_vector", file="out.gguf")

    saved = Path("out.gguf").read_bytes()
    assert export(f"{ONE},a.layers=1") == 1
    assert "exists" in capsys.readouterr().err
    assert Path("out.gguf").read_bytes() == saved


@pytest.mark.parametrize(
    ("stack", "message"),
    [
        (f"{ONE},a.layers=0-1", "after layer 0"),
        (f"{ONE},a.layers=1,a.op=ablate", "removes a direction, which a control vector cannot"),
        (f"{ONE},a.layers=1,a.op=ablate", "`vllm serve`"),
        (f"{ONE},a.layers=1,a.keep_norm=true", "keeps the norm"),
        (f"{ONE},a.layers=1,a.positions=reply", "leaves some tokens alone"),
        (f"{ONE},a.layers=1,a.skip_first=true", "leaves some tokens alone"),
        ("system_prompt,system_prompt.text=Hi", "in each request"),
        (f"script_guard+{ONE},a.layers=1", "constrains the reply"),
        ("steering_vector:a+script_guard,a.file=v.npy,a.layers=1,a.op=ablate", "Change or drop it"),
        ("none", "nothing to export"),
    ],
)
def test_it_refuses_what_a_control_vector_cannot_do(export, capsys, stack, message):
    assert export(stack) == 1
    assert message in capsys.readouterr().err
    assert not Path("out.gguf").exists()
