"""Which rows share a table, and how the difference between two tables is put in words."""

import csv
import gzip
import json
import random
import shutil

import pytest
from support.leaderboard import cases_of, score

from harness_ext.report.site import Choices, build_site

ENGLISH, GERMAN = "This answer is written in English.", "Diese Antwort ist auf Deutsch geschrieben."


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def replies(right, absent=()):
    """A hundred replies, of which the first few are in the language asked for."""
    return [
        {"id": n, "source": "s", "language": "de", "completion": GERMAN if n < right else ENGLISH}
        for n in range(100)
        if n not in absent
    ]


def site_of(folder, benchmark="confusion", choices=None, **tables):
    for name, rows in tables.items():
        score(folder / "results" / f"{name}.json", benchmark, write_rows(folder / "t.csv", rows))
    return build_site([folder / "results"], folder / "site", choices=choices)


def test_rows_that_lack_a_few_items_are_ranked_on_those_in_common(tmp_path):
    site = site_of(tmp_path, a=replies(80), b=replies(20, {0, 1}), c=replies(50, {1, 2, 99}))
    (board,) = site["boards"]
    assert [(r["label"], r["model_rank"], r["values"]["usable"]) for r in board["rows"]] == [
        ("a", 1, 77 / 96),
        ("c", 2, 47 / 96),
        ("b", 3, 17 / 96),
    ]
    remarks = [row["remarks"] for row in board["rows"]]
    assert remarks == [[], ["lacks 3 of the replies"], ["lacks 2 of the replies"]]
    assert "the 96 that all have" in site["descriptions"][0]["remarks"][0]
    assert len(cases_of(tmp_path / "site", "lang_confusion", "a")) == 96


def test_a_row_that_lacks_many_stands_apart_with_the_reason_and_no_rank(tmp_path):
    site = site_of(tmp_path, a=replies(80), b=replies(60), c=replies(20, range(11)))
    assert [own["variant"] for own in site["descriptions"]] == ["100 prompts", "89 prompts"]
    assert site["boards"][0]["rows"][0]["values"]["usable"] == 0.8
    assert site["boards"][1]["rows"][0]["model_rank"] is None


def test_other_items_are_not_taken_for_a_lack(tmp_path):
    others = [row | {"reference": "Etwas anderes."} for row in replies(20, {0})]
    assert len(site_of(tmp_path, a=replies(80), b=others)["boards"]) == 2


def test_a_report_without_its_replies_keeps_a_table_of_its_own(tmp_path):
    site_of(tmp_path, a=replies(80), b=replies(20, {0}))
    earlier = json.loads((path := tmp_path / "results/b.json").read_text())
    del earlier["reply_record"]
    path.write_text(json.dumps(earlier))
    site = build_site([tmp_path / "results"], tmp_path / "site")
    assert [own["variant"] for own in site["descriptions"]] == ["100 prompts", "99 prompts"]


def test_a_run_is_compared_with_a_log_that_was_cut(leaderboard_results, tmp_path):
    shutil.copytree(leaderboard_results / "a", tmp_path / "results/a")
    logs = {own: next((leaderboard_results / own).glob("samples_wvs_align*")) for own in "ac"}
    for name, log in logs.items():
        (tmp_path / f"{name}.jsonl").write_text("\n".join(log.read_text().split("\n")[3:]))
    expected = score(tmp_path / "a.json", "wvs", tmp_path / "a.jsonl")
    score(tmp_path / "results/cut.json", "wvs", tmp_path / "c.jsonl")
    boards = build_site([tmp_path / "results"], tmp_path / "site")["boards"]
    (board,) = [own for own in boards if own["task"] == "wvs_align"]
    good = next(row for row in board["rows"] if row["label"] == "good")
    assert good["values"]["skill"] == pytest.approx(expected["skill"])
    assert good["interval"] == pytest.approx(expected["skill_interval"])


def test_llama_3_without_42_of_its_replies(reference, tmp_path):
    with gzip.open(reference / "lcb/llama-3-instruct.csv.gz", "rt") as file:
        rows = [row for row in csv.DictReader(file) if row["task"] == "crosslingual"]
    site = site_of(tmp_path, whole=rows, holed=random.Random(0).sample(rows, len(rows) - 42))
    (board,) = site["boards"]
    expected = json.loads((tmp_path / "results/holed.json").read_text())["usable"]
    assert [row["values"]["usable"] for row in board["rows"]] == pytest.approx([expected] * 2)
    assert board["rows"][1]["remarks"] == ["lacks 42 of the replies"]


def test_the_papers_models_share_a_table_if_the_publisher_chooses(reference, tmp_path):
    for name in ("deepseek-r1", "llama3-70b", "qwen2.5-72b"):
        answers = reference / f"wvs/paper/answers/{name}.none.csv"
        score(tmp_path / "results" / f"{name}.json", "wvs", answers)
    for name, question in [("no-q1", "Q1"), ("no-q2", "Q2")]:
        score(tmp_path / "others" / f"{name}.json", "wvs", answers, "--exclude", question)
    apart = build_site([tmp_path / "results"], tmp_path / "site")["descriptions"]
    assert [own["variant"] for own in apart] == [
        f"version {v} of the questions (differs in wording)" for v in "AB"
    ]
    mixed = build_site([tmp_path / "results"], tmp_path / "site", choices=Choices(mix_prompts=True))
    (board,) = mixed["boards"]
    assert [
        (row["model_rank"], round(row["values"]["alignment"], 4), row["remarks"][0][:9])
        for row in board["rows"]
        if not row["baseline"]
    ] == [(1, 0.8535, "version A"), (2, 0.8470, "version B"), (3, 0.8382, "version B")]
    assert "not all asked alike" in mixed["descriptions"][0]["remarks"][0]
    # As many questions, but not the same ones, are no matter of prompts.
    site = build_site([tmp_path / "others"], tmp_path / "site", choices=Choices(mix_prompts=True))
    first, second = (row["values"] for row in site["boards"][0]["rows"] if not row["baseline"])
    assert first == second
    assert "questions:142-" in site["boards"][0]["signature"]


def test_pooled_runs_differ_in_words(leaderboard_results, tmp_path):
    for name in "ac":
        text = next((leaderboard_results / name).glob("results_*")).read_text()
        text = text.replace("|tokens:100|", "|tokens:32|") if name == "c" else text
        (tmp_path / f"results_{name}.json").write_text(text)

    def tables(**choices):
        site = build_site([tmp_path], tmp_path / ".site", choices=Choices(**choices))
        pairs = zip(site["boards"], site["descriptions"], strict=True)
        return [pair for pair in pairs if pair[0]["task"] == "lang_confusion"]

    expected = {"100 tokens for a reply", "32 tokens for a reply"}
    assert {words["variant"] for _, words in tables()} == expected
    ((board, _),) = tables(mix_prompts=True)
    assert {row["remarks"][0] for row in board["rows"]} == expected
