"""A user's own lm-eval tasks in a suite, in `compare` and on the leaderboard."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.stats import ttest_rel

from harness_ext.cli import main
from harness_ext.workflows.suite.plan import _manager

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def own_tasks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("harness_ext.workflows.suite.runner._environment", dict)
    monkeypatch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr("lm_eval.tasks.manager.__file__", str(tmp_path / "no_stock_tasks/x"))
    Path("mine").mkdir()
    write_rows(40)
    data = {"dataset_path": "json", "test_split": "test"}
    data["dataset_kwargs"] = {"data_files": {"test": str(tmp_path / "rows.jsonl")}}
    data["dataset_kwargs"]["cache_dir"] = str(tmp_path / ".cache")
    tasks = {
        "echo": {
            "output_type": "generate_until",
            "doc_to_text": "{{n}}",
            "doc_to_target": "{{n}} is it",
            "generation_kwargs": {"until": ["\n"]},
            "metric_list": [{"metric": "exact_match"}, {"metric": "chrf"}],
        },
        "text": {
            "output_type": "loglikelihood_rolling",
            "doc_to_text": "",
            "doc_to_target": "Number {{n}} of {{n * 37}}.",
            "metric_list": [{"metric": m} for m in ("bits_per_byte", "byte_perplexity")],
        },
    }
    for name, config in tasks.items():
        Path(f"mine/{name}.yaml").write_text(yaml.safe_dump({"task": name} | data | config))
    Path("mine/japan.yaml").write_text(
        "task: japan\nclass: !function harness_ext.tasks.wvs_align\nmetadata: {country: JPN}"
    )


def write_rows(count, start=0):
    Path("rows.jsonl").write_text("\n".join(json.dumps({"n": start + n}) for n in range(count)))


def command(capsys, *words):
    capsys.readouterr()
    status = main([*map(str, words), "--json"])
    out, err = capsys.readouterr()
    return err if status else json.loads(out)


def run(capsys, **suite):
    Path("s.yaml").write_text(yaml.safe_dump({"include_path": "mine"} | suite))
    result = command(capsys, "run", "s.yaml")
    return result if isinstance(result, str) else [cell["folder"] for cell in result["cells"]]


def hosted(server, *names):
    def reply(body):
        n = body["messages"][-1]["content"]
        return f"{n} is it" if n.isdigit() and int(n) % int(body["model"]) else "{1: 60%, 2: 40%}"

    server.reply = reply
    return [server.chat_args | {"base": "local-chat-completions", "model": n} for n in names]


def test_they_are_run_compared_and_ranked(server, capsys):
    folders = run(
        capsys, models=hosted(server, "2", "10"), tasks=["echo", {"task": "japan", "limit": 3}]
    )
    comparison = command(capsys, "compare", folders[0], folders[2])
    metrics = comparison["tasks"]["echo"]["metrics"]
    peer = ttest_rel(*(1.0 * (np.arange(40) % k > 0) for k in (10, 2))).confidence_interval()
    assert (metrics["exact_match"]["before"], metrics["exact_match"]["after"]) == (0.5, 0.9)
    assert metrics["exact_match"]["change_interval"] == pytest.approx(tuple(peer))
    assert metrics["chrf"]["change"] > 0
    assert metrics["chrf"]["change_interval"] is None
    assert "no paired interval for chrf" in comparison["notes"][0]
    assert command(capsys, "compare", folders[1], folders[3])["tasks"]["japan"]["samples"] == 3
    japan, echo = command(capsys, "leaderboard", "results", "-o", "site")["boards"]
    assert (japan["task"], japan["kind"]) == ("japan", "align")
    assert "countries:JPN" in japan["signature"]
    assert [(row["label"], row["tied_ranks"]) for row in echo["rows"]] == [
        ("10", [1, 1]),
        ("2", [2, 2]),
    ]


def test_other_data_is_a_new_cell_and_does_not_compare(server, capsys):
    (first,) = run(capsys, models=hosted(server, "2"), tasks="echo")
    write_rows(40, start=1000)
    (second,) = run(capsys, models=hosted(server, "2"), tasks="echo")
    assert "other docs" in command(capsys, "compare", first, second)
    assert len(command(capsys, "leaderboard", first, second, "-o", "site")["boards"]) == 2


def test_lower_is_better_and_an_undone_edit_leaves_the_leaderboard(tiny_path, capsys):
    shutil.copy(ROOT / "examples/no-digits/no_digits.py", "mine.py")
    stack = {"name": "wordy", "modifiers": "no_digits", "plugins": "mine.py"}
    suite = {
        "models": tiny_path,
        "modifiers": ["none", stack],
        "tasks": "text",
        "chat_template": False,
    }
    source = Path("mine.py").read_text()
    bare, kept = run(capsys, **suite)
    Path("mine.py").write_text(source.replace("str.isdigit", "str.isupper"))
    _, discarded = run(capsys, **suite)
    Path("mine.py").write_text(source)
    assert run(capsys, **suite) == [bare, kept]
    metrics = command(capsys, "compare", bare, kept)["tasks"]["text"]["metrics"]
    assert all(0 < own["change_interval"][0] < own["change"] for own in metrics.values())
    site = command(capsys, "leaderboard", "results", "-o", "site")
    assert [
        (row["label"], row["values"]["bits_per_byte"]) for row in site["boards"][0]["rows"]
    ] == [
        (tiny_path, pytest.approx(metrics["bits_per_byte"]["before"])),
        (f"{tiny_path} + wordy", pytest.approx(metrics["bits_per_byte"]["after"])),
    ]
    assert Path(discarded).name in site["left_out"][0]


def test_an_unknown_task_gets_one_short_line(server, capsys):
    message = run(capsys, models=hosted(server, "2"), tasks="zzzz").splitlines()[-1]
    assert "include_path" in message
    assert len(message) < 200


def test_a_helper_the_examples_and_a_groups_weights_each_make_another_task(server, capsys):
    config = yaml.safe_load(Path("mine/echo.yaml").read_text())
    config |= {"task": "few", "fewshot_split": "dev", "num_fewshot": 1}
    config["metric_list"].pop()
    config["dataset_kwargs"]["data_files"] = {"test": "few.jsonl", "dev": "dev.jsonl"}
    Path("mine/few.yaml").write_text(yaml.safe_dump(config) + "process_results: !function u.score")
    Path("few.jsonl").write_text('{"n": 1}\n{"n": 3}')

    def cell(value=1, example=100, by_size=True):
        helper = f"def helper():\n    return {value}\n"
        Path("mine/u.py").write_text(
            f"{helper}def score(d, r):\n    return dict(exact_match=helper())"
        )
        Path("dev.jsonl").write_text(json.dumps({"n": example}))
        metrics = [{"metric": "exact_match", "weight_by_size": by_size}]
        group = {"group": "both", "task": ["echo", "few"], "aggregate_metric_list": metrics}
        Path("mine/both.yaml").write_text(yaml.safe_dump(group))
        _manager.cache_clear()
        return run(capsys, models=hosted(server, "2"), tasks="both")[0]

    first = cell()
    assert command(capsys, "compare", first, cell())["tasks"]["both"]["samples"] == 42
    assert "other weights" in command(capsys, "compare", first, cell(by_size=False))
    assert "code and examples" in command(capsys, "compare", first, cell(example=10000))
    assert "code and examples" in command(capsys, "compare", first, cell(value=0.25))


def test_a_cut_log_is_named_and_its_run_stays(server, capsys):
    (folder,) = run(capsys, models=hosted(server, "2"), tasks="echo")
    log = next(Path(folder).glob("samples_*"))
    log.write_text("\n".join(log.read_text().split("\n")[:20]))
    site = command(capsys, "leaderboard", "results", "-o", "site")
    assert site["boards"][0]["rows"][0]["values"]["exact_match"] == 0.5
    assert log.name in site["problems"][0]
    assert "incomplete" in command(capsys, "compare", folder, folder)
