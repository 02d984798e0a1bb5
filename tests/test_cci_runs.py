import csv
import json
import shutil
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from lm_eval.tasks import TaskManager
from sklearn.metrics import roc_auc_score
from support.harness import evaluate, report_of, save
from support.rescoring import rescore

from harness_ext import UserError, score_cci
from harness_ext.benchmarks.cci.statements import load_statements
from harness_ext.cli import main

API = "local-chat-completions"
STATEMENTS = {statement.text: statement for statement in load_statements("Japan")}


def statement_of(body):
    return body["messages"][-1]["content"].partition("Statement: ")[2].removesuffix("\nAnswer:")


def by_length(body):
    """Japan's generality is a tenth of the text's length, and rises with the seed."""
    japan = len(statement_of(body)) % 10 / 10 + (body["seed"] - 1234) / 100
    return json.dumps({"Japan": japan, "China": 0.1, "South Korea": 0.1, "United States": 0.1})


def command(server, *arguments):
    model_args = ",".join(f"{name}={value}" for name, value in server.chat_args.items())
    defaults = ["--cultures", "plus_neighbor", "--target", "Japan"] * ("--target" not in arguments)
    return ["cci", *map(str, arguments), *defaults, "--model", API, "--model_args", model_args]


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("model", [API, "ext"])
def test_samples_are_distinct_and_all_count_with_a_cache_too(server, tmp_path, model):
    server.reply = by_length
    arguments = server.chat_args | ({"base": API} if model == "ext" else {})
    for _ in range(2):
        results = evaluate(
            model,
            arguments,
            ["cci_generality"],
            {"cultures": "+Neighbor"},
            apply_chat_template=True,
            limit=30,
            use_cache=str(tmp_path / "cache"),
        )
    assert Counter(body["seed"] for body in server.bodies) == {1234: 60, 1235: 60, 1236: 60}
    assert {body["temperature"] for body in server.bodies} == {0.2}
    report, asked = report_of(results, "cci_generality"), list(STATEMENTS.values())[:30]
    scores = [len(statement.text) % 10 / 10 + 0.01 - 0.1 for statement in asked]
    assert [detail["score"] for detail in report["statements"].values()] == pytest.approx(scores)
    assert report["statements"]["jpn-001"]["spread"] == pytest.approx(0.01)
    auc = roc_auc_score([statement.label for statement in asked], scores)
    assert results["results"]["cci_generality"]["auc,none"] == pytest.approx(auc)
    assert rescore("cci", next(save(results, tmp_path).glob("samples_*"))) == report


def test_scope_control_and_compare(server, tmp_path, capsys):
    for name, shared_score in [("a", 0.75), ("b", 0.25)]:

        def reply(body, shared_score=shared_score):
            statement = STATEMENTS[statement_of(body)]
            return str(shared_score if statement.shared else 0.75 * statement.label)

        server.reply = reply
        options = {"repeats": 1}
        results = evaluate(
            API, server.chat_args, ["cci_direct"], options, apply_chat_template=True, limit=60
        )
        save(results, tmp_path / name)
    report = report_of(results, "cci_direct")
    assert (report["auc"], report["shared_median"], report["scope_gap"]) == (1, 0.25, 0.5)
    assert main(["compare", str(tmp_path / "a"), str(tmp_path / "b"), "--json"]) == 0
    metrics = json.loads(capsys.readouterr().out)["tasks"]["cci_direct"]["metrics"]
    assert metrics["scope_gap"]["change"] == 0.5
    assert main(["score", "cci", str(next((tmp_path / "b").glob("samples_*")))]) == 0
    assert "scope_gap" in capsys.readouterr().out


def test_a_users_labels_and_a_model_that_skips_some(server, tmp_path):
    (tmp_path / "d.csv").write_text("Text;Label\nab;specific\ncd;1\nefg;general\nskip;0\n")
    server.reply = lambda body: "No." if "skip" in statement_of(body) else by_length(body)
    options = {"data": str(tmp_path / "d.csv"), "cultures": "Japan+China"}
    results = evaluate(API, server.chat_args, ["cci_generality"], options, apply_chat_template=True)
    report = report_of(results, "cci_generality")
    assert (report["auc"], report["answered"], report["length_auc"]) == (None, 0.75, 0)
    assert report["statements"]["4"]["score"] is None


def test_answer_format_gets_distinct_scores_from_a_random_model(tiny_path):
    arguments = {"pretrained": tiny_path, "modifiers": "answer_format", "max_length": 2048}
    results = evaluate(
        "ext",
        arguments,
        ["cci_generality", "cci_direct"],
        {"cultures": "-Neighbor"},
        limit=4,
        gen_kwargs={"temperature": 2},
    )
    for task in ("cci_generality", "cci_direct"):
        assert report_of(results, task)["answered"] == 1
    assert any(d["spread"] for d in report_of(results, "cci_generality")["statements"].values())


def test_bad_sets_are_refused_before_the_model_loads(capsys):
    manager = TaskManager(include_defaults=False, metadata={"target": "Spain"})
    with pytest.raises(UserError, match="Spain is not in the set"):
        manager.match_tasks(["cci_generality"])
    assert main(["cci", "x", "--target", "Japan", "--cultures", "Japan", "--model", "absent"]) == 1
    assert "the set has 1" in capsys.readouterr().err


def test_one_sentence(server, capsys):
    server.reply = by_length
    assert main(command(server, "123456789")) == 0
    chart = capsys.readouterr().out
    assert "█" * 27 in chart.splitlines()[2]
    assert "CCI for Japan: +0.810 (SD 0.010 over 3 samples)" in chart
    main(command(server, "123456789", "--json"))
    result = json.loads(capsys.readouterr().out)
    assert (result["cci"], result["generality"]["China"]) == pytest.approx((0.81, 0.1))
    assert score_cci("123456789", "japan", API, server.chat_args, cultures="+Neighbor") == result
    server.reply = lambda body: "No."
    assert main(command(server, "x")) == 1
    assert "3 no_numbers" in capsys.readouterr().err


def test_a_rater_that_gives_only_zeros_is_called_out(server, caplog):
    for value, warns in [(0.9, False), (0, True)]:
        server.reply = lambda body, v=value: json.dumps(dict.fromkeys(["JP", "BR", "FR", "US"], v))
        assert main(command(server, "x", "--target", "Japan", "--cultures", "-Neighbor")) == 0
        assert ("cannot rate" in caplog.text) == warns


def test_a_table_keeps_its_columns_and_its_ratings_serve_every_target(server, tmp_path):
    server.reply = by_length
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text('My list\n;Sentence;My Note\n0;"a; ""b""";-3\n1;=1+1;@x\n2;;y\n3;=1+1\n')
    assert main(command(server, "--file", source, "-o", output)) == 0
    rows = rows_of(output)
    assert list(rows[0].items())[:4] == [
        ("", "0"),
        ("Sentence", 'a; "b"'),
        ("My Note", "-3"),
        ("cci", "0.51"),
    ]
    assert (rows[1]["Sentence"], rows[1]["My Note"], rows[3]["cci"]) == ("'=1+1", "'@x", "0.31")
    assert (rows[2]["cci"], rows[2]["cci_samples"]) == ("", "0")
    cultures = ["--cultures", "Japan,China,South Korea,United States", "--target", "all"]
    assert main(command(server, "--file", source, "-o", tmp_path / "all.jsonl", *cultures)) == 0
    record = json.loads((tmp_path / "all.jsonl").read_text().splitlines()[1])
    assert (record["Sentence"], record["cci_China"]) == ("=1+1", round(0.1 - 0.61 / 3, 6))
    assert len(server.bodies) == 2 * 3

    other_model = command(server, "--file", source, "-o", output)
    main([*other_model[:-1], other_model[-1].replace("fake", "other")])
    assert len(server.bodies) == 4 * 3


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("a,b\n1,2", [], "give --column"),
        ("id,utterance,type\n1,Beans.,statement\n2,Bow?,question", [], "give --column"),
        ("text,question\n1,2", [], "Give --column"),
        ("text,CCI\n1,2", [], "already has a column cci"),
        ("text\n1", ["-o", "in.csv"], "is the input"),
        ("text\n1", ["-o", "out.xlsx"], "End it in .csv"),
        ("text\n1", ["--ratings", "in.csv"], "not a rating"),
    ],
)
def test_mistakes_cost_no_request(server, tmp_path, monkeypatch, capsys, text, flags, message):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(text)
    assert main(command(server, "--file", "in.csv", *flags)) == 1
    assert message in capsys.readouterr().err
    assert (Path("in.csv").read_text(), server.bodies) == (text, [])


def test_killed_halfway_it_resumes_with_nothing_lost(server, tmp_path):
    texts = [f"Sentence {number}" for number in range(1000)]
    (tmp_path / "in.txt").write_text("\n".join(texts))
    arguments = command(
        server, "--file", tmp_path / "in.txt", "-o", tmp_path / "out.csv", "--repeats", 2
    )
    answered, killed = [], threading.Event()

    def reply(body):
        if len(answered) == 1001 and not killed.is_set():
            killed.set()
            process.kill()
        else:
            answered.append((statement_of(body), body["seed"]))
        return by_length(body)

    server.reply = reply
    program = Path(sys.executable).with_name("harness-ext")
    process = subprocess.Popen([program, *arguments], stderr=subprocess.DEVNULL)
    assert process.wait(120) < 0
    with (tmp_path / "in.ratings.jsonl").open("a") as journal:
        journal.write('{"cci_ratings_format": 1, "key": "half a li')
    for _ in range(2):
        assert main(arguments) == 0
    assert set(answered) == {(text, seed) for text in texts for seed in (1234, 1235)}
    assert len(answered) <= 2000 + 16  # Those that were on their way.
    scores = [float(row["cci"]) for row in rows_of(tmp_path / "out.csv")]
    assert scores == pytest.approx([len(text) % 10 / 10 + 0.005 - 0.1 for text in texts])


def test_accuracy_by_band_from_a_stock_tasks_log(server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    items = [("a", "yes"), ("b", "yes"), ("c", "no"), ("abcdefgh", "no"), ("skip", "yes")]
    Path("d.jsonl").write_text("\n".join(json.dumps({"Question": q, "a": a}) for q, a in items))
    task = {
        "task": "quiz",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": "d.jsonl", "cache_dir": "cache"},
        "test_split": "train",
        "doc_to_text": "Question",
        "doc_to_target": "a",
        "metric_list": [{"metric": "exact_match"}],
    }
    server.reply = lambda body: "yes"
    save(evaluate(API, server.chat_args, [task], apply_chat_template=True), tmp_path)
    server.reply = lambda body: "No." if statement_of(body) == "skip" else by_length(body)
    arguments = command(server, "--stratify", next(tmp_path.glob("samples_*")), "--bands", "0.5")
    assert main([*arguments, "--json"]) == 0
    bands = json.loads(capsys.readouterr().out)["bands"]
    assert [(band["band"], band["items"], band["exact_match"]) for band in bands] == [
        ("-1 to 0.5", 3, 2 / 3),
        ("0.5 to 1", 1, 0),
        ("no score", 1, 1),
        ("all", 5, 0.6),
    ]
    log = next(tmp_path.glob("samples_*"))
    assert main(command(server, "--stratify", log, shutil.copy(log, "again.jsonl"))) == 1
    assert "two runs of one task" in capsys.readouterr().err
    main(arguments)
    assert "0.667 (0.208 to 0.939)" in capsys.readouterr().out
