"""The leaderboard's site in Chromium, as a reader uses it."""

import csv
import os
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import combinations
from threading import Thread
from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest
from axe_playwright_python.sync_playwright import Axe
from markdown_it import MarkdownIt
from playwright.sync_api import expect, sync_playwright
from support.leaderboard import MARKUP, NAME, TUNED, saved

from harness_ext.report import site as site_module
from harness_ext.report.pictures import NoPicture

PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True}
DRAWN = {
    **dict.fromkeys(["map", "alignment", "questions", "waves", "breakdown", "neurons"], "figure"),
    **dict.fromkeys(["language-and-quality", "modifiers", "sweeps", "separation"], "figure"),
    **dict.fromkeys(["overview", "ranking", "steering"], "table"),
    **dict.fromkeys(["benchmarks", "model", "items"], ".panel"),
}
expect.set_options(timeout=20_000)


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
    page, faults = browser.new_page(**PHONE), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on(
        "request", lambda request: request.url.startswith("http") and faults.append(request.url)
    )
    page.goto((site / "index.html").as_uri())
    yield settled(page)
    page.close()
    assert not faults


@pytest.fixture
def hosted(browser, site):
    """From a static host, whose answers a test can hold back or fail."""
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        yield settled(page)
        page.close()
        server.shutdown()


def settled(page):
    page.evaluate("new Promise(done => setTimeout(done))")  # Lets a change of address be noticed.
    page.wait_for_selector("main[aria-busy=false]")
    return page


def visit(page, view, **state):
    page.evaluate("hash => location.hash = hash", f"{view}?{urlencode(state)}")
    return settled(page)


def menu(page, title):
    return page.get_by_label(title, exact=True)


def choose(page, title, text):
    menu(page, title).select_option(label=text)
    return settled(page)


def save(page, kind, place=0):
    with page.expect_download() as download:
        page.get_by_role("button", name=f"Save {kind}").nth(place).click()
    return download.value


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_view_is_accessible_and_keeps_hostile_names_as_text(page, scheme):
    page.emulate_media(color_scheme=scheme)
    if scheme == "dark":
        page.set_viewport_size({"width": 1280, "height": 800})
    for view, drawn in DRAWN.items():
        visit(page, view, model=NAME)
        expect(page.locator(f"main {drawn}").first).to_be_visible()
        assert not page.locator("img, [role=alert]").count(), view
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), view
        # Rows repeat, and checking the colours of each takes most of the time.
        page.evaluate("document.querySelectorAll('tr:nth-child(n+8)').forEach(row => row.remove())")
        found = (
            Axe()
            .run(page, options={"preload": False, "resultTypes": ["violations"]})
            .response["violations"]
        )
        assert [(own["id"], own["nodes"][0]["html"]) for own in found] == [], view
    paper = {"light": "rgb(255, 255, 255)", "dark": "rgb(23, 28, 35)"}[scheme]
    expect(visit(page, "map").locator(".plot svg")).to_have_css("background-color", paper)


def test_the_overview_explains_itself_and_leads_to_a_failing_reply(page):
    expect(page.locator("h1")).to_have_text(MARKUP)
    for words in (f"Ours. {MARKUP}", "Whose values does a model reflect?", "is damaged"):
        expect(page.locator("main")).to_contain_text(words)
    assert not any(code in page.inner_text("main") for code in ("wvs_", "lang_", "nt_ratio"))
    page.get_by_role("heading", name="Language confusion", exact=True).get_by_role("link").click()
    page.get_by_role("link", name="Breakdown").click()
    settled(page).locator("tbody tr", has_text=NAME).locator("td a").nth(1).click()
    expect(menu(page, "Language").locator(":checked")).to_have_text("Japanese")
    expect(page.locator("article").first).to_contain_text("Wrong language")
    expect(page.locator("article > pre").first).to_have_text("This answer is written in English.")


def test_a_stale_link_offers_the_models_of_that_name(page):
    offered = visit(page, "model", model="good (#2)").locator("main li")
    expect(offered).to_have_text(["good", TUNED])


def test_rows_that_are_not_ranked_say_why(page):
    rows = visit(page, "ranking").locator("tbody tr")
    expect(rows.first).to_contain_text("–World average not a model")
    expect(rows.last).to_contain_text("silent not ranked: answered under 90%")
    page.locator(".peers").get_by_role("link", name="Prompt on record").click()
    expect(page.locator("main")).to_contain_text("only some of the items, so they are not ranked")
    visit(page, "map", model="silent")
    expect(page.locator("main")).to_contain_text("This model answered no question.")


@pytest.mark.parametrize(("task", "axis"), [("cci_generality", "CCI"), ("cci_direct", "Rating")])
def test_both_cci_raters(page, leaderboard_results, task, axis):
    captions = visit(page, "separation", table=task, model="good").locator("figcaption")
    expect(captions.first).to_contain_text(f"{axis} of specific and general")
    expect(captions.last).to_contain_text(f"AUC {saved(leaderboard_results, 'a', task)['auc']:.3f}")


def test_a_link_a_reload_and_back_show_the_same_view(page, leaderboard_results):
    choose(choose(visit(page, "questions"), "Model", "good"), "Country", "Andorra")
    page.get_by_role("link", name="Q1. ").click()
    question = saved(leaderboard_results, "a", "wvs_align")["questions"]["Q1"]
    expect(page.locator("pre")).to_have_text(question["reply"])
    assert question["reply"].endswith(MARKUP)
    expect(page.locator("figure")).to_contain_text("90%")  # 899 of 1,004.
    expect(page.locator("figure")).to_contain_text(f"{question['shares'][0]:.0%}")
    shown = page.inner_text("main")
    assert choose(page, "Model", NAME).inner_text("main") != shown
    expect(menu(page, "Country").locator(":checked")).to_have_text("Andorra")
    page.go_back()
    assert settled(page).inner_text("main") == shown
    page.reload()
    assert settled(page).inner_text("main") == shown
    visit(page, "questions", model="gone")
    expect(page.locator(".warning").first).to_contain_text("there is no “gone” here")


def test_a_countrys_questions_average_to_its_score(page, leaderboard_results):
    visit(page, "questions", model="good", country="Japan")
    with save(page, "CSV").path().open(encoding="utf-8-sig") as file:
        values = [float(row[1]) for row in list(csv.reader(file))[1:] if row[1]]
    japan = saved(leaderboard_results, "a", "wvs_align")["countries"]["JPN"]
    assert values == sorted(values)
    assert sum(values) / len(values) == pytest.approx(japan["alignment"], abs=1e-5)


def test_a_table_sorts_by_keyboard_and_is_saved_in_that_order(page):
    heading = visit(page, "ranking").get_by_role("button", name="Skill")
    heading.press("Enter")
    heading.press("Enter")
    page.reload()
    names = settled(page).locator("tbody th a")
    expect(names.first).to_have_text(NAME)
    with save(page, "CSV").path().open(encoding="utf-8-sig") as file:
        first = next(csv.DictReader(file))
    assert first["Model"] == f"'{NAME}"
    assert first["Table"].startswith("World values")
    assert "World average is not a model" in first["Notes"]
    tokens = MarkdownIt().enable("table").parse(save(page, "Markdown").path().read_text())
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert any(child.content.startswith(NAME) for child in inline)
    latex = save(page, "LaTeX").path().read_text()
    assert r"\caption{World values" in latex
    assert r"*a\_b* \textbackslash{}input\{x\} 50\%" in latex
    page.locator(".scroll").evaluate("own => own.scrollLeft = 9999")
    assert 0 <= names.first.bounding_box()["x"] < 100


def test_a_saved_figure_stands_alone(page):
    page.emulate_media(color_scheme="dark")
    files = [save(visit(page, "questions", model=m, question="Q1"), "SVG") for m in ("good", TUNED)]
    assert files[0].suggested_filename != files[1].suggested_filename
    picture = ElementTree.parse(files[1].path()).getroot()
    text = " ".join(picture.itertext())
    for words in ("Q1. In your own life", TUNED, "World values", "The model's estimate", MARKUP):
        assert words in text
    assert picture[0].get("fill") == "#ffffff"
    assert save(page, "PNG").path().read_bytes().startswith(b"\x89PNG")


def test_marks_are_read_by_touch_and_keyboard_and_only_on_their_own_chart(
    page, leaderboard_results
):
    readout = visit(page, "map", model="good").locator(".readout")
    page.locator(".plot [aria-label*='Country: Brazil']").tap()
    brazil = saved(leaderboard_results, "a", "wvs_align")["countries"]["BRA"]["alignment"]
    expect(readout).to_contain_text(f"Country: BrazilAlignment: {brazil:.3f}")
    page.locator(".pointable").press("ArrowRight")
    expect(readout).to_contain_text("95% interval")
    expect(readout).not_to_contain_text("Brazil")
    choose(page, "Model", TUNED)
    expect(readout).to_have_text("")


def test_models_share_the_maps_scale_and_over_alignment_breaks_at_zero(page, leaderboard_results):
    legends = {
        tuple(visit(page, "map", model=model).locator(".role-legend text").all_text_contents())
        for model in ("good", TUNED)
    }
    assert len(legends) == 1
    marks = visit(page, "map", model="good", figure="over_alignment").locator(".role-mark > *")
    found = marks.evaluate_all(
        "all => all.map(mark => mark.__data__).filter(own => own.tooltip)"
        ".map(own => [own.datum.value, own.fill.match(/\\d+/g).map(Number)])"
    )
    assert len(found) > 60
    assert all((value > 0) == (blue > red) for value, (red, _, blue) in found)


@pytest.mark.parametrize("view", ["alignment", "sweeps", "language-and-quality"])
def test_labels_do_not_overprint(page, view):
    boxes = (
        visit(page, view, model="good")
        .locator(".mark-text.role-mark text:not([opacity='0'])")
        .evaluate_all("all => all.map(text => text.getBoundingClientRect().toJSON())")
    )
    assert len(boxes) > 1
    for a, b in combinations(boxes, 2):
        wide = min(a["right"], b["right"]) - max(a["left"], b["left"])
        assert min(wide, min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])) < 4


def test_on_a_slow_network_no_reply_stands_under_another_name(hosted):
    page, held = visit(hosted, "items", model="good"), []
    reply = page.locator("article > pre").first.inner_text()
    page.route("**/cases-*", lambda route: held.append(route))
    with page.expect_request("**/cases-*"):
        menu(page, "Model").select_option(label=NAME)
    expect(page.get_by_role("status")).to_have_text("Loading…")
    assert reply not in page.inner_text("main")
    shown, address = choose(page, "Model", "good").inner_text("main"), page.url
    with page.expect_event("requestfinished"):
        held[0].continue_()
    page.wait_for_function("[...delivered.keys()].filter(name => /^cases/.test(name)).length > 1")
    assert (settled(page).inner_text("main"), page.url) == (shown, address)


@pytest.mark.parametrize("name", ["index", "table-*", "world", "vega"])
def test_a_failed_request_is_tried_again_without_a_reload(hosted, name):
    hosted.route(f"**/{name}.js?*", lambda route: route.abort(), times=1)
    hosted.goto(f"{hosted.url.partition('#')[0]}index.html#map")
    expect(hosted.get_by_role("alert")).to_contain_text("did not load")
    hosted.get_by_role("button", name="Try again").click()
    expect(hosted.locator(".plot svg")).to_be_visible()


def test_a_site_without_charts_has_its_tables(page, leaderboard_results, tmp_path, monkeypatch):
    def fail():
        raise NoPicture("It was stopped.")

    monkeypatch.setattr(site_module, "chart_library", fail)
    site_module.build_site([leaderboard_results / "a"], tmp_path)
    page.goto(f"{(tmp_path / 'index.html').as_uri()}#map")
    expect(page.locator("main")).to_contain_text("built without charts")
    expect(page.locator("table")).to_contain_text("Japan")


def test_a_steering_score_leads_to_the_replies_of_its_method(page):
    visit(page, "steering", country="Chile").locator("tbody td a").nth(3).click()
    expect(page.locator("article .label").first).to_have_text("Language: Chile")
