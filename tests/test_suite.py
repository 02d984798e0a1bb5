import json
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import yaml
from lm_eval.loggers import EvaluationTracker
from lm_eval.models.huggingface import HFLM
from support import stand_in
from support.harness import evaluate, report_of
from support.rescoring import rescore

from harness_ext.cli import main

KEY = "sk-not-a-real-key"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("harness_ext.workflows.suite.runner._environment", dict)


def api(server, name):
    return server.chat_args | {
        "base": "local-chat-completions",
        "model": name,
        "max_retries": 1,
        "api_key": KEY,
    }


def run(capsys, suite, *flags):
    Path("s.yaml").write_text(suite if isinstance(suite, str) else yaml.safe_dump(suite))
    code = main(["run", "s.yaml", "--json", *flags])
    printed = capsys.readouterr()
    assert KEY not in printed.out + printed.err
    return code, json.loads(printed.out)["cells"] if printed.out else printed.err


def statuses(cells):
    return [cell["status"] for cell in cells]


def test_it_counts_carries_on_past_a_failure_and_skips_what_is_finished(server, capsys):
    server.reply = lambda body: 500 if body["model"] == "down" else stand_in.reply(body)
    suite = {
        "models": [api(server, "down"), api(server, "up")],
        "modifiers": ["none", "answer_format"],
        "tasks": [
            "lang_confusion_ja",
            {"task": "cci_direct", "limit": 4, "metadata": {"repeats": 2}},
        ],
        "limit": 3,
    }
    _, cells = run(capsys, suite, "--dry-run")
    assert [(c["requests"], c["status"]) for c in cells[:4]] == [
        (3, "to do"),
        (8, "to do"),
        (3, "skipped"),
        (8, "to do"),
    ]
    assert not server.bodies
    assert not Path("results").exists()

    code, cells = run(capsys, suite)
    assert code == 1
    assert statuses(cells) == [
        "failed",
        "failed",
        "skipped",
        "failed",
        "done",
        "done",
        "skipped",
        "done",
    ]
    assert "HTTP 500" in cells[0]["reason"]
    assert sum(body["model"] == "up" for body in server.bodies) == 3 + 8 + 8

    server.reply, server.bodies = stand_in.reply, []
    next(Path(cells[5]["folder"]).glob("results_*")).write_text("{")
    code, cells = run(capsys, suite)
    assert statuses(cells) == [
        "done",
        "done",
        "skipped",
        "done",
        "finished",
        "done",
        "skipped",
        "finished",
    ]
    assert code == 0
    assert not [
        path
        for path in Path("results").rglob("*")
        if path.is_file() and KEY.encode() in path.read_bytes()
    ]
    suite["tasks"][1]["metadata"]["target"] = "India"
    assert statuses(run(capsys, suite, "--dry-run")[1])[:2] == ["finished", "to do"]


def test_a_model_loads_once_and_gives_what_lm_eval_gives(tiny_path, neurons_path, capsys):
    stack = {"modifiers": "ap_neuron+answer_format", "ap_neuron.language": "ja"}
    model = {"pretrained": tiny_path, "ap_neuron.file": str(neurons_path)}
    suite = {
        "models": [model],
        "modifiers": [stack, "answer_format"],
        "tasks": ["wvs_align", "lang_confusion_ja"],
        "limit": 2,
    }
    with mock.patch.object(
        HFLM, "_create_model", autospec=True, side_effect=HFLM._create_model
    ) as load:
        load.__module__ = HFLM.__module__
        _, cells = run(capsys, suite)
    assert statuses(cells) == ["done", "done", "done", "skipped"]
    assert load.call_count == 1
    for cell, arguments in [
        (cells[0], model | stack),
        (cells[2], {"pretrained": tiny_path, "modifiers": "answer_format"}),
    ]:
        direct = evaluate("ext", arguments, limit=2, apply_chat_template=True)
        saved = json.loads(next(Path(cell["folder"]).glob("results_*")).read_text())
        assert report_of(saved) == report_of(direct)
        assert saved["config"]["modifiers"] == direct["config"]["modifiers"]
        assert (
            rescore("wvs", next(Path(cell["folder"]).glob("samples_*")))["skill"]
            == report_of(saved)["skill"]
        )


def test_killed_inside_a_cell_it_resumes_there(server, capsys):
    def reply(body):
        if len(server.bodies) == 15:
            process.kill()
        return stand_in.reply(body)

    server.reply = reply
    suite = {
        "models": [api(server, "m") | {"num_concurrent": 1}],
        "tasks": ["wvs_align", "lang_confusion_ja"],
        "limit": 10,
    }
    Path("s.yaml").write_text(yaml.safe_dump(suite))
    process = subprocess.Popen(
        [sys.executable, "-m", "harness_ext", "run", "s.yaml"], stderr=subprocess.DEVNULL
    )
    assert process.wait(120) < 0
    assert statuses(run(capsys, suite)[1]) == ["finished", "done"]
    assert len(server.bodies) == 20 + 1  # The one that was on its way.


def test_each_model_has_its_own_replies_and_budget(server, capsys):
    server.reply, model = stand_in.reply, api(server, "m")
    models = [
        model | {"name": "a"},
        model | {"name": "b"},
        model | {"max_gen_toks": 999, "use_auth_token": KEY},
    ]
    models += [model | {"base_url": f"{model['base_url']}?deployment={name}"} for name in "ab"]
    _, cells = run(capsys, {"models": models, "tasks": "wvs_align", "limit": 1})
    assert statuses(cells) == ["done"] * 5
    assert [body["max_tokens"] for body in server.bodies] == [256, 256, 999, 256, 256]
    assert KEY not in next(Path(cells[2]["folder"]).glob("results_*")).read_text()


def test_editing_a_plugin_makes_its_cells_new(tiny_path, capsys):
    source = (Path(__file__).parents[1] / "examples/no-digits/no_digits.py").read_text()
    stack = {"modifiers": "no_digits", "plugins": "mine.py"}
    suite, folders = (
        {"models": tiny_path, "modifiers": stack, "tasks": "wvs_align", "limit": 1},
        set(),
    )
    for text in (source, source, source.replace("str.isdigit", "str.isupper")):
        Path("mine.py").write_text(text)
        folders.add(run(capsys, suite, "--dry-run")[1][0]["folder"])
    assert len(folders) == 2


def test_a_full_disk_fails_the_cell_and_keeps_its_replies(server, capsys):
    server.reply = stand_in.reply
    suite = {"models": [api(server, "m")], "tasks": "wvs_align", "limit": 2}
    with mock.patch.object(EvaluationTracker, "save_results_samples"):
        code, (cell,) = run(capsys, suite)
    assert (code, cell["status"]) == (1, "failed")
    assert "Free some space" in cell["reason"]
    assert not Path(cell["folder"]).exists()
    assert statuses(run(capsys, suite)[1]) == ["done"]
    assert len(server.bodies) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tasks": ["wvs_align", "wvs_aling"]}, "Did you mean wvs_align"),
        ({"tasks": [{"task": "cci_direct", "metadata": {"target": "Spain"}}]}, "not in the set"),
        ({"tasks": [{"task": "wvs_align", "metadata": {"nation": "JPN"}}]}, "no option nation"),
        ({"tasks": [{"task": "wvs_align", "limt": 3}]}, "Did you mean limit"),
        ({"modifiers": ["none", "script_guard"]}, "cannot apply"),
        ({"modifiers": [{"modifiers": "system_prompt", "text": "Hi"}]}, "NAME.option"),
        ({"modifier": ["none"]}, "Did you mean modifiers"),
        ({"models": ["./no/such/folder"]}, "Cannot find the model"),
        (f"models: [{{api_key: {KEY}, a\ntasks: x", "line 2"),
        ("models: a\ntasks: b\nTasks: c", "tasks is there twice"),
        ("models: {pretrained: a, revision: 1234567}\ntasks: wvs_align", "in quotes"),
        ({"tasks": [{"task": "wvs_align", "gen_kwargs": {"temperature": "hot"}}]}, "plain numbers"),
        ("models: !!int a", "drop any tags"),
        ({"modifiers": {"modifiers": "ap_neuron", "ap_neuron.file": "n" * 300}}, "too long"),
        ("- a", "not a suite"),
    ],
)
def test_the_whole_suite_is_checked_first(server, capsys, change, message):
    suite = {"models": [api(server, "m")], "tasks": ["wvs_align"]}
    code, error = run(capsys, change if isinstance(change, str) else suite | change)
    assert (code, server.bodies) == (1, [])
    assert message in error
