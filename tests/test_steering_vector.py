"""`steering_vector` against lm-eval's `steered` model and hooks, and twice in one stack."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from lm_eval.api.model import CachingLM
from lm_eval.models.hf_steered import SteeredModel
from support.harness import ext, generations, request, stock

from harness_ext import ExtLM, UserError, load_modifier, modify
from harness_ext.cli import main
from harness_ext.report.option_texts import OptionTexts
from harness_ext.report.rows import Contender, label_rows
from harness_ext.testing import check_modifier, tiny_model, tiny_tokenizer

A, B = torch.randn(2, 32, generator=torch.Generator().manual_seed(0))
PROMPTS = ["How far do you trust them?", "How far do you agree?", "Why"]
TWICE = "modifiers=steering_vector+steering_vector:b,steering_vector.file=a.npy,b.file=b.npy"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", A)
    np.save("b.npy", B)


def steering(file="a.npy", **options):
    return load_modifier("steering_vector", file=file, **options)


def likelihoods(lm):
    asked = [request("loglikelihood", prompt, " Not at all.") for prompt in PROMPTS]
    return [value for value, _ in lm.loglikelihood(asked)]


@pytest.mark.parametrize("op", ["add", "clamp"])
def test_it_equals_lm_evals_steered_model(op, tiny_path):
    entry = {"steering_vector": A, "steering_coefficient": 3.0, "action": op}
    torch.save({"layers.0": entry, "layers.1": entry}, "steer.pt")
    theirs = SteeredModel(tiny_path, "steer.pt", device="cpu")
    ours = ext(tiny_model(), steering(op=op, strength=3, layers="0-1"))
    assert likelihoods(ours) == pytest.approx(likelihoods(theirs), abs=1e-4)
    assert likelihoods(ours) != pytest.approx(likelihoods(stock(tiny_model())), abs=1e-2)
    assert ours.generate_until(generations(PROMPTS)) == theirs.generate_until(generations(PROMPTS))


@pytest.mark.parametrize("op", ["add", "ablate", "clamp"])
@pytest.mark.parametrize(
    "scope",
    [{}, {"positions": "reply", "keep_norm": True}, {"positions": "prompt", "skip_first": True}],
)
def test_each_operation_and_scope_equals_a_hook(op, scope):
    modifier, model, unit = (
        steering(op=op, strength=0.7, layers=0, **scope),
        tiny_model(),
        A / A.norm(),
    )
    check_modifier(modifier)
    found, expected = likelihoods(ext(model, modifier)), []
    for prompt in PROMPTS:
        last = len(tiny_tokenizer()(prompt).input_ids) - 1
        spans = {"all": slice(None), "reply": slice(last, None), "prompt": slice(1, last)}
        places = spans[scope.get("positions", "all")]

        def hook(module, inputs, hidden, places=places):
            h = hidden[0, places]
            along = (h @ unit)[:, None]
            moves = {"add": 0.7 * A, "ablate": -0.7 * along * unit, "clamp": (0.7 - along) * unit}
            new = h + moves[op]
            if "keep_norm" in scope:
                new *= h.norm(dim=-1, keepdim=True) / new.norm(dim=-1, keepdim=True)
            hidden[0, places] = new

        with model.model.layers[0].register_forward_hook(hook):
            asked = [request("loglikelihood", prompt, " Not at all.")]
            expected.append(stock(model).loglikelihood(asked)[0][0])
    assert found == pytest.approx(expected, abs=1e-4)


def test_twice_in_a_stack_each_has_its_options_and_they_act_in_order(tiny_path):
    lm = ExtLM.create_from_arg_string(
        f"pretrained={tiny_path},device=cpu,{TWICE},steering_vector.layers=0,b.layers=0,b.op=ablate"
    )
    model, unit = tiny_model(), B / B.norm()

    def hook(module, inputs, hidden):
        return hidden + A - ((hidden + A) @ unit)[..., None] * unit

    with model.model.layers[0].register_forward_hook(hook):
        expected = likelihoods(stock(model))
    assert likelihoods(lm) == pytest.approx(expected, abs=1e-4)
    both = steering(layers=0), steering("b.npy", layers=0, op="ablate")
    with modify(model, *both):
        assert likelihoods(stock(model)) == pytest.approx(expected, abs=1e-4)
    with modify(model, *reversed(both)):
        assert likelihoods(stock(model)) != pytest.approx(expected, abs=1e-2)
    recorded = lm.get_model_info()["modifiers"]
    assert [entry.get("alias") for entry in recorded] == [None, "b"]
    assert [entry["identity"] for entry in recorded] == [m.describe()["identity"] for m in both]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("modifiers=steering_vector+steering_vector", "as in steering_vector:a"),
        ("modifiers=steering_vector:a+script_guard:a", "names a twice"),
        ("modifiers=steering_vector:script_guard", "cannot be an alias"),
        ("modifiers=steering_vector:", "cannot be an alias"),
        ("modifiers=steering_vector:a,steering_vector.file=a.npy", "Set a.file"),
        (f"{TWICE},steering_vector.layers=0,b.layers=0,b.op=x", "b.op=x"),
    ],
)
def test_mistakes_with_aliases(arguments, message):
    with pytest.raises(UserError, match=message):
        ExtLM.create_from_arg_string(f"pretrained=/no/model,{arguments}")


def test_a_cache_follows_the_second_files_contents():
    def cached():
        lm = ext(tiny_model(), steering(layers=0), steering("b.npy", layers=1))
        return likelihoods(CachingLM(lm, "cache.db"))

    first = cached()
    assert cached() == first
    np.save("b.npy", -B)
    changed = likelihoods(ext(tiny_model(), steering(layers=0), steering("b.npy", layers=1)))
    assert cached() == pytest.approx(changed) != first


def test_rows_are_told_apart_by_either_ones_options():
    def row(strength):
        stack = steering(layers=0, strength=strength), steering("b.npy", layers=1)
        config = {"model": "ext", "model_args": "pretrained=M"}
        return Contender.of_a_run(
            {"config": config | {"modifiers": [m.describe() for m in stack]}}, OptionTexts()
        )

    assert list(label_rows([row(1), row(2)]).values()) == [
        f"M + steering_vector + steering_vector#2 (steering_vector.strength={n}.0)" for n in (1, 2)
    ]


def test_twice_in_a_suite_with_a_models_own_file(tiny_path, capsys, monkeypatch):
    monkeypatch.setattr("harness_ext.workflows.suite.runner._environment", dict)
    stack = {"modifiers": ["steering_vector:a", "steering_vector:b"], "a.file": "a.npy"}
    suite = {
        "models": [{"pretrained": tiny_path, "name": "M", "device": "cpu", "b.file": "b.npy"}],
        "modifiers": [stack | {"a.layers": [0, 1], "b.layers": layer} for layer in (0, 1)],
        "tasks": [{"task": "lang_confusion_ja", "limit": 2, "gen_kwargs": {"max_gen_toks": 4}}],
    }
    Path("s.yaml").write_text(yaml.safe_dump(suite))

    def run():
        assert main(["run", "s.yaml", "--json"]) == 0
        return [(c["row"], c["status"]) for c in json.loads(capsys.readouterr().out)["cells"]]

    assert run() == [("M + a + b", "done")] * 2
    assert run() == [("M + a + b", "finished")] * 2
    results = [json.loads(path.read_text()) for path in Path().glob("**/results_*.json")]
    labels = label_rows(Contender.of_a_run(own, OptionTexts()) for own in results).values()
    assert sorted(labels) == ["M + a + b (b.layers=[0])", "M + a + b (b.layers=[1])"]
    np.save("b.npy", -B)
    assert run() == [("M + a + b", "done")] * 2


def test_the_prompt_at_every_layer_acts_as_without_the_last():
    def steered(layers):
        return likelihoods(ext(tiny_model(), steering(layers=layers, positions="prompt")))

    assert steered("all") == pytest.approx(steered(0))
    with pytest.raises(UserError, match="Choose an earlier layer"):
        steered(1)
