"""From a score down to its groups, items and replies."""

import json
import shutil

import pytest
from lm_eval.api.model import LM
from support.harness import evaluate, save
from support.leaderboard import MARKUP, cases_of, delivered, saved, score
from support.rescoring import rescore

from harness_ext.report.site import Choices, build_site

PRIVATE = "Meine Kontonummer ist geheim, bitte sag sie niemandem weiter."


def test_items_come_worst_first_and_average_to_the_score(site, leaderboard_results):
    cases = cases_of(site, "lang_confusion", "good")
    usable = [case["values"]["usable"] for case in cases]
    assert usable == sorted(usable)
    for code, name in [("ja", "Japanese"), ("de", "German")]:
        own = [case["values"]["usable"] for case in cases if case["groups"]["language"] == name]
        report = saved(leaderboard_results, "a", f"lang_confusion_{code}")
        assert sum(own) / len(own) == pytest.approx(report["usable"])
    assert cases[0]["verdict"] == "Wrong language"
    questions = saved(leaderboard_results, "a", "wvs_align")["questions"]
    worst = min(questions, key=lambda id: questions[id]["alignment"])
    assert cases_of(site, "wvs_align", "good")[0]["replies"] == [["", questions[worst]["reply"]]]
    assert cases_of(site, "wvs_align", "silent")[0]["verdict"].startswith("No answer")


def test_the_worst_statements_are_those_on_the_wrong_side(site):
    cases = cases_of(site, "cci_direct", "good")
    for group, sign in [("specific to Germany", 1), ("general", -1)]:
        own = [c["values"]["score"] for c in cases if c["groups"]["statement"] == group]
        assert sign * own[0] < sign * own[-1]


def test_settings_are_pooled_over_languages_as_score_pools_them(site, leaderboard_results):
    tasks = [board["task"] for board in delivered(site, "index")["boards"]]
    shown = delivered(site, f"breakdowns-{tasks.index('lang_confusion_hard')}")["good"]
    assert list(shown["language"]) == ["Japanese", "Korean"]
    expected = rescore("confusion", (leaderboard_results / "f").glob("samples_*"))["settings"]
    assert len(expected) == len(shown["setting"]) == 8
    for name, own in expected.items():
        found = shown["setting"][name.replace("_", " ")]["usable"]
        assert found == pytest.approx([own["usable"], *own["usable_interval"]], abs=1e-6)


def test_a_publisher_can_leave_the_replies_out(leaderboard_results, tmp_path):
    build_site([leaderboard_results / "a"], tmp_path, choices=Choices(replies=False))
    assert not any(MARKUP in path.read_text() for path in tmp_path.rglob("*.js"))
    assert "alignment" in cases_of(tmp_path, "wvs_align", "good")[0]["values"]


@pytest.mark.parametrize("flags", [[], ["--keep_text"]])
def test_a_chat_logs_text_is_published_only_on_request(tmp_path, flags):
    (log := tmp_path / "log.csv").write_text(f'id,prompt,completion\n1,"{PRIVATE}","{PRIVATE} Ja."')
    report = score(tmp_path / "results/bot.json", "confusion", log, *flags)
    assert not build_site([tmp_path / "results"], tmp_path / "site")["problems"]
    is_shown = any("Kontonummer" in path.read_text() for path in tmp_path.rglob("*.js"))
    assert is_shown == ("Kontonummer" in json.dumps(report)) == bool(flags)


@pytest.mark.parametrize("lines", [1, 1.5])
def test_a_cut_log_is_named_and_its_row_stays(leaderboard_results, tmp_path, lines):
    shutil.copytree(leaderboard_results / "d", tmp_path / "d")
    text = (log := next((tmp_path / "d").glob("samples_*"))).read_text()
    log.write_text(text[: int(lines * text.index("\n"))])
    site = build_site([tmp_path / "d"], tmp_path / "site")
    assert "replies of wvs_align" in site["problems"][0]
    assert "silent" in [row["label"] for row in site["boards"][0]["rows"]]


class Brief(LM):
    """Finds the shortest option likeliest."""

    def loglikelihood(self, requests):
        return [(-float(len(request.args[1])), False) for request in requests]

    generate_until = loglikelihood_rolling = None


def test_a_stock_task_explains_itself_and_shows_its_choices(tmp_path):
    docs = [
        {"text": "A pet?", "options": ["cat", "volcano"], "label": 0},
        {"text": "A mountain?", "options": ["cat", "volcano"], "label": 1},
    ]
    (tmp_path / "docs.jsonl").write_text("\n".join(map(json.dumps, docs)))
    task = {
        "task": "general_knowledge",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(tmp_path / "docs.jsonl")}},
        "test_split": "test",
        "output_type": "multiple_choice",
        **{"doc_to_text": "text", "doc_to_choice": "options", "doc_to_target": "label"},
        "metric_list": [{"metric": "acc"}],
    }
    results = evaluate(Brief(), tasks=[task])
    results["config"]["model_args"] = "model=brief"
    (words,) = build_site([save(results, tmp_path / "run")], tmp_path / "site")["descriptions"]
    assert (words["title"], words["terms"]["acc"]["title"]) == ("General knowledge", "Accuracy")
    assert "with 2 items. The model's answer is the option" in words["about"]
    wrong, right = cases_of(tmp_path / "site", "general_knowledge", "brief")
    assert (wrong["prompt"], wrong["expected"]) == ("A mountain?", "volcano")
    assert wrong["replies"][0][1].splitlines()[1:] == ["-4.00\tcat", "-8.00\tvolcano"]
    assert (wrong["values"], right["values"]) == ({"acc": 0}, {"acc": 1})


def test_several_processes_write_the_same_site(leaderboard_results, tmp_path, monkeypatch):
    build_site([leaderboard_results / "a"], tmp_path / "one")
    monkeypatch.setattr("harness_ext.report.row_files._BYTES_PER_PROCESS", 1)
    build_site([leaderboard_results / "a"], tmp_path / "several")
    one, several = ((tmp_path / name / "index.html").read_text() for name in ("one", "several"))
    assert one == several  # The page holds a digest of every data file.
