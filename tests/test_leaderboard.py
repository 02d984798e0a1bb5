"""The leaderboard's tables: ranks, ties, downloads, and what must stay out of them."""

import csv
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from scipy.stats import ttest_rel
from sklearn.metrics import roc_auc_score
from support.leaderboard import KEY, NAME, TUNED, delivered, saved

from harness_ext.benchmarks.cci.separation import auc_contributions
from harness_ext.cli import main
from harness_ext.report.site import build_site


@pytest.fixture
def results(leaderboard_results):
    return leaderboard_results


def boards_of(site, task):
    return [
        b
        for b in json.loads((site / "leaderboard.json").read_text())["boards"]
        if b["task"] == task
    ]


def test_only_equal_signatures_are_ranked_together(site):
    full, published, limited = boards_of(site, "wvs_align")
    rows = {row["label"]: row for row in full["rows"]}
    assert rows["World average"]["tied_ranks"] == [1, 1]
    assert rows["World average"]["values"]["alignment"] == pytest.approx(0.8891, abs=5e-5)
    assert rows["Uniform guess"]["values"]["alignment"] == pytest.approx(0.7912, abs=5e-5)
    assert rows[NAME]["rank"] == 5
    assert (rows["silent"]["rank"], rows["silent"]["apart"]) == (None, "answered under 90%")
    assert {(row["rank"], row["apart"]) for row in limited["rows"]} == {(None, "used --limit")}
    assert "prompt:unknown" in published["signature"]
    assert "Published" in [row["label"] for row in published["rows"] if row["rank"]]


@pytest.mark.parametrize(("task", "metric"), [("wvs_align", "skill"), ("cci_generality", "auc")])
def test_ties_are_those_of_scipys_paired_test(site, results, task, metric):
    reports = [saved(results, where, task) for where in "abc"]
    for report in reports:
        assert np.mean(report["contributions"]) == pytest.approx(report[metric], abs=1e-6)
    items = [r["contributions"] for r in [*reports, *reports[0].get("baselines", {}).values()]]
    rows = {row["values"][metric]: row for row in boards_of(site, task)[0]["rows"]}
    for report in reports:
        tests = [
            ttest_rel(report["contributions"], other)
            for other in items
            if other is not report["contributions"]
        ]
        worse, better = (
            sum(t.pvalue < 0.05 and t.statistic * sign > 0 for t in tests) for sign in (1, -1)
        )
        assert rows[report[metric]]["tied_ranks"] == [1 + better, len(items) - worse]


def test_delong_against_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.random(300) < 0.3
    scores = (rng.random(300) + labels / 3).round(1)
    assert auc_contributions(scores, labels).mean() == pytest.approx(roc_auc_score(labels, scores))
    draws = rng.integers(300, size=(300, 300))
    resampled = np.std([roc_auc_score(labels[rows], scores[rows]) for rows in draws])
    assert auc_contributions(scores, labels).std() / 300**0.5 == pytest.approx(resampled, rel=0.15)


def test_a_runs_languages_are_pooled(site, results):
    (board,) = boards_of(site, "lang_confusion")
    usable = np.mean(
        [saved(results, "a", f"lang_confusion_{code}")["usable"] for code in ("ja", "de")]
    )
    assert next(r for r in board["rows"] if r["label"] == "good")["values"][
        "usable"
    ] == pytest.approx(usable)


def test_damaged_files_are_counted(site):
    saved = json.loads((site / "leaderboard.json").read_text())
    assert saved["problems"] == ["A file is damaged, and is left out (2 times)."]
    assert saved["left_out"] == ["Left out 1, as not a results file."]


def test_names_stay_text_and_no_key_or_path_gets_out(site, results):
    assert KEY in next((results / "a").glob("results_*")).read_text()
    for path in filter(os.path.isfile, site.rglob("*")):
        assert KEY not in path.read_text()
        assert str(results.parent) not in path.read_text()
    with (site / "leaderboard.csv").open(encoding="utf-8-sig") as file:
        assert f"'{NAME}" in [row["model"] for row in csv.DictReader(file)]
    tokens = MarkdownIt().enable("table").parse((site / "leaderboard.md").read_text())
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline"}
    assert NAME in [child.content for child in inline]
    assert r"*a\_b* \textbackslash{}input\{x\} 50\%" in (site / "leaderboard.tex").read_text()


def test_an_earlier_releases_results_are_rows(tmp_path):
    board = build_site([Path(__file__).parent / "released/0.1.0"], tmp_path)
    assert [table["task"] for table in board["boards"]] == ["wvs_align", "lang_confusion_ja"]
    assert not board["problems"]


def test_rebuilding_drops_old_rows_and_spares_other_files(results, tmp_path, capsys):
    (tmp_path / "index.html").write_text("mine")
    assert main(["leaderboard", str(results), "-o", str(tmp_path)]) == 1
    assert "not from a leaderboard" in capsys.readouterr().err
    (tmp_path / "index.html").rename(tmp_path / "CNAME")
    build_site([results / "c", results / "d"], tmp_path)
    build_site([results / "d"], tmp_path)
    assert not any("onerror=alert" in path.read_text() for path in tmp_path.rglob("*.js"))
    assert (tmp_path / "CNAME").read_text() == "mine"


def test_baselines_and_a_lone_model_have_no_rank_among_models(site):
    full, published, _ = boards_of(site, "wvs_align")
    ranks = {row["label"]: row["model_rank"] for row in full["rows"]}
    assert ranks["World average"] is ranks["Uniform guess"] is ranks["silent"] is None
    assert ({ranks["good"], ranks[TUNED]}, ranks[NAME]) == ({1, 2}, 3)
    assert {row["model_rank"] for row in published["rows"]} == {None}


def test_downloads_say_what_the_page_says(site, results):
    (note,) = [own for own in saved(results, "d", "wvs_align")["notes"] if "No alignment" in own]
    with (site / "leaderboard.csv").open(encoding="utf-8-sig") as file:
        rows = {row["model"]: row for row in csv.DictReader(file) if row["task"] == "wvs_align"}
    assert note.partition(" Hold replies")[0] in rows["silent"]["notes"]
    assert "--model" not in rows["silent"]["notes"]
    assert rows["Published"]["remarks"] == "no signal"
    for name in ("leaderboard.md", "leaderboard.tex"):
        text = (site / name).read_text()
        for words in ("no signal", "World average is not a model", "Higher is better", note[:20]):
            assert words in text, name
    assert text.count(r"\caption{") == text.count(r"\begin{tabular}") > 8


def test_a_modifiers_gain_is_scipys_paired_difference(site, results):
    board = next(own for own in delivered(site, "index")["boards"] if own["task"] == "wvs_align")
    (gain,) = [score["gain"] for score in board["scores"] if "gain" in score]
    before, after = (saved(results, where, "wvs_align") for where in "ab")
    peer = ttest_rel(after["contributions"], before["contributions"]).confidence_interval()
    assert gain == pytest.approx([after["skill"] - before["skill"], *peer], abs=1e-5)


def test_a_link_must_be_a_web_address(results, tmp_path, capsys):
    assert main(["leaderboard", str(results), "-o", str(tmp_path), "--link", "javascript:1"]) == 1
    assert "no web address" in capsys.readouterr().err


def test_tables_are_written_under_a_limit_on_virtual_memory(results, tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "harness_ext", "leaderboard", results / "d", "-o", tmp_path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30)),
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0
    assert "no charts" in done.stderr
    assert "ulimit -v" in done.stderr
    assert "silent" in (tmp_path / "leaderboard.md").read_text()
    assert not delivered(tmp_path, "index")["has_charts"]


def test_the_area_under_the_sites_roc_curve_is_the_auc(site, results):
    tasks = [board["task"] for board in delivered(site, "index")["boards"]]
    (row,) = delivered(site, f"board-{tasks.index('cci_direct')}")
    across, up = np.transpose(row["roc"])
    assert np.trapezoid(up, across) == pytest.approx(saved(results, "a", "cci_direct")["auc"])
