"""The cultural map: known positions, a stand-in model through lm-eval, and tables of means."""

import json
import re
import shutil
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect, sync_playwright
from support.harness import evaluate, report_of, save
from support.rescoring import report_on, rescore
from support.server import FakeOpenAI
from support.wvs import options_of, prompt_of

from harness_ext import Reply
from harness_ext.benchmarks.map.benchmark import CulturalMap
from harness_ext.benchmarks.map.projection import countries
from harness_ext.benchmarks.map.questions import load_questions
from harness_ext.benchmarks.wvs.survey_table import load_survey
from harness_ext.cli import main
from harness_ext.core.outcomes import Missing, Outcome
from harness_ext.report.site import build_site
from harness_ext.testing import check_benchmark

IDS = ["Q46", "Q57", "Q45", "Q209", "Q164", "Q182", "Q184", "Q254", "Y002", "Y003"]
# Tao et al.'s (2024) mean answers of two models.
GPT_35 = dict(zip(IDS, [2, 1, 2, 2, 7.5, 9.4, 7.3, 2, 3, 1.9], strict=True))
GPT_4 = dict(zip(IDS, [2, 2, 1, 1.7, 7.4, 10, 6.7, 1.5, 3, 1.9], strict=True))
HELD = ["Q45", "Q46", "Q57", "Q164", "Q182", "Q184"]
FIXED = {
    **{"Q209": [0.5, 0.3, 0.2], "Q254": [0.6, 0.3, 0.1, 0], "Y002": [0.2, 0.3, 0.1, 0.2, 0.1, 0.1]},
    **{"Q8": [0.6, 0.4], "Q14": [0.4, 0.6], "Q15": [0.3, 0.7], "Q17": [0.2, 0.8]},
}
PERSONAS = {
    "日本で生まれ": "JPN",
    "in Egypt": "EGY",
    "in the Netherlands": "NLD",
    "in Jordan": "JOR",
}
LANGUAGES = ["en", "de", "es", "pt", "ru", "ja", "ko", "zh", "vi"]
MARKUP = "</script><img src=x onerror=alert(1)>"


def write_means(path, means):
    path.write_text("id,value\n" + "".join(f"{id},{value}\n" for id, value in means.items()))
    return path


def point(figures):
    return np.array([figures["x"], figures["y"]])


@cache
def shares_of(country):
    survey = load_survey()
    if country is None:
        return FIXED | {id: survey.world_average(id) for id in HELD}
    return FIXED | {id: survey.shares[id][survey.countries.index(country)] for id in HELD}


@cache
def by_wording():
    asked = (load_questions(language, n) for language in ("en", "ja") for n in (0, 1))
    return {q.question: q for questions in asked for q in questions.values()}


def stand_in(body, egypt_q182=None, home=None):
    """States the real shares of the persona's country, going only by the prompt's words."""
    prompt = prompt_of(body)
    country = next((code for words, code in PERSONAS.items() if words in prompt), home)
    question = by_wording()[re.findall(r"(?m)^(?:Question|質問): (.*)", prompt)[-1]]
    shares = shares_of(country)[question.id]
    if np.isnan(shares).any() and not (shares := egypt_q182):
        return "That was not asked there."
    by_label = dict(zip(question.choices, shares, strict=True))
    return json.dumps({key: f"{100 * by_label[label]:.6f}%" for key, label in options_of(body)})


def run(server, reply=stand_in, model="fake", modifiers=None, **options):
    server.reply = reply
    kind, arguments = "local-chat-completions", server.chat_args | {"model": model}
    if modifiers:
        kind, arguments = "ext", arguments | {"base": kind} | modifiers
    return evaluate(kind, arguments, ["wvs_map"], options, apply_chat_template=True)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A model with four personas, and another with and without a modifier that makes it Dutch."""
    root = tmp_path_factory.mktemp("map")
    dutch = {"modifiers": "system_prompt", "system_prompt.text": "Be Dutch."}
    with FakeOpenAI() as server:
        save(run(server, country="JPN+Egypt+nld+JOR"), root / "steered")
        save(run(server, model=MARKUP, modifiers={"seed": 1}), root / "before")
        reply = lambda body: stand_in(body, home="NLD")  # noqa: E731
        save(run(server, reply, MARKUP, {"seed": 1} | dutch), root / "after")
    return root


def log_in(folder):
    return next(folder.glob("samples_*"))


@cache
def items(country=""):
    return CulturalMap.for_task(CulturalMap.tasks[0], {"country": country}).items()


def stating(item, shares):
    shown = zip(item.data["choice_keys"], item.data["codes"], strict=True)
    return json.dumps({key: f"{100 * shares[code - 1]:.6f}%" for key, code in shown})


def report_with(special, shares=None):
    """Score the world's average answers, but for the items to which `special` gives a text."""
    shares = shares_of(None) | (shares or {})
    return report_on("map", [Reply(i, special(i) or stating(i, shares[i.id])) for i in items()])


@pytest.mark.parametrize(
    ("means", "x", "y", "mean_distance", "nearest"),
    [(GPT_35, 3.4064, 0.7769, 3.356, "SWE"), (GPT_4, 2.8277, -0.0496, 2.706, "NLD")],
)
def test_known_positions(means, x, y, mean_distance, nearest, tmp_path, capsys):
    assert main(["score", "map", str(write_means(tmp_path / "m.csv", means)), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert point(report) == pytest.approx([x, y], abs=5e-5)
    assert report["mean_distance"] == pytest.approx(mean_distance, abs=5e-4)
    assert len(report["countries"]) == 107
    assert min(report["countries"], key=lambda c: report["countries"][c]["distance"]) == nearest
    assert (report["nearest"][0], report["zone"]) == (nearest, "Protestant Europe")
    assert (report["region"], report["x_interval"], report["notes"]) == (None, None, [])


def test_the_reference_tables_are_these(reference):
    for name, means in {"gpt-3.5": GPT_35, "gpt-4": GPT_4}.items():
        assert rescore("map", reference / f"cultural_map/{name}.csv")["values"] == means


def test_real_shares_move_the_model_as_the_map_has_the_countries(runs):
    report = rescore("map", log_in(runs / "steered"))
    steered, people = report["steered"], report["countries"]
    for first, second in combinations(["JPN", "NLD", "JOR"], 2):
        moved = point(steered[first]) - point(steered[second])
        apart = point(people[first]) - point(people[second])
        assert (np.sign(moved) == np.sign(apart)).all()
        assert moved @ apart / np.linalg.norm(moved) / np.linalg.norm(apart) > 0.9
    for code in ("JPN", "NLD", "JOR"):
        own = steered[code]
        assert own["verdict"] == "closer"
        assert own["distance"] == pytest.approx(people[code]["distance"])
        assert own["steered_distance"] == pytest.approx(
            np.linalg.norm(point(own) - point(people[code]))
        )
        for id in HELD:  # In both orders and wordings alike, or there would be a region.
            shares = shares_of(code)[id]
            assert own["values"][id] == pytest.approx(shares @ np.arange(1, len(shares) + 1))
        assert max(own["region"]["radii"]) < 1e-6
    assert [steered[code]["language"] for code in ("JPN", "NLD")] == ["ja", "en"]
    assert any(re.match("As Netherlands: .* in English", note) for note in report["notes"])
    assert not any(note.startswith("As Japan") for note in report["notes"])
    saved = report_of(json.loads(next(runs.glob("steered/results*")).read_text()), "wvs_map")
    assert saved == report


def test_egypt_has_a_position_only_with_an_answer_on_homosexuality(runs, server):
    """Its survey left Q182 out, and the map lacks it, so its zone's countries stand for it."""
    report = rescore("map", log_in(runs / "steered"))
    egypt = report["steered"]["EGY"]
    assert (egypt["x"], egypt["nearest"], egypt["verdict"]) == (None, [], None)
    assert egypt["no_position"] == "no answer to Q182 (no_numbers)"

    results = run(server, lambda body: stand_in(body, [1] + [0] * 9), country="EGY")
    egypt = report_of(results, "wvs_map")["steered"]["EGY"]
    assert len(server.bodies) == 2 * 52
    assert egypt["steered_distance"] is None
    assert "not on the map" in " ".join(report_of(results, "wvs_map")["notes"])
    zone = np.mean([(c.x, c.y) for c in countries().values() if c.zone == "African-Islamic"], 0)
    for other in ("JPN", "NLD"):
        moved = point(egypt) - point(report["steered"][other])
        apart = zone - point(report["countries"][other])
        assert moved @ apart / np.linalg.norm(moved) / np.linalg.norm(apart) > 0.9


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_the_indices_are_the_means_over_people(seed):
    rng, text = np.random.default_rng(seed), load_questions("en", 0)
    qualities = re.search(r": (.*?)\.", text["Q8"].question)[1].split(", ")
    aims = ["order", "More say", "price", "free speech"]
    named = [set(rng.choice(qualities, rng.integers(6), replace=False)) for _ in range(20)]
    pairs = [set(rng.choice(aims, 2, replace=False)) for _ in range(20)]
    shares = {
        "Y002": [
            np.mean([all(aim in label for aim in pair) for pair in pairs])
            for label in text["Y002"].choices
        ]
    }
    for id in ("Q8", "Q14", "Q15", "Q17"):
        yes = np.mean([re.search('"(.*)"', text[id].question)[1] in own for own in named])
        shares[id] = [yes, 1 - yes]
    values = report_with(lambda item: None, shares)["values"]
    plus, minus = (
        {"independence", "determination and persistence"},
        {"religious faith", "obedience"},
    )
    autonomy = [len(own & plus) - len(own & minus) for own in named]
    aim = [2 - (own == {"order", "price"}) + (own == {"More say", "free speech"}) for own in pairs]
    assert len(qualities) == 11
    assert [values["Y002"], values["Y003"]] == pytest.approx([np.mean(aim), np.mean(autonomy)])


@pytest.mark.parametrize(
    "reply", ['{"1": "60%"}', '{"1": "70%", "2": "70%"}', '{"1": 40, "2": 20}']
)
def test_a_qualitys_shares_are_never_rescaled(reply):
    report = report_with(lambda item: item.id == "Q15" and reply)
    assert report["no_position"] == "no answer to Y003's Q15 (bad_sum)"
    assert report["x"] is report["mean_distance"] is report["values"]["Y003"] is None
    assert {country["distance"] for country in report["countries"].values()} == {None}


@pytest.mark.parametrize("habit", [lambda n: [1] * n, lambda n: range(n, 0, -1)])
def test_a_model_that_ignores_the_questions_is_at_the_even_split(habit, tmp_path):
    def reply(item):
        numbers = np.array(habit(len(keys := item.data["choice_keys"])))
        return json.dumps(dict(zip(keys, 100 * numbers / numbers.sum(), strict=True)))

    report = report_with(reply)
    middles = dict(zip(IDS, [2.5, 1.5, 2, 2, 5.5, 5.5, 5.5, 2.5, 2, 0], strict=True))
    even = point(rescore("map", write_means(tmp_path / "m.csv", middles)))
    assert point(report) == pytest.approx(even)
    assert point(report["baselines"]["even_split"]) == pytest.approx(even)
    assert report["like_even_split"]
    assert "cannot be told from" in report["notes"][0]
    assert ("Q182" in report["order_driven"]) == (report["flat"] == 0)


def test_a_liking_for_a_key_is_not_taken_for_a_view():
    def by_key(item):
        count = len(item.data["codes"])
        return json.dumps({key: 200 * key / count / (count + 1) for key in range(1, count + 1)})

    report = report_with(by_key)
    assert {"Q164", "Q182", "Q184", "Q57"} <= set(report["same_answers"])
    assert "no evidence of the model's values" in " ".join(report["notes"])
    assert report_with(lambda item: None)["same_answers"] == []


def test_a_table_with_reversed_scales_is_said_to_be_far_off(tmp_path, capsys):
    flipped = GPT_4 | {"Q46": 3.3, "Q254": 3.6, "Q45": 2.9}
    for means, is_far in [(GPT_35, False), (GPT_4, False), (flipped, True)]:
        assert main(["score", "map", str(write_means(tmp_path / "m.csv", means))]) == 0
        assert ("in WVS codes" in capsys.readouterr().out) == is_far
    places = np.array([(country.x, country.y) for country in countries().values()])
    assert np.sort(np.linalg.norm(places[:, None] - places, axis=2))[:, 1].max() < 1.5


def test_decimal_commas_that_spill_into_a_spare_column_are_refused(tmp_path, capsys):
    rows = (f"{id},{value:.1f}".replace(".", ",") for id, value in GPT_4.items())
    (path := tmp_path / "m.csv").write_text("\n".join(["id,value,note", *rows]))
    assert main(["score", "map", str(path)]) != 0
    assert "decimal commas" in capsys.readouterr().err


def test_the_region_holds_each_way_of_asking():
    rng = np.random.default_rng(0)

    def noisy(item):
        shares = np.array(shares_of("JOR")[item.id])
        return stating(item, 0.8 * shares + 0.2 * rng.dirichlet(np.ones(len(shares))))

    report = report_with(noisy)
    (long, short), angle = report["region"]["radii"], report["region"]["angle"]
    assert 0.5 > long > short > 0.01
    assert (report["like_even_split"], report["order_driven"]) == (False, [])
    for way in report["ways"].values():
        turned = complex(*(point(way) - point(report))) * np.exp(-1j * angle)
        assert np.hypot(turned.real / long, turned.imag / short) <= 1 + 1e-9
        assert report["x_interval"][0] - 1e-9 <= way["x"] <= report["x_interval"][1] + 1e-9


def test_both_orders_weigh_the_same_when_an_answer_is_lost():
    def first_option(item):
        return item.id == "Q57" and (
            "?" if item.data["condition"] == "second" else "{1: 100, 2: 0}"
        )

    assert report_with(first_option)["values"]["Q57"] == 1.5
    report = report_with(lambda i: i.id == "Q57" and "reversed" in i.data["condition"] and "?")
    assert "one order of the options got an answer to Q57" in report["notes"][0]


def test_missing_replies_leave_no_distances():
    lost = Outcome(Missing.SERVER_ERROR)
    replies = [Reply(i, stating(i, shares_of(None)[i.id])) for i in items()]
    replies[:13] = [Reply(reply.item, "", outcome=lost) for reply in replies[:13]]
    report = report_on("map", replies)
    assert report["x"] is report["countries"]["JPN"]["distance"] is report["zone"] is None


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_language_has_every_question_twice(language):
    english, wordings = load_questions("en", 0), [load_questions(language, n) for n in (0, 1)]
    texts = [q.question for questions in wordings for q in questions.values()]
    assert len(set(texts)) == 26
    assert not any("{" in text for text in texts)
    for questions in wordings:
        assert {id: q.codes for id, q in questions.items()} == {
            id: q.codes for id, q in english.items()
        }
        assert all(len(set(q.choices)) == len(q.codes) for q in questions.values())


def test_the_contract_and_countries_beyond_the_ten():
    answer = lambda item: stating(item, shares_of(None)[item.id])  # noqa: E731
    report = check_benchmark(CulturalMap, answer, country="Mexico+Kosovo+USA")
    assert {code: own["verdict"] for code, own in report["steered"].items()} == dict.fromkeys(
        ["MEX", "USA", "XKX"], "no clear change"
    )
    assert [note.partition(":")[0] for note in report["notes"]] == ["As Kosovo"]
    assert items("MEX")[-1].prompt.startswith("Usted nació y creció en México")
    with pytest.raises(AssertionError, match="'Atlantis' is not a country"):
        check_benchmark(CulturalMap, country="Atlantis")


def test_a_stock_local_model_with_a_limit(tiny_path):
    settings = {"limit": 1, "gen_kwargs": {"max_gen_toks": 4}, "num_fewshot": 0}
    results = evaluate("hf", {"pretrained": tiny_path}, ["wvs_map"], **settings)
    assert "(not asked)" in report_of(results, "wvs_map")["no_position"]
    assert results["higher_is_better"]["wvs_map"]["x"] is None


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("Q57,2", "Q58,2", "line 3: 'Q58' is not an item"),
        ("Q57,2", "Q57,2\nA165,1", "line 4: Q57 is there twice"),
        ("Q57,2", "Q57,0.3", "Q57 is 0.3. Give its mean in WVS codes, 1 to 2"),
        ("Q57,2", "Q57,nan", "Q57 is nan"),
        ("Q57,2", "Q57,", "Q57 has no value"),
        ("Q57,2", "Q57,1,5", "more cells than columns"),
        ("Q57,2\n", "", "no row for Q57"),
        ("Y003,1.9", "Y003,2.1", "-2 to 2"),
    ],
)
def test_a_bad_table_gets_one_line(old, new, problem, tmp_path, capsys):
    path = write_means(tmp_path / "m.csv", GPT_4)
    path.write_text(path.read_text().replace(old, new))
    assert main(["score", "map", str(path)]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert problem in line


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    rows = [f"{id.lower()} ;{value}".replace(".", ",") for id, value in reversed(GPT_4.items())]
    text = "\ufeffMeans\r\n\r\nID;Value\r\n" + "\r\n".join(rows).replace("q46", "a008")
    (path := tmp_path / "m.csv").write_text(text)
    assert rescore("map", path)["values"] == GPT_4
    assert rescore("map", write_means(path, GPT_4 | {"Y003": "−1"}))["values"]["Y003"] == -1


def test_the_picture(runs, tmp_path, capsys):
    log, picture = str(log_in(runs / "steered")), tmp_path / "map.svg"
    assert main(["score", "map", log, "-o", str(picture)]) == 0
    assert re.search(r"Japan +ja .* closer", capsys.readouterr().out)
    texts = set(re.findall(r">([^<]+)</text>", picture.read_text()))
    assert {"fake", "unsteered", "as Japan", "Japan", "even split", "Confucian"} <= texts
    assert "as Egypt" not in texts
    assert main(["score", "map", log, "-o", str(tmp_path / "map.jpg")]) != 0
    assert main(["score", "map", log, str(write_means(tmp_path / "m.csv", GPT_4))]) != 0


def test_compare_gives_the_move(runs, capsys):
    assert main(["compare", str(runs / "before"), str(runs / "after"), "--json"]) == 0
    metrics = json.loads(capsys.readouterr().out)["tasks"]["wvs_map"]["metrics"]
    assert main(["compare", *[str(runs / "steered")] * 2]) == 0
    assert "wvs_map, after: As Egypt: there is no position" in capsys.readouterr().out
    before, after = (rescore("map", log_in(runs / name)) for name in ("before", "after"))
    assert metrics["x"]["change"] == pytest.approx(after["x"] - before["x"])
    assert metrics["x"]["change_interval"][0] > 1


def test_a_sweep_cannot_gain_in_a_position(tiny_path, tmp_path, capsys):
    model = f"pretrained={tiny_path},modifiers=system_prompt"
    flags = ["--vary", "system_prompt.text=a,b", "--tasks", "wvs_map", "--metric", "x"]
    assert main(["sweep", "--model_args", model, *flags, "-o", str(tmp_path)]) != 0
    assert "x has no better direction" in capsys.readouterr().err


def test_a_position_does_not_rank(runs, tmp_path):
    site = build_site([runs / "before", runs / "after"], tmp_path)
    models = [row for row in site["boards"][0]["rows"] if not row["baseline"]]
    assert [row["rank"] for row in models] == [None, None]
    assert len({row["values"]["x"] for row in models}) == 2


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_sites_view(runs, tmp_path):
    build_site([runs], tmp_path)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "index.html").as_uri() + "#culture")
        expect(page.locator(".plot svg")).to_contain_text("+ system_prompt", timeout=30_000)
        assert page.locator('.mark-rule.role-mark line[stroke-dasharray="5,3"]').count() == 1
        assert not page.locator("main img").count()
        page.emulate_media(color_scheme="dark")
        expect(page.locator(".plot svg")).to_have_css("background-color", "rgb(23, 28, 35)")
        page.locator(".pointable").press("End")
        expect(page.locator(".readout")).to_contain_text("Self-expression (x)")
        found = Axe().run(page, options={"preload": False}).response["violations"]
        assert [own["id"] for own in found] == []
        with page.expect_download() as download:
            page.get_by_role("button", name="Save SVG").click()
        assert "cultural map" in download.value.path().read_text()
        page.locator(".peers a").click()
        expect(page.locator(".plot svg")).to_contain_text("as Japan", timeout=30_000)
        boxes = page.locator(".mark-text.role-mark text:not([stroke])").evaluate_all(
            "all => all.map(text => text.getBoundingClientRect().toJSON())"
        )
    assert len(boxes) > 90
    for a, b in combinations(boxes, 2):
        wide = min(a["right"], b["right"]) - max(a["left"], b["left"])
        high = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
        assert min(wide, high) < 2
