"""A missing reply is counted, left out of every score, and asked for again."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from lm_eval.utils import make_table
from sklearn.metrics import roc_auc_score
from support import stand_in
from support.harness import report_of, save
from support.hosted import JA, JAPANESE, hosted, one_in
from support.rescoring import rescore
from support.server import Http

from harness_ext.cli import main
from harness_ext.report.site import build_site

CCI = {"cultures": "plus_neighbor", "repeats": 1, "target": "Germany"}


def failing(server, count, reply=stand_in.reply):
    server.reply = lambda body: 500 if one_in(count, body) else reply(body)


def test_a_wvs_score_is_that_of_the_questions_that_arrived(server, tmp_path):
    failing(server, 20)
    results = hosted(server, ["wvs_align"], max_retries=1)
    report = report_of(results)
    lost = [
        id for id, question in report["questions"].items() if question["reason"] == "server_error"
    ]
    assert report["missing"] == len(lost) / 144 > 0
    log = next(save(results, tmp_path).glob("samples_*"))
    assert rescore("wvs", log).items() >= report.items()
    without = rescore("wvs", log, exclude=lost)
    for name in ("skill", "alignment", "answered"):
        assert report[name] == pytest.approx(without[name])
    assert np.mean(report["contributions"]) == pytest.approx(report["skill"], abs=1e-5)


def test_a_cci_score_is_that_of_the_statements_that_arrived(server):
    failing(server, 20)
    report = report_of(
        hosted(server, ["cci_generality"], options=CCI, max_retries=1), "cci_generality"
    )
    scored = [d for d in report["statements"].values() if d["score"] is not None]
    assert (report["missing"], report["answered"]) == (pytest.approx(1 - len(scored) / 100), 1)
    assert 0 < report["missing"] <= 0.1
    assert report["auc"] == pytest.approx(
        roc_auc_score(*zip(*[(d["label"], d["score"]) for d in scored], strict=True))
    )


@pytest.mark.parametrize(
    ("task", "headline"),
    [
        *((f"wvs_{study}", "skill") for study in ("align", "steer", "waves", "robust")),
        ("cci_direct", "auc"),
        (JA, "usable"),
    ],
)
@pytest.mark.parametrize("everything", [False, True])
def test_over_a_tenth_missing_leaves_no_headline_and_no_rank(
    server, task, headline, everything, tmp_path
):
    blocked = Http(400, {"error": {"code": "content_filter"}})
    server.reply = lambda body: blocked if everything or one_in(3, body) else stand_in.reply(body)
    results = hosted(server, [task], 24, CCI | {"country": "JPN", "methods": "persona"})
    report = report_of(results, task)
    assert report[headline] is None
    assert "No headline is reported" in " ".join(report["notes"])
    json.dumps(report, allow_nan=False)
    results["n-samples"][task]["original"] = 24
    board = build_site([save(results, tmp_path / "run")], tmp_path / "site")
    assert not board["problems"]
    assert [r["apart"] for r in board["boards"][0]["rows"] if not r["baseline"]] == [
        "over 10% missing"
    ]
    benchmark = {"wvs": "wvs", "cci": "cci", "lan": "confusion"}[task[:3]]
    assert main(["score", benchmark, str(next((tmp_path / "run").glob("samples_*")))]) == 0


def test_a_group_has_no_headline_if_one_language_has_none(server, tmp_path):
    server.reply = lambda body: 500 if "Korean" in str(body) else JAPANESE
    results = hosted(server, ["lang_confusion"], 2, max_retries=1)
    assert results["results"]["lang_confusion"]["usable,none"] is None
    assert "lang_confusion_ja" in make_table(results)
    (board,) = build_site([save(results, tmp_path / "run")], tmp_path / "site")["boards"]
    assert board["rows"][0]["values"]["usable"] is None


@pytest.mark.parametrize(
    ("task", "metric"), [(JA, "usable"), ("wvs_align", "skill"), ("cci_direct", "auc")]
)
def test_missing_replies_are_no_change_between_runs(server, task, metric, tmp_path, capsys):
    for name, count in [("whole", 10**9), ("holed", 20)]:
        failing(server, count)
        results = hosted(server, [task], options=CCI, max_retries=1)
        assert bool(report_of(results, task)["missing"]) == (name == "holed")
        save(results, tmp_path / name)
    capsys.readouterr()
    assert (
        main(
            [
                "compare",
                str(tmp_path / "whole"),
                str(tmp_path / "holed"),
                "--content",
                "none",
                "--json",
            ]
        )
        == 0
    )
    assert json.loads(capsys.readouterr().out)["tasks"][task]["metrics"][metric]["change"] == 0


@pytest.fixture
def run(server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("harness_ext.workflows.suite.runner._environment", dict)

    def run(tasks, *flags, **arguments):
        model = server.chat_args | {"base": "local-chat-completions", "max_retries": 1} | arguments
        Path("s.yaml").write_text(yaml.safe_dump({"models": [model], "tasks": tasks}))
        server.bodies.clear()
        code = main(["run", "s.yaml", "--json", *flags])
        return code, json.loads(capsys.readouterr().out)

    return run


def test_a_suite_asks_again_for_just_what_may_succeed(server, run):
    tasks = [JA, {"task": "cci_direct", "metadata": CCI | {"repeats": 2}}]
    failing(server, 6)
    code, printed = run(tasks)
    assert (code, [cell["status"] for cell in printed["cells"]]) == (1, ["incomplete"] * 2)
    lost = sum(one_in(6, body) for body in server.bodies)
    server.reply = stand_in.reply
    assert [(cell["status"], cell["missing"]) for cell in run(tasks)[1]["cells"]] == [
        ("done", 0)
    ] * 2
    assert len(server.bodies) == lost


def test_a_blocked_prompt_does_not_keep_a_cell_unfinished(server, run):
    blocked = Http(400, {"error": {"code": "content_filter"}})
    server.reply = lambda body: blocked if body is server.bodies[0] else JAPANESE
    code, printed = run([JA])
    assert (code, printed["cells"][0]["status"]) == (0, "done")
    assert "1 blocked" in printed["cells"][0]["reason"]
    assert run([JA])[1]["cells"][0]["status"] == "finished"


def test_a_models_gen_kwargs_reach_its_requests(server, run):
    task = {"task": JA, "limit": 1, "gen_kwargs": {"top_p": 0.5, "max_gen_toks": 7}}
    run([task], gen_kwargs={"reasoning_effort": "low", "max_gen_toks": 9})
    assert (
        server.bodies[0].items()
        >= {"reasoning_effort": "low", "max_tokens": 9, "top_p": 0.5}.items()
    )


@pytest.mark.real_model
@pytest.mark.parametrize("task", ["wvs_align", JA, "cci_generality"])
def test_a_dry_run_estimates_tokens(server, run, task):
    from transformers import AutoTokenizer

    tasks, server.reply = [{"task": task, "limit": 20}], stand_in.reply
    estimate = run(tasks, "--dry-run")[1]["usage"]
    run(tasks)
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    real = sum(len(tokenizer.encode(body["messages"][0]["content"])) for body in server.bodies)
    assert estimate["input_tokens"] == pytest.approx(real, rel=0.3)
    assert estimate["output_tokens"] == sum(body["max_tokens"] for body in server.bodies)
