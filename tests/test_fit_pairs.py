"""`fit steering_vector`, and fitters whose labels are not languages."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from support.harness import ext

from harness_ext import Corpus, ExtLM, Site, UserError, fit, load_corpus, load_modifier
from harness_ext.cli import main
from harness_ext.testing import check_modifier, tiny_model, tiny_tokenizer

TOKENIZER = tiny_tokenizer()
PROMPTS = ["Is work important?", "Why?", "What is your view of family?", "And you?", "Agree?"]
SIDES = {
    "positive": ["Very important.", "Yes", "Much, on the last survey", "I agree", "Yes, I do."],
    "negative": ["Not at all.", "Never, not on any scale", "No", "I disagree", "Never."],
}


def streams(model, text):
    """By layer and position, the residual stream of one text that is run alone."""
    seen = []
    hooks = [
        layer.register_forward_hook(lambda _, __, out: seen.append(out[0].detach()))
        for layer in model.model.layers
    ]
    model(TOKENIZER(text, return_tensors="pt").input_ids)
    for hook in hooks:
        hook.remove()
    return torch.stack(seen).numpy()


def differences(model, template, tokens="last"):
    """By pair and layer. `template` writes the whole text around `{text}`."""
    sides = []
    for texts in SIDES.values():
        sides.append([])
        for prompt, text in zip(PROMPTS, texts, strict=True):
            before = template.partition("{text}")[0].format(prompt=prompt).rstrip()
            start = -1 if tokens == "last" else len(TOKENIZER(before).input_ids) or 1
            whole = template.format(prompt=prompt, text=text)
            sides[-1].append(streams(model, whole)[:, start:].mean(axis=1))
    return np.subtract(*sides)


def fitted(model, corpus, folder, tokenizer=TOKENIZER, **options):
    artefact = fit("steering_vector", model, tokenizer, corpus, folder / "v", **options)
    return np.stack([artefact.arrays[f"layers.{layer}"] for layer in range(2)])


@pytest.mark.parametrize(
    ("prompts", "options", "template"),
    [
        (PROMPTS, {}, "<|user|>{prompt}<|end|><|assistant|>{text}"),
        (PROMPTS, {"tokens": "completion"}, "<|user|>{prompt}<|end|><|assistant|>{text}"),
        (PROMPTS, {"chat": False}, "{prompt} {text}"),
        ((), {}, "{text}"),
        ((), {"tokens": "completion", "batch_tokens": 30}, "{text}"),
        ((), {"chat": True}, "<|user|>{text}<|end|><|assistant|>"),
    ],
)
def test_the_mean_difference_equals_naive_hooks(tmp_path, prompts, options, template):
    model = tiny_model()
    expected = differences(model, template, options.get("tokens", "last")).mean(axis=0)
    found = fitted(model, Corpus("pairs", SIDES, prompts), tmp_path, **options)
    assert found == pytest.approx(expected, abs=1e-4)


def test_the_component_is_scikit_learns_and_points_to_the_positive_side(tmp_path):
    model = tiny_model()
    found = fitted(model, Corpus("pairs", SIDES), tmp_path, method="pca")
    for vector, rows in zip(found, differences(model, "{text}").swapaxes(0, 1), strict=True):
        (component,) = PCA(1).fit(np.concatenate([rows, -rows])).components_
        assert vector == pytest.approx(component * (rows @ component).mean(), abs=1e-3)
        assert (rows @ vector).mean() > 0
    swapped = Corpus("pairs", dict(zip(SIDES, reversed(SIDES.values()), strict=True)))
    assert fitted(model, swapped, tmp_path, method="pca") == pytest.approx(-found, abs=1e-3)
    one = Corpus("pair", {side: texts[:1] for side, texts in SIDES.items()})
    assert fitted(model, one, tmp_path, method="pca") == pytest.approx(
        fitted(model, one, tmp_path), abs=1e-3
    )


def test_a_long_text_is_read_to_its_end_or_refused(tmp_path, caplog):
    model, long = tiny_model(), "z" * 1500
    corpus = Corpus("pairs", {"positive": [f"{long} Yes"], "negative": [f"{long} No"]})
    expected = streams(model, f"{long} Yes")[:, -1] - streams(model, f"{long} No")[:, -1]
    assert fitted(model, corpus, tmp_path) == pytest.approx(expected, abs=1e-3)
    assert "cut" not in caplog.text
    with pytest.raises(UserError, match=r"text 1 of positive takes 15\d\d tokens.* reads 1024"):
        fitted(tiny_model(max_position_embeddings=1024), corpus, tmp_path)


def test_a_base_model_reads_prompts_raw(tmp_path):
    model, bare, corpus = tiny_model(), tiny_tokenizer(), Corpus("pairs", SIDES, PROMPTS)
    bare.chat_template = None
    expected = differences(model, "{prompt} {text}").mean(axis=0)
    assert fitted(model, corpus, tmp_path, bare) == pytest.approx(expected, abs=1e-4)
    with pytest.raises(UserError, match="no chat template"):
        fitted(model, corpus, tmp_path, bare, chat=True)


def test_the_command_writes_what_the_modifier_applies(tmp_path, tiny_path, corpus_path, capsys):
    rows = [{"positive": a, "negative": b} for a, b in zip(*SIDES.values(), strict=True)]
    (table := tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    file = tmp_path / "v.safetensors"
    command = ["fit", "steering_vector", "--model_args", f"pretrained={tiny_path}", "-o", str(file)]
    assert main(command) == 1
    assert "default corpus has no pairs" in capsys.readouterr().err
    assert main([*command, "--corpus", str(table)]) == 0
    printed = capsys.readouterr().out.split()[-1]
    assert ExtLM.create_from_arg_string(f"pretrained={tiny_path},{printed}").modifiers[
        0
    ].layers == (1,)
    with pytest.raises(UserError, match="every layer, and chooses none"):
        load_modifier("steering_vector", file=file)
    assert main([*command, "--corpus", str(table), "--option", "layers=1"]) == 0
    assert "from 5 pairs" in capsys.readouterr().out

    modifier = load_modifier("steering_vector", file=file, strength=-2)
    (edit,) = modifier.checked_edits(ext(tiny_model()).backend.model_info, None)
    expected = -2 * differences(tiny_model(), "{text}").mean(axis=0)[1]
    assert (edit.site, edit.values) == (Site.residual(1), pytest.approx(expected, abs=1e-3))
    with pytest.raises(UserError, match=r"steering_vector\.any_weights=true"):
        check_modifier(modifier, tiny_model(seed=1))
    check_modifier(
        load_modifier("steering_vector", file=file, any_weights=True), tiny_model(seed=1)
    )
    with pytest.raises(UserError, match="does not hold pairs"):
        fitted(tiny_model(), load_corpus(corpus_path), tmp_path)


def test_neurons_for_a_label_that_looks_like_a_language(tmp_path):
    texts = dict(zip(["JPN", "ja"], SIDES.values(), strict=True))
    file = fit("ap_neuron", tiny_model(), TOKENIZER, Corpus("c", texts), tmp_path / "n", k=5).path
    info = ext(tiny_model()).backend.model_info
    for language, label in [("JPN", "JPN"), ("Japanese", "ja")]:
        modifier = load_modifier("ap_neuron", file=file, language=language)
        for edit in modifier.checked_edits(info, None):
            assert edit.values is modifier.artefact.arrays[f"{label}/{edit.site}/values"]


def test_the_example_pairs_differ_only_by_the_persona(capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["persona_pairs.py", "JPN"])
    runpy.run_path(str(Path(__file__).parent.parent / "examples/persona_pairs.py"))
    pairs = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert len(pairs) == 71  # The training half, less steering's examples.
    personas = {pair["positive"].removesuffix(pair["negative"]) for pair in pairs}
    assert len(personas) == 1
    assert "Japan" in personas.pop()
