"""`steering_vector` reads other tools' files, and takes no layer that they do not name."""

import json
import pickle
import tracemalloc
from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from safetensors.torch import save_file as save_torch

from harness_ext import Site, UserError, load_modifier, modify
from harness_ext.modifiers.sites import ModelInfo
from harness_ext.testing import tiny_model

ROWS = np.random.default_rng(0).normal(size=(6, 8)).astype(np.float32)
MODEL = ModelInfo("m", {Site.residual(n): 8 for n in range(4)}, 10, ())
OUT = "model.layers.1.output"
GEMMA = "models--google--gemma-scope-2b-pt-{}/snapshots/abc/{}/width_16k/average_l0_71/params.npz"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, arrays, config=None, kind="controlvector", **gguf_options):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    if config is not None:
        config_name = "config.json" if path.stem == "params" else "cfg.json"
        path.with_name(config_name).write_text(json.dumps(config))
    if path.suffix == ".npy":
        np.save(path, arrays)
    elif path.suffix == ".npz":
        np.savez(path, **arrays)
    elif path.suffix == ".gguf":
        writer = gguf.GGUFWriter(path, kind, **gguf_options)
        for key, array in arrays.items():
            writer.add_tensor(key, array)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
    else:
        save_file(arrays, path)
    return path


def added(file, **options):
    """By layer, the row of ROWS that is added there."""
    edits = load_modifier("steering_vector", file=file, **options).checked_edits(MODEL, None)
    return {int(e.site.name[-1]): ROWS.tolist().index(e.values.tolist()) for e in edits}


@pytest.mark.parametrize(
    ("name", "arrays", "layers", "expected"),
    [
        ("v.npy", ROWS[5], 0, {0: 5}),
        ("v.npy", ROWS[5:].astype(float), "0+2-3", {0: 5, 2: 5, 3: 5}),
        ("v.npy", ROWS[5], "ALL", dict.fromkeys(range(4), 5)),
        ("v.npy", ROWS[2:], None, {0: 2, 1: 3, 2: 4, 3: 5}),
        ("v.npy", ROWS[2:], [3, "1"], {1: 3, 3: 5}),
        ("v.npy", ROWS[:2], "3+1", {3: 0, 1: 1}),
        ("v.npz", {"layer_2": ROWS[0], "layer_3": ROWS[1]}, None, {2: 0, 3: 1}),
        ("v.safetensors", {"vector": ROWS[4]}, range(1, 3), {1: 4, 2: 4}),
        ("v.safetensors", {"1": ROWS[0], "model.layers.3": ROWS[1:2]}, None, {1: 0, 3: 1}),
        ("v.safetensors", {"blocks.2.hook_resid_pre": ROWS[0]}, None, {1: 0}),
        ("v.gguf", {"direction.1": ROWS[0], "direction.3": ROWS[1]}, None, {1: 0, 3: 1}),
        ("v.gguf", {"direction.1": ROWS[0], "direction.3": ROWS[1]}, "all", {1: 0, 3: 1}),
        ("v.gguf", {"direction.0": ROWS[0], "direction.3": ROWS[1]}, 0, {0: 0}),
        ("v.gguf", {"direction.1": 0 * ROWS[0], "direction.2": ROWS[1]}, None, {2: 1}),
    ],
)
def test_vectors_and_their_layers(name, arrays, layers, expected):
    assert added(write(name, arrays), layers=layers) == expected


@pytest.mark.parametrize(
    ("name", "arrays", "options", "message"),
    [
        ("layer_2.npy", ROWS[0], {}, "names no layer"),
        ("v.npy", ROWS[:5], {}, "5 rows, and this model 4 layers"),
        ("v.npy", ROWS[0], {"layers": 4}, "no layer 4"),
        ("v.npy", ROWS[0], {"layers": -1}, "counting from 0"),
        ("v.npy", ROWS[0], {"layers": "3-1"}, "counting from 0"),
        ("v.npy", ROWS[0], {"layers": "1+0-2"}, "each layer once"),
        ("v.npy", ROWS[0, :7], {"layers": 1}, "7 wide, and this model 8"),
        ("v.npy", ROWS[0] * np.nan, {"layers": 1}, "not finite"),
        ("v.npy", ROWS[0] > 0, {"layers": 1}, "type bool"),
        ("v.safetensors", {"v": ROWS[0] > 0}, {"layers": 1}, "type bool"),
        ("v.npy", ROWS[0, :1], {"layers": 1}, "1 wide, and this model 8"),
        ("v.npy", ROWS[0] * 0, {"layers": 1}, "makes no edit"),
        ("v.npy", ROWS.reshape(2, 3, 8), {"layers": 1}, "shape"),
        ("v.npy", np.array([{}]), {"layers": 1}, "Cannot read"),
        ("v.npz", {"v": np.array([{}])}, {"layers": 1}, "Cannot read"),
        ("v.npy", ROWS[0], {"layers": 1, "feature": 0}, "no SAE"),
        ("v.safetensors", {"a": ROWS[0], "b": ROWS[1]}, {"layers": 1}, "names no layer"),
        ("v.safetensors", {"1": ROWS[0], "layers.1": ROWS[1]}, {}, "no layer of its own"),
        ("v.safetensors", {"layers.1.mlp": ROWS[0]}, {}, "not for the residual stream"),
        ("v.gguf", {"direction.1": ROWS[0]}, {"layers": 2}, "choose from 1"),
        ("v.gguf", {"direction.1": ROWS[0], "direction.9": ROWS[1]}, {"layers": 1}, "no layer 9"),
        ("v.gguf", {}, {}, "holds no vector"),
        ("sae.safetensors", {"W_dec": ROWS}, {"layers": 1}, "feature, from 0 to 5"),
        ("sae.safetensors", {"W_dec": ROWS}, {"layers": 1, "feature": 6}, "from 0 to 5"),
        ("sae.safetensors", {"W_dec": ROWS}, {"feature": 0}, "names no layer"),
    ],
)
def test_what_is_unclear_or_for_another_model_is_refused(name, arrays, options, message):
    with pytest.raises(UserError, match=message):
        added(write(name, arrays), **options)


def test_pickles_and_damaged_or_other_files_are_refused(neurons_path):
    for suffix in ("pt", "npy", "npz", "gguf", "safetensors"):
        (path := Path(f"v.{suffix}")).write_bytes(pickle.dumps(ROWS[0]))
        with pytest.raises(UserError, match="is a pickle" if suffix == "pt" else "Cannot read"):
            added(path, layers=1)
    cut = write("v.gguf", {"direction.1": ROWS[0]})
    cut.write_bytes(cut.read_bytes()[:-8])
    big = write("b.gguf", {"direction.1": ROWS[0].copy()}, endianess=gguf.GGUFEndian.BIG)
    for path, message in [
        (big, "byte order"),
        (cut, "Cannot read"),
        (write("m.gguf", {"direction.1": ROWS[0]}, kind="llama"), "not a control vector"),
        (neurons_path, "was fitted for ap_neuron"),
        ("absent.npy", "no such file"),
        (".", "Name the file itself"),
    ]:
        with pytest.raises(UserError, match=message):
            added(path)


def test_bfloat16():
    vector = torch.tensor(ROWS[0]).bfloat16()
    save_torch({"layers.1": vector}, "v.safetensors")
    (edit,) = load_modifier("steering_vector", file="v.safetensors").checked_edits(MODEL, None)
    assert edit.values.tolist() == vector.tolist()


# The layouts and hooks are those of the loaders in SAELens 6.61 and sparsify 1.3.
@pytest.mark.parametrize(
    ("name", "config", "layer"),
    [
        ("a/sae_weights.safetensors", {"metadata": {"hook_name": "blocks.2.hook_resid_post"}}, 2),
        ("a/sae_weights.safetensors", {"hook_name": "blocks.2.hook_resid_pre"}, 1),
        ("a/sae_weights.safetensors", {"hook_point": "blocks.3.hook_resid_pre"}, 2),
        ("a/sae_weights.safetensors", {"hook_name": "blocks.0.hook_resid_pre"}, None),
        ("a/sae_weights.safetensors", {"hook_name": "blocks.2.hook_resid_mid"}, None),
        ("a/sae_weights.safetensors", {"hook_name": "blocks.2.attn.hook_z"}, None),
        ("a/sae_weights.safetensors", {"hook_name": "hook_embed"}, None),
        ("blocks.2.hook_mlp_out/sae_weights.safetensors", None, None),
        ("blocks.2.attn.hook_z/16k/sae_weights.safetensors", None, None),
        ("blocks.2.hook_resid_pre_16384/sae_weights.safetensors", None, 1),
        ("mlp/layer_2/width_16k/average_l0_71/params.npz", None, None),
        ("att/layer_2/sae_weights.safetensors", None, None),
        ("mlp/res/layer_2/width_16k/average_l0_71/params.npz", None, 2),
        ("a/params.safetensors", {"hf_hook_point_in": OUT, "hf_hook_point_out": OUT}, 1),
        ("a/params.safetensors", {"hf_hook_point_in": OUT, "hf_hook_point_out": "h.2"}, None),
        ("layers.3/sae.safetensors", {"transcode": False}, 3),
        ("h.0/seed1/sae.safetensors", {}, 0),
        ("layers.3/sae.safetensors", {"transcode": True}, None),
        ("layers.3.mlp/sae.safetensors", {}, None),
        ("embed_tokens/sae.safetensors", {}, None),
        (GEMMA.format("res", "layer_2"), None, 2),
        (GEMMA.format("res", "embedding"), None, None),
        (GEMMA.format("mlp", "layer_2"), None, None),
        (GEMMA.format("att", "layer_2"), None, None),
        ("resid_post/layer_3_width_16k_l0_big/params.safetensors", None, 3),
        ("mlp_out_all/layer_3_width_16k_l0_big/params.safetensors", None, None),
        ("a/params.safetensors", {"hf_hook_point_in": "model.layers.1.output"}, 1),
        ("a/params.safetensors", {"hf_hook_point_in": "model.layers.1.mlp.output"}, None),
    ],
)
def test_a_feature_of_an_sae(name, config, layer):
    decoder = "w_dec" if name.endswith("params.safetensors") else "W_dec"
    path = write(name, {"W_enc": -ROWS.T.copy(), decoder: ROWS, "b_dec": ROWS[0]}, config)
    if layer is None:
        with pytest.raises(UserError, match="not for the residual stream"):
            added(path, feature=4, layers=2)
        return
    assert added(path, feature=4) == added(path.parent, feature=4, layers=layer) == {layer: 4}
    with pytest.raises(UserError, match=f"choose from {layer}"):
        added(path, feature=4, layers=(layer + 1) % 4)


def test_an_npz_gives_its_row_however_it_is_stored():
    np.savez_compressed("packed.npz", W_dec=ROWS)
    np.savez("columns.npz", W_dec=np.asfortranarray(ROWS))
    for file in ("packed.npz", "columns.npz"):
        assert added(file, feature=5, layers=1) == {1: 5}


def test_an_npz_is_not_loaded_whole():
    decoder = np.zeros((2**22, 8), np.float32)
    decoder[-1] = ROWS[3]
    np.savez("params.npz", W_dec=decoder)
    added(write("v.npy", ROWS[0]), layers=1)  # Imports the plugins.
    tracemalloc.start()
    try:
        assert added("params.npz", feature=len(decoder) - 1, layers=1) == {1: 3}
        assert tracemalloc.get_traced_memory()[1] < decoder.nbytes / 2
    finally:
        tracemalloc.stop()


def test_the_identity_follows_the_contents_and_not_the_path():
    def identity(name, rows, hook, feature=1):
        config = {"hook_name": f"blocks.{hook}.hook_resid_post"}
        file = write(f"{name}/sae_weights.safetensors", {"W_dec": rows}, config)
        return load_modifier("steering_vector", file=file, feature=feature).describe()["identity"]

    assert (first := identity("a", ROWS, 1)) == identity("b", ROWS, 1)
    others = [identity("a", -ROWS, 1), identity("a", ROWS, 2), identity("a", ROWS, 1, feature=2)]
    assert len({first, *others}) == 4


def test_a_real_control_vector_equals_hooks_on_a_model_of_its_shape(reference):
    file = reference / "vectors/happy_diffmean.gguf"
    model = tiny_model("qwen2", hidden_size=1536, num_hidden_layers=28, initializer_range=0.02)
    ids = torch.tensor([[5, 6, 7]])
    plain = model(ids).logits
    with modify(model, load_modifier("steering_vector", file=file, layers="10-25", strength=2)):
        ours = model(ids).logits
    with modify(model, load_modifier("steering_vector", file=file)):
        assert not torch.allclose(model(ids).logits, ours, atol=1e-2)
    directions = {
        tensor.name: torch.tensor(tensor.data) for tensor in gguf.GGUFReader(file).tensors
    }
    for n in range(10, 26):
        vector = directions[f"direction.{n}"]
        model.model.layers[n].register_forward_hook(lambda _, __, out, v=vector: out + 2 * v)
    torch.testing.assert_close(ours, model(ids).logits, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(ours, plain, atol=1e-2)
