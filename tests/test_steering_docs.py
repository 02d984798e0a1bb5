"""The plugins in the docs on steering and fitting run as written, and do what they say."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from lm_eval._cli.utils import key_val_to_dict
from support.harness import ext, generations, request, stock

from harness_ext import UserError, fit, load_corpus, modify
from harness_ext.cli import main
from harness_ext.harness.arguments import parse_arguments, split_arguments
from harness_ext.testing import check_modifier, tiny_model, tiny_tokenizer

DOCS = Path(__file__).parent.parent / "docs"
RANDOM = np.random.default_rng(0)
VECTOR = RANDOM.normal(size=32).astype(np.float32)
IDS = torch.tensor([[5, 6, 7, 8]])


def program(page, name):
    blocks = re.findall(r"^```python\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)
    (block,) = (block for block in blocks if f"class {name}(" in block)
    return block


def method(name, model=None, **options):
    source = program("steering.md", name)
    assert len(source.splitlines()) < 15
    exec(source, variables := {})
    check_modifier(modifier := variables[name](**options), model)
    return modifier


def stream_into(model, layer):
    seen = []
    with model.model.layers[layer].register_forward_pre_hook(lambda _, args: seen.append(args[0])):
        model(IDS)
    return seen[0][0].detach().numpy()


@pytest.fixture
def vector_file(tmp_path):
    np.save(tmp_path / "v.npy", VECTOR)
    return tmp_path / "v.npy"


def test_addition_on_the_reply_acts_on_likelihoods(vector_file):
    model, asked = tiny_model(), [request("loglikelihood", "How far do you", " agree or not?")]
    ((found, _),) = ext(model, method("AddToReply", file=vector_file, layer=0)).loglikelihood(asked)
    last = len(tiny_tokenizer()("How far do you").input_ids) - 1

    def hook(module, inputs, hidden):
        hidden[:, last:] += torch.tensor(VECTOR)

    with model.model.layers[0].register_forward_hook(hook):
        assert found == pytest.approx(stock(model).loglikelihood(asked)[0][0], abs=1e-4)


def test_ablation_leaves_nothing_along_the_direction(vector_file):
    model = tiny_model(num_hidden_layers=3)
    with modify(model, method("Ablate", file=vector_file)):
        for layer in (1, 2):
            assert stream_into(model, layer) @ VECTOR == pytest.approx(0, abs=1e-3)


def test_the_sae_clamp_holds_the_feature(tmp_path):
    decoder = RANDOM.normal(size=(16384, 32))
    encoder, bias = (decoder / (decoder**2).sum(1, keepdims=True)).T, RANDOM.normal(size=16384)
    np.savez(tmp_path / "params.npz", W_dec=decoder, W_enc=encoder, b_enc=bias)
    model = tiny_model(num_hidden_layers=22, initializer_range=0.1)
    with modify(model, method("ClampFeature", model, file=tmp_path / "params.npz", value=4)):
        features = stream_into(model, 21) @ encoder + bias
    assert features[:, 12082] == pytest.approx(4, abs=1e-3)


def test_the_processor_keeps_each_rows_own_state():
    model, tokenizer, prompts = tiny_model(), tiny_tokenizer(), ["Why", "How far do you"]
    found = ext(model, method("Fresh", penalty=5)).generate_until(
        generations(prompts, max_gen_toks=40)
    )
    assert found != stock(model).generate_until(generations(prompts, max_gen_toks=40))
    for prompt, text in zip(prompts, found, strict=True):
        ids, reply = tokenizer(prompt).input_ids, []
        while len(reply) < 40 and tokenizer.eos_token_id not in reply:
            logits = model(torch.tensor([ids + reply])).logits[0, -1].detach()
            for token in reply:
                logits[token] -= 5
            reply.append(int(logits.argmax()))
        assert text == tokenizer.decode(reply, skip_special_tokens=True)


def test_the_fitter_keeps_its_labels(tmp_path):
    exec(program("writing-plugins.md", "Centroid"), variables := {})
    fitter, model = variables["CentroidFitter"](), tiny_model(num_hidden_layers=3)
    (tmp_path / "t.csv").write_text("lang,text\nJPN,Very important\nUSA,Not at all\nUSA,Never.")
    corpus = load_corpus(tmp_path / "t.csv", kind=fitter.corpus_kind)
    artefact = fit(fitter, model, tiny_tokenizer(), corpus, tmp_path / "centroid")
    assert artefact.record.languages == ("JPN", "USA")
    plain = stream_into(model, 2)
    with modify(model, variables["Centroid"](file=artefact.path, language="JPN")):
        moved = stream_into(model, 2)
    assert moved == pytest.approx(plain + artefact.arrays["JPN/shift"], abs=1e-4)


def test_labels_that_lm_eval_parses_from_a_fit_with_a_plugin_file(tmp_path, tiny_path, capsys):
    plugin, table, file = (tmp_path / name for name in ("centroid.py", "t.csv", "out"))
    hooks = [("fitters", "CentroidFitter"), ("modifiers", "Centroid")]
    plugin.write_text(
        program("writing-plugins.md", "Centroid")
        + "from harness_ext import hookimpl\n"
        + "".join(f"@hookimpl\ndef harness_ext_{h}(): return [{c}]\n" for h, c in hooks)
    )
    labels = ["01", "1", "02", "1.10", "true", "None", "nan"]
    table.write_text("label,text\n" + "".join(f"{label},Text {label}\n" for label in labels))
    model_args = f"pretrained={tiny_path},plugins={plugin}"
    options = ["--model_args", model_args, "--corpus", str(table), "-o", str(file)]
    assert main(["fit", "centroid", *options]) == 0
    printed = shlex.split(capsys.readouterr().out.splitlines()[-1])[-1]
    for parse in (key_val_to_dict, parse_arguments):

        def chosen(label=None, parse=parse):
            given = parse(printed) | parse(f"centroid.language={label}" if label else "")
            return split_arguments(given)[0][0].language

        assert chosen() == "01"
        assert [chosen(f'"{label}"') for label in labels] == labels
        for label in ("02", "1.10", "true", "nan"):
            assert chosen(label) == label
        for label in ("01", "1", "None", "false"):
            with pytest.raises(UserError, match="Quote it"):
                chosen(label)
