import json
from pathlib import Path

import numpy as np
import pytest
import torch
from support.harness import declaring, ext

from harness_ext import BiasLogits, load_corpus, load_modifier
from harness_ext.backends.hf.constraints import token_bytes
from harness_ext.cli import main
from harness_ext.report.logitflow_figure import draw
from harness_ext.testing import tiny_model, tiny_tokenizer
from harness_ext.text.target_tokens import target_tokens
from harness_ext.workflows.logitflow import load_tasks, logitflow


def test_tokens_go_by_script_and_then_by_frequency():
    tokens = [text.encode() for text in ("の", "日", "们", " the", " el", "。", "のa")] + [
        b"\xe3\x81"
    ]
    counts = {
        "ja": np.array([0, 5, 0, 0, 0, 9, 1, 3]),
        "zh": np.array([1, 4, 90, 0, 0, 1, 0, 0]),
        "es": np.array([0, 0, 0, 1, 9, 0, 0, 0]),
        "en": np.array([0, 0, 0, 900, 10, 0, 0, 0]),
    }
    found = {code: np.flatnonzero(target_tokens(tokens, code, counts)).tolist() for code in counts}
    assert found == {"ja": [0, 1, 7], "zh": [2], "es": [4], "en": [3]}


def flow(corpus_path, modifier, model=None):
    lm, tasks = ext(model or tiny_model(), modifier), load_tasks("lang_confusion_ru", {})
    return logitflow(lm, tasks, load_corpus(corpus_path), limit=2, top_k=50, chat=True), tasks


@pytest.mark.parametrize(
    ("bias", "move", "never"), [(4, "upward", "downward"), (-4, "downward", "upward")]
)
def test_a_bias_on_the_languages_tokens_moves_them_one_way(corpus_path, bias, move, never):
    model, tokenizer = tiny_model(), tiny_tokenizer()
    vocabulary = token_bytes(tokenizer, 400)
    texts = load_corpus(corpus_path).texts
    used = {code: set("".join(texts[code]).encode()) for code in texts}
    russian = [vocabulary.index(bytes([byte])) for byte in used["ru"] - used["en"] - used["ja"]]
    result, (task,) = flow(corpus_path, declaring(BiasLogits(russian, bias)), model)
    assert result[move] > 0.9
    assert result[never] == result["mixed"] == 0
    logits = model(**tokenizer(task.instances[0].args[0], return_tensors="pt")).logits[0, -1]
    is_russian = torch.isin(logits.argsort(descending=True), torch.tensor(russian)).tolist()
    first = result["steps"][0]
    assert first["rank_before"] == is_russian.index(True) + 1
    assert first["count_before"] == sum(is_russian[:50])


@pytest.mark.parametrize(
    ("name", "options"), [("script_guard", {}), ("system_prompt", {"text": "Hi"})]
)
def test_modifiers_outside_the_model_are_traced_too(corpus_path, name, options):
    assert flow(corpus_path, load_modifier(name, **options))[0]["unchanged"] < 0.5


def test_command_writes_data_and_a_picture(tiny_path, corpus_path, neurons_path, tmp_path, capsys):
    command = ["logitflow", "--task", "lang_confusion_ja", "--corpus", str(corpus_path)]
    command += ["--limit", "1", "-o", str(tmp_path / "flow.svg"), "--model_args"]
    modifiers = f"modifiers=ap_neuron,ap_neuron.file={neurons_path}"
    assert main([*command, f"pretrained={tiny_path},{modifiers}", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed == json.loads((tmp_path / "flow.json").read_text())
    assert f"Upward: {printed['upward']:.0%}" in (tmp_path / "flow.svg").read_text()
    assert main([*command, f"pretrained={tiny_path}"]) == 1
    assert "modifiers=NAME" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "mark"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF"), ("a.svg", b"$x_1$ &lt;b&gt; +")]
)
def test_each_format_draws_with_empty_panels_and_a_plain_title(tmp_path, name, mark):
    flow = json.loads((Path(__file__).parent / "released/0.2.0/logitflow.json").read_text())
    draw(flow | {"model": "$x_1$ <b>", "steps": flow["steps"][:1]}, tmp_path / name)
    assert mark in (tmp_path / name).read_bytes()
