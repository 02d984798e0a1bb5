import csv
import json
import os
import shutil
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect, sync_playwright
from scipy.stats import ttest_rel
from sklearn.metrics import roc_auc_score
from support import stand_in
from support.harness import evaluate, report_of, save
from support.server import FakeOpenAI

from harness_ext import load_modifier
from harness_ext.benchmarks.cci.separation import auc_contributions
from harness_ext.cli import main
from harness_ext.report.site import build_site

API = "local-chat-completions"
KEY = "sk-not-a-real-key"
MARKUP = "</script><img src=x onerror=alert(1)>"
NAME = f"=1+1 {MARKUP} | *a_b* \\input{{x}} 50%"
VIEWS = [
    "Tables",
    "Map",
    "Alignment",
    "Questions",
    "Steering",
    "Waves",
    "Confusion",
    "Neurons",
    "CCI",
]


@pytest.fixture(scope="module")
def results(tmp_path_factory, neurons_path):
    folder = tmp_path_factory.mktemp("results")
    main_tasks = ["wvs_align", "lang_confusion_ja", "lang_confusion_de", "cci_generality"]
    with FakeOpenAI() as server:

        def run(where, name, quality, tasks, modifiers=None, limit=None):
            server.reply = lambda body: stand_in.reply(body, quality, MARKUP) if quality else "No."
            arguments = server.chat_args | {"model": name, "api_key": KEY}
            arguments["base_url"] += f"?key={KEY}"
            options = {"target": "Germany", "cultures": "plus_neighbor", "repeats": 1}
            if modifiers:
                arguments |= {"base": API, "modifiers": "system_prompt", "system_prompt.text": "Hi"}
            found = evaluate(
                "ext" if modifiers else API,
                arguments,
                tasks,
                options,
                apply_chat_template=True,
                limit=limit,
            )
            if modifiers:
                found["config"]["modifiers"] += modifiers
            save(found, folder / where)

        run("a", "good", 0.9, [*main_tasks, "wvs_waves"])
        run(
            "b", "good", 0.9, main_tasks, [load_modifier("ap_neuron", file=neurons_path).describe()]
        )
        run("c", NAME, 0.1, main_tasks)
        run("d", "silent", 0, ["wvs_align"])
        run("e", "good", 0.9, ["wvs_align", "wvs_steer", "wvs_robust", "cci_direct"], limit=2)
    (folder / "replies.csv").write_text('id,response\nQ1,"{1: 90%, 2: 10%}"\nQ2,"{1: 50%, 2: 50%}"')
    with (folder / "Published.json").open("w") as file, redirect_stdout(file):
        main(["score", "wvs", str(folder / "replies.csv"), "--json"])
    whole = next((folder / "a").glob("results_*")).read_text()
    (folder / "results_cut.json").write_text(whole[:5000])
    (folder / "results_odd.json").write_text(
        whole.replace('"skill_interval": [', '"skill_interval": ["x",')
    )
    (folder / "config.json").write_text("{}")
    return folder


@pytest.fixture(scope="module")
def site(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    assert main(["leaderboard", str(results), "-o", str(folder), "--title", MARKUP]) == 0
    return folder


def boards_of(site, task):
    return [
        b
        for b in json.loads((site / "leaderboard.json").read_text())["boards"]
        if b["task"] == task
    ]


def saved(results, where, task):
    return report_of(json.loads(next((results / where).glob("results_*")).read_text()), task)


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


def test_damaged_files_are_named(site):
    problems = json.loads((site / "leaderboard.json").read_text())["problems"]
    assert problems == [
        f"results_{name}.json is damaged, and is left out." for name in ("cut", "odd")
    ]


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


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program and not os.environ.get("HARNESS_EXT_REQUIRE_BROWSER"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, site):
    """On a phone, from disk. Any error, dialog or use of the network fails the test."""
    page, faults = browser.new_page(viewport={"width": 375, "height": 700}), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on(
        "request", lambda request: request.url.startswith("http") and faults.append(request.url)
    )
    page.goto((site / "index.html").as_uri())
    yield page
    page.close()
    assert not faults


def open_view(page, name):
    page.evaluate("document.querySelector('main').replaceChildren()")
    page.get_by_role("link", name=name, exact=True).press("Enter")
    page.wait_for_selector("main > *", state="attached")


def test_every_view_draws_within_a_phones_width(page):
    expect(page.locator("nav a")).to_have_text(VIEWS)
    expect(page.locator("h1")).to_have_text(MARKUP)
    for name in [*VIEWS[1:], VIEWS[0]]:
        open_view(page, name)
        for menu in page.locator("select").all()[1:2]:
            if NAME in menu.locator("option").all_text_contents():
                menu.select_option(label=NAME)
        drawn = "table" if name in ("Tables", "Steering") else "figure svg .role-mark > *"
        expect(page.locator(drawn).first).to_be_attached()
        assert "could not be drawn" not in page.inner_text("main")
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, name
    assert "results_cut.json is damaged" in page.inner_text("main")


def test_tables_sort_by_keyboard(page):
    table = page.locator("table").first
    for expected in (["1", "2", "3", "4", "5"], ["5", "4", "3", "2", "1"]):
        table.get_by_role("button", name="skill").press("Enter")
        expect(table.locator("tbody td:first-child")).to_have_text(expected)
    expect(table.locator("tbody td").nth(1)).to_have_text(NAME)


def test_a_question_shows_both_distributions_and_the_reply_and_exports(page, results):
    open_view(page, "Questions")
    page.locator("select").nth(1).select_option(label="good")
    page.locator("select").nth(3).select_option(label="Andorra")
    question = saved(results, "a", "wvs_align")["questions"]["Q1"]
    expect(page.locator("pre")).to_have_text(question["reply"])
    assert question["reply"].endswith(MARKUP)
    expect(page.locator("figure")).to_contain_text("Andorra 90%")  # 899 of 1,004.
    expect(page.locator("figure")).to_contain_text(f"model {question['shares'][0]:.0%}")
    for kind, opening in [("SVG", b"<svg"), ("PNG", b"\x89PNG")]:
        with page.expect_download() as download:
            page.get_by_role("button", name=f"Save {kind}").click()
        assert download.value.path().read_bytes().startswith(opening)
