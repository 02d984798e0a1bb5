from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from support.harness import ext

from harness_ext import FitRun, UserError, fit, load_corpus, load_modifier, modify
from harness_ext.core.statistics import Estimate
from harness_ext.testing import check_modifier, tiny_model, tiny_tokenizer

RUSSIAN = "Сегодня очень хорошая погода, и мы гуляли в парке."


def fitted(model, corpus_path, folder, **options):
    corpus, path = load_corpus(corpus_path), folder / "vector.safetensors"
    options |= {"held_out": 2, "new_tokens": 2}
    return fit("language_vector", model, tiny_tokenizer(), corpus, path, **options)


def first_layer(model, text):
    seen = []
    with model.model.layers[0].register_forward_hook(lambda _, __, out: seen.append(out[0])):
        model(tiny_tokenizer()(text, return_tensors="pt").input_ids)
    return seen[0].detach()


def test_the_vector_is_a_difference_of_means_without_the_held_out_texts(corpus_path, tmp_path):
    model = tiny_model()
    artefact = fitted(model, corpus_path, tmp_path)
    means = {
        language: np.mean([first_layer(model, text)[1:].mean(0) for text in texts[:-2]], axis=0)
        for language, texts in load_corpus(corpus_path).texts.items()
    }
    vector = artefact.arrays["ru/vectors"][0]
    assert vector == pytest.approx(means["ru"] - means["en"], abs=1e-4)
    from_others = means["en"] - (means["ru"] + means["ja"]) / 2
    assert artefact.arrays["en/vectors"][0] == pytest.approx(from_others, abs=1e-4)

    plain = first_layer(model, "How far")
    modifier = load_modifier("language_vector", file=artefact.path, layer=0, strength=3)
    with modify(model, modifier, language="ru"):
        torch.testing.assert_close(first_layer(model, "How far"), plain + 3 * torch.tensor(vector))
    check_modifier(load_modifier("language_vector", file=artefact.path), model, language="ja")
    with pytest.raises(UserError, match="never computes residual:9"):
        check_modifier(load_modifier("language_vector", file=artefact.path, layer=9))


@pytest.mark.parametrize("strength", [None, 2.5])
def test_the_form_for_all_layers_equals_a_hook_after_recover(corpus_path, tmp_path, strength):
    model, ids = tiny_model(), tiny_tokenizer()("How far is it?", return_tensors="pt").input_ids
    artefact = fitted(model, corpus_path, tmp_path)
    alpha = strength or artefact.arrays["ru/all_layers_strength"].item()

    def recover(vector, module, inputs, hidden):
        steered = hidden + alpha * vector / vector.norm()
        steered[:, 0] = hidden[:, 0]
        return steered * hidden.norm(dim=-1, keepdim=True) / steered.norm(dim=-1, keepdim=True)

    with ExitStack() as hooks:
        for layer, vector in zip(model.model.layers, artefact.arrays["ru/vectors"], strict=True):
            hooks.enter_context(layer.register_forward_hook(partial(recover, torch.tensor(vector))))
        expected = model(ids).logits
    modifier = load_modifier("language_vector", file=artefact.path, layer="all", strength=strength)
    with modify(model, modifier, language="ru"):
        torch.testing.assert_close(model(ids).logits, expected, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(model(ids).logits, expected, atol=1e-2)
    check_modifier(modifier, model, language="ru")


def test_a_released_artefact_has_a_strength_for_all_layers():
    file = Path(__file__).parent / "released/0.2.0/language_vector.safetensors"
    modifier = load_modifier("language_vector", file=file, layer="all", any_weights=True)
    lengths = np.linalg.norm(modifier.artefact.arrays["ja/vectors"], axis=1)
    edits = modifier.checked_edits(ext(tiny_model()).backend.model_info, "ja")
    found = [np.linalg.norm(edit.values) for edit in edits]
    assert found == pytest.approx([np.median(lengths) / 4] * 2)


def test_the_fit_prefers_sound_text_to_on_target_loops(corpus_path, tmp_path, monkeypatch):
    vectors = fitted(tiny_model(), corpus_path, tmp_path).arrays["ru/vectors"]
    scale = np.median(np.linalg.norm(vectors, axis=1)) / len(vectors)

    def replies(run, prompts, edits, new_tokens):
        if not edits:
            return ["The model does not obey when it is asked."] * 4
        layer = int(edits[0].site.name[-1])
        strength = edits[0].values[0] / vectors[layer][0]
        if edits[0].keep_norm:
            strength = np.linalg.norm(edits[0].values) / scale / 2
        if layer == 1 or strength < 0.4:
            return ["The weather is good today and we are in the park."] * 4
        if strength < 0.7:
            return [RUSSIAN, RUSSIAN, "This one is still written in English.", RUSSIAN]
        return [RUSSIAN] * 3 + ["погода " * 20]

    monkeypatch.setattr(FitRun, "generate", replies)
    arrays = fitted(tiny_model(), corpus_path, tmp_path, drift_weight=0).arrays
    assert (arrays["ru/layer"], arrays["ru/strength"]) == (0, 0.5)
    assert arrays["ru/all_layers_strength"] == pytest.approx(scale)


def test_the_fit_gives_up_a_small_gain_for_less_drift(corpus_path, tmp_path, monkeypatch):
    vectors = fitted(tiny_model(), corpus_path, tmp_path).arrays["ru/vectors"]

    def replies(run, prompts, edits, new_tokens):
        if not edits:
            return [RUSSIAN]
        size = np.linalg.norm(edits[0].values) / np.linalg.norm(
            vectors[int(edits[0].site.name[-1])]
        )
        return [RUSSIAN] * 199 + [RUSSIAN if size > 1.5 else "This one is still in English."]

    monkeypatch.setattr(FitRun, "generate", replies)
    blind = fitted(tiny_model(), corpus_path, tmp_path, drift_weight=0).arrays
    weighed = fitted(tiny_model(), corpus_path, tmp_path).arrays
    assert (blind["ru/strength"], weighed["ru/strength"]) == (2, 0.25)


@pytest.mark.parametrize(("obeys", "factor"), [(True, 1), (False, 2)])
def test_drift_at_all_layers_is_limited_if_the_model_obeys(
    corpus_path, tmp_path, monkeypatch, obeys, factor
):
    vectors = fitted(tiny_model(), corpus_path, tmp_path).arrays["ru/vectors"]
    scale, english = np.median(np.linalg.norm(vectors, axis=1)) / len(vectors), "Still in English."

    def size(edits):
        return np.linalg.norm(edits[0].values) / scale

    def replies(run, prompts, edits, new_tokens):
        turned = min(round(4 * size(edits)), 8) if edits else 8 * obeys
        return [RUSSIAN] * turned + [english] * (8 - turned)

    monkeypatch.setattr(FitRun, "generate", replies)
    monkeypatch.setattr(
        FitRun, "drift_meter", lambda *_: lambda edits: Estimate(0.04 * size(edits) ** 2)
    )
    arrays = fitted(tiny_model(), corpus_path, tmp_path).arrays
    assert arrays["ru/all_layers_strength"] == pytest.approx(factor * scale)
