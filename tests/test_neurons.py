"""`ap_neuron` and `lape_neuron` against one-text-at-a-time references."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file
from scipy.stats import entropy
from sklearn.metrics import average_precision_score
from support.families import tiny_family
from transformers.pytorch_utils import Conv1D

from harness_ext import Artefact, Site, UserError, fit, load_corpus, load_modifier, modify
from harness_ext.backends.hf.layout import find_layout
from harness_ext.cli import main
from harness_ext.plugins.average_precision import average_precision
from harness_ext.testing import check_modifier, tiny_model, tiny_tokenizer
from harness_ext.workflows.fit import disk_matrix

ACTIVATIONS = {
    "llama": "layers.{}.mlp.act_fn",
    "qwen2": "layers.{}.mlp.act_fn",
    "qwen3": "layers.{}.mlp.act_fn",
    "gemma2": "layers.{}.mlp.act_fn",
    "bloom": "h.{}.mlp.gelu_impl",
    "gpt2": "h.{}.mlp.act",
}


@given(st.integers(0, 2**32), st.integers(2, 4), st.integers(4, 60))
def test_average_precision_is_scikit_learns(seed, languages, texts):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(texts) % languages)
    columns = [
        rng.normal(size=texts),
        rng.normal(size=texts).round(),
        rng.choice([0.0, -0.0, 1e-45, -3e38], texts),
        np.full(texts, 2.5),
        labels,
    ]
    means = np.stack(columns, axis=1).astype(np.float32)
    expected = [
        [average_precision_score(labels == language, column.astype(float)) for column in means.T]
        for language in range(languages)
    ]
    assert average_precision(means, labels) == pytest.approx(np.array(expected), abs=1e-9)


def outputs_by_text(model, modules, corpus):
    """Each text's tokens by units, with no batch and no padding."""
    tokenizer, seen = tiny_tokenizer(), {}
    hooks = [
        module.register_forward_hook(
            lambda m, _, output: seen.update({m: output[0].numpy().copy()})
        )
        for module in modules.values()
    ]
    outputs, languages = [], []
    with torch.no_grad():
        for language, texts in corpus.texts.items():
            for text in texts:
                model(tokenizer(text, return_tensors="pt").input_ids)
                outputs.append(np.hstack([seen[module] for module in modules.values()]))
                languages.append(language)
    for hook in hooks:
        hook.remove()
    names = [(site, unit) for site, m in modules.items() for unit in range(seen[m].shape[1])]
    return outputs, np.array(languages), names


def forced(artefact, language):
    return {
        (name.split("/")[1], unit): value
        for name, units in artefact.arrays.items()
        if name.startswith(language) and name.endswith("units")
        for unit, value in zip(units, artefact.arrays[name[:-5] + "values"], strict=True)
    }


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(disk_matrix, "BLOCK_COLUMNS", 100)


@pytest.mark.parametrize("family", ACTIVATIONS)
def test_ap_selection_and_medians(family, corpus_path, tmp_path, small_blocks):
    model, corpus = tiny_model(family), load_corpus(corpus_path, ["ru", "ja", "en"])
    linear = {
        f"linear:{name}": module
        for name, module in model.base_model.named_modules()
        if isinstance(module, torch.nn.Linear | Conv1D)
    }
    outputs, languages, names = outputs_by_text(model, linear, corpus)
    means = np.array([output.mean(axis=0) for output in outputs])
    is_russian = np.tile(languages == "ru", (means.shape[1], 1)).T
    scores = average_precision_score(is_russian, means, average=None).round(12)
    ranking = sorted(range(len(names)), key=lambda unit: -scores[unit])
    expected = {
        names[unit]: np.median(means[languages == "ru", unit])
        for unit in ranking[:15] + ranking[-15:]
    }
    for batch_tokens in (1, 150, 10_000):
        path = tmp_path / "ap.safetensors"
        fit("ap_neuron", model, tiny_tokenizer(), corpus, path, k=15, batch_tokens=batch_tokens)
        assert forced(Artefact.load(path, "ap_neuron"), "ru") == pytest.approx(expected, abs=1e-4)
    check_modifier(load_modifier("ap_neuron", file=path), model, language="ru")


@pytest.mark.parametrize("family", ACTIVATIONS)
def test_lape_selection_and_medians(family, corpus_path, tmp_path, small_blocks):
    model, corpus = tiny_model(family), load_corpus(corpus_path)
    modules = {
        f"mlp:{n}": model.base_model.get_submodule(ACTIVATIONS[family].format(n)) for n in range(2)
    }
    outputs, languages, names = outputs_by_text(model, modules, corpus)
    texts = {
        language: [outputs[i] for i in np.flatnonzero(languages == language)]
        for language in corpus.texts
    }
    rates = np.array([(np.vstack(own) > 0).mean(axis=0) for own in texts.values()])
    bar = np.percentile(rates, 80)
    candidates = [unit for unit in range(len(names)) if rates[:, unit].max() > bar]
    kept = sorted(candidates, key=lambda unit: entropy(rates[:, unit]))[: round(0.2 * len(names))]
    for batch_tokens in (1, 10_000):
        path, options = tmp_path / "lape.safetensors", {"share": 0.2, "percentile": 80}
        artefact = fit(
            "lape_neuron",
            model,
            tiny_tokenizer(),
            corpus,
            path,
            batch_tokens=batch_tokens,
            **options,
        )
        for row, (language, own) in enumerate(texts.items()):
            expected = {
                names[unit]: np.median([text[:, unit].mean() for text in own])
                for unit in kept
                if rates[row, unit] > bar
            }
            assert forced(artefact, language) == pytest.approx(expected, abs=1e-4)
    with modify(model, load_modifier("lape_neuron", file=path, value="zero"), language="en"):
        after = np.vstack(outputs_by_text(model, modules, corpus)[0])
    silent = {name for name, column in zip(names, after.T, strict=True) if not column.any()}
    assert silent >= set(forced(artefact, "en")) != set()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (lambda: tiny_model(num_hidden_layers=3), {"any_weights": True}, "layers differ"),
        (lambda: tiny_model(intermediate_size=64), {}, "layers differ"),
        (lambda: tiny_model(seed=1), {}, "weights differ"),
        (tiny_model, {"language": "ko"}, "has en, ja, ru but not ko"),
    ],
)
def test_artefact_is_refused_where_it_does_not_fit(neurons_path, model, options, message):
    modifier = load_modifier("ap_neuron", file=neurons_path, **options)
    with pytest.raises(UserError, match=message), modify(model(), modifier, language="ja"):
        pass


def test_artefact_carries_to_another_precision_or_on_request(neurons_path):
    for model, options in [
        (tiny_model().bfloat16(), {}),
        (tiny_model().half(), {}),
        (tiny_model(seed=1), {"any_weights": True}),
    ]:
        tokens = torch.tensor([[5, 6]])
        plain = model(tokens).logits
        modifier = load_modifier("ap_neuron", file=neurons_path, language="Japanese", **options)
        with modify(model, modifier):
            assert not torch.equal(model(tokens).logits, plain)


def test_bad_artefacts_are_named(neurons_path, tmp_path):
    path = tmp_path / "bad.safetensors"
    with pytest.raises(UserError, match="was fitted for ap_neuron"):
        load_modifier("lape_neuron", file=neurons_path)
    path.write_bytes(neurons_path.read_bytes()[:-10])
    with pytest.raises(UserError, match="Cannot read the artefact"):
        load_modifier("ap_neuron", file=path)
    for metadata, message in [(None, "not a harness-ext"), ('{"format": 2}', "newer format")]:
        save_file({"x": np.zeros(1)}, path, metadata and {"harness_ext": metadata})
        with pytest.raises(UserError, match=message):
            load_modifier("ap_neuron", file=path)


def test_format_1_artefacts_still_open(tmp_path):
    record = {
        "format": 1,
        "plugin": "ap_neuron",
        "model": "tiny",
        "widths": {"residual:0": 32, "residual:1": 32, "linear:layers.1.mlp.up_proj": 48},
        "weight_sample": [],
        "corpus": {},
        "languages": ["ja"],
        "settings": {"k": 1},
    }
    arrays = {
        "ja/linear:layers.1.mlp.up_proj/units": np.array([3]),
        "ja/linear:layers.1.mlp.up_proj/values": np.array([1.5], np.float32),
    }
    save_file(arrays, tmp_path / "old", {"harness_ext": json.dumps(record)})
    model = tiny_model()
    with modify(
        model, load_modifier("ap_neuron", file=tmp_path / "old", any_weights=True), language="ja"
    ):
        assert model.model.layers[1].mlp.up_proj(torch.ones(32))[3] == 1.5


def test_fit_command(tiny_path, corpus_path, neurons_path, tmp_path, capsys):
    output = tmp_path / "new" / "n.safetensors"
    command = ["fit", "ap_neuron", "--model_args", f"pretrained={tiny_path}", "-o", str(output)]
    command += ["--corpus", str(corpus_path)]
    assert main([*command, "--option", "k=20", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["model"], printed["settings"]["k"]) == (tiny_path, 20)
    assert printed["corpus"]["texts"] == {"en": 12, "ja": 12, "ru": 12}
    fitted, expected = (Artefact.load(path, "ap_neuron") for path in (output, neurons_path))
    assert forced(fitted, "ja") == forced(expected, "ja")

    saved = output.read_bytes()
    for flags, message in [([], "only 448 neurons"), (["--option", "k=0"], "greater than 0")]:
        assert main(command + flags) == 1
        assert message in capsys.readouterr().err
    assert [path.read_bytes() for path in output.parent.iterdir()] == [saved]


@pytest.mark.parametrize(
    ("family", "plugin", "covers"),
    [
        ("gemma4_text", "lape_neuron", None),
        (
            "mixtral",
            "ap_neuron",
            "in 4 of 4 layers. It leaves out the routed experts, which hold 85%",
        ),
        ("qwen2_moe", "lape_neuron", "192 units at 4 sites, in 4 of 4 layers. It leaves out"),
        ("llama", "ap_neuron", None),
    ],
)
def test_a_fit_says_what_it_left_out(family, plugin, covers, corpus_path, tmp_path):
    options = {"k": 5} if plugin == "ap_neuron" else {}
    fit(
        plugin,
        tiny_family(family),
        tiny_tokenizer(),
        load_corpus(corpus_path),
        tmp_path / "out",
        **options,
    )
    coverage = load_modifier(plugin, file=tmp_path / "out").artefact.record.coverage
    assert covers in coverage if covers else coverage is None


def test_gemma_4s_mlp_site_is_not_the_gate_of_its_per_layer_inputs():
    model = tiny_family("gemma4_text")
    assert find_layout(model).outputs[Site.mlp(1)].module is model.model.layers[1].mlp.act_fn
