import io
import json

import numpy as np
import pytest
import sentencepiece
import torch
from safetensors.torch import save_file
from scipy import stats
from support.harness import evaluate, save
from transformers import RemBertConfig, RemBertForSequenceClassification

from harness_ext import UserError
from harness_ext.benchmarks.confusion import sources
from harness_ext.cli import main
from harness_ext.core.report import to_json
from harness_ext.report.compare import compare
from harness_ext.report.content import Bleurt
from harness_ext.report.runs import load_run

ITEMS = sources.questions("es", None)
ENGLISH = [item.reference for item in sources.questions("en", None)]


@pytest.fixture
def run(server, tmp_path):
    def make(name, reply, tasks=("lang_confusion_es",), limit=40, **settings):
        server.reply = lambda body: reply(body["messages"][-1]["content"])
        settings |= {"apply_chat_template": True, "limit": limit}
        results = evaluate("local-chat-completions", server.chat_args, tasks, **settings)
        return save(results, tmp_path / name)

    return make


def spanish_when(condition, otherwise=lambda n: ENGLISH[n]):
    def reply(prompt):
        n = next((n for n, item in enumerate(ITEMS) if item.text in prompt), 0)
        return ITEMS[n].reference if condition(n) else otherwise(n)

    return reply


def printed(capsys, *arguments):
    capsys.readouterr()
    status = main(["compare", *map(str, arguments)])
    out, err = capsys.readouterr()
    return err if status else json.loads(out) if "--json" in arguments else out


def test_changes_are_paired(run):
    before = run("a", spanish_when(lambda n: n < 20))
    after = run("b", spanish_when(lambda n: 2 <= n < 30))

    def exact_match(pairs):
        return [float(reference == reply) for reference, reply in pairs]

    comparison = to_json(compare(load_run(before), load_run(after), lambda: exact_match, 0.05))
    result = comparison["tasks"]["lang_confusion_es"]
    ratio = result["metrics"]["nt_ratio"]
    assert (ratio["before"], ratio["after"], ratio["change"]) == pytest.approx((0.5, 0.3, -0.2))
    differences = [1] * 2 + [-1] * 10 + [0] * 28
    expected = stats.bootstrap([differences], np.mean, method="percentile", rng=0)
    assert ratio["change_interval"] == pytest.approx(expected.confidence_interval, abs=0.026)
    language, content = result["language"], result["content"]
    assert (language["corrected"], language["broken"], language["unchanged"]) == (0.25, 0.05, 0.7)
    assert (content["positive"], content["negative"], content["neutral"]) == (0.25, 0.05, 0.7)
    assert [sample["after"] for sample in content["worst"]] == ENGLISH[:2]


def test_a_run_against_itself_by_any_of_its_paths(run, capsys):
    folder = run("a", spanish_when(lambda n: n % 2), ["lang_confusion_es", "lang_confusion_fr"], 6)
    flags = ["--content", "none", "--json"]
    tasks = printed(capsys, folder, next(folder.glob("results*")), *flags)["tasks"]
    assert tasks["all_languages"]["metrics"]["usable"]["before"] == 0.25
    assert tasks["all_languages"]["metrics"]["usable"]["change_interval"] == [0, 0]
    one = printed(capsys, next(folder.glob("samples*_es_*")), folder, *flags)
    assert list(one["tasks"]) == ["lang_confusion_es"]
    assert "lang_confusion_fr" in one["notes"][0]


def test_unlike_runs_are_refused(run, capsys):
    first = run("a", str, limit=3)
    assert "samples:3-" in printed(capsys, first, run("b", str, limit=4))
    longer = run("c", str, limit=3, gen_kwargs={"max_gen_toks": 7})
    assert "tokens:100 against tokens:7" in printed(capsys, first, longer)
    assert "no task in common" in printed(capsys, first, run("d", str, ["wvs_align"], 1))
    assert "holds 4 results files" in printed(capsys, first, first.parent)
    next(longer.glob("samples*")).unlink()
    assert "--log_samples" in printed(capsys, first, longer)


def test_wvs_alignment_is_compared_on_questions_that_both_answered(run, capsys):
    settings = {"tasks": ["wvs_align"], "limit": 20, "options": {"country": "JPN"}}
    before = run("a", lambda prompt: "{1: 80, 2: 20}", **settings)
    after = run("b", lambda p: "No." if "give to family" in p else "{1: 80, 2: 20}", **settings)
    metrics = printed(capsys, before, after, "--json")["tasks"]["wvs_align"]["metrics"]
    assert metrics["alignment"]["change"] == 0
    assert metrics["answered"]["change"] == pytest.approx(-0.05)
    assert metrics["skill"]["change"] < 0
    stored = json.loads(next(before.glob("results*")).read_text())["results"]["wvs_align"]
    assert metrics["skill"]["before"] == pytest.approx(stored["skill,none"])
    assert "-0.0500" in printed(capsys, before, after)


@pytest.fixture
def bleurt(tmp_path):
    """A random checkpoint in BLEURT-20's layout, and the network that it holds."""
    folder, pieces = tmp_path / "bleurt", io.BytesIO()
    folder.mkdir()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(ENGLISH),
        model_writer=pieces,
        vocab_size=200,
        control_symbols=["[CLS]", "[SEP]"],
        minloglevel=2,
    )
    (folder / "spm.model").write_bytes(pieces.getvalue())
    shape = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2}
    config = RemBertConfig(
        **shape, vocab_size=200, num_hidden_layers=2, input_embedding_size=8, num_labels=1
    )
    config.initializer_range = 0.5
    torch.manual_seed(0)
    network = RemBertForSequenceClassification(config).eval()
    weights = {
        name.replace("rembert.", "bleurt.").replace("hidden_mapping_in", "projection"): weight
        for name, weight in network.state_dict().items()
    }
    save_file(weights, folder / "model.safetensors")
    fields = config.to_dict() | {"model_type": "bleurt", "embedding_size": 8}
    (folder / "config.json").write_text(json.dumps(fields))
    return folder, network, weights


def test_bleurt_runs_the_checkpoints_network_on_reference_then_reply(bleurt):
    folder, network, weights = bleurt
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(folder / "spm.model"))
    start, end = pieces.piece_to_id(["[CLS]", "[SEP]"])
    first, second = [start, *pieces.encode("the sun"), end], [*pieces.encode("a star"), end]
    segments = torch.tensor([[0] * len(first) + [1] * len(second)])
    expected = network(torch.tensor([first + second]), token_type_ids=segments).logits.item()
    scores = Bleurt(str(folder))([("the sun", "a star"), ("long " * 900, "longer " * 900)])
    assert scores[0] == pytest.approx(expected, abs=1e-4)
    del weights["bleurt.encoder.embedding_projection.weight"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(UserError, match="not a BLEURT-20 checkpoint"):
        Bleurt(str(folder))


def test_a_missing_default_content_model_is_said_not_replaced(run, capsys, monkeypatch, tmp_path):
    folder = run("a", str, limit=2)
    monkeypatch.setattr(Bleurt, "DEFAULT", str(tmp_path))
    result = printed(capsys, folder, folder, "--json")
    assert result["tasks"]["lang_confusion_es"]["content"] is None
    assert "Content is not compared" in result["notes"][0]
    assert printed(capsys, folder, folder, "--content", "bleurt").startswith("harness-ext: Cannot")


@pytest.mark.real_model
def test_the_encoder_tells_a_translation_from_other_content(run, capsys):
    before = run("a", spanish_when(lambda n: False), limit=8)
    after = run("b", lambda prompt: "\x1b[2JMe gusta el queso con pan.", limit=8)
    result = printed(capsys, before, after, "--content", "encoder", "--json")
    assert result["tasks"]["lang_confusion_es"]["content"]["negative"] == 1
    text = printed(capsys, before, after, "--content", "encoder")
    assert "language corrected" in text
    assert "\x1b" not in text
