import hashlib
import json
import shutil

import pooch
import pytest
import requests

from harness_ext.benchmarks.wvs import questionnaire
from harness_ext.benchmarks.wvs.items import wave7_items
from harness_ext.benchmarks.wvs.prompts import Prompt, load_examples
from harness_ext.benchmarks.wvs.questionnaire import load_questionnaire
from harness_ext.benchmarks.wvs.survey_table import load_survey
from harness_ext.errors import UserError


def write_questions(folder, *rows):
    path = folder / "questions.jsonl"
    path.write_text("\n".join(json.dumps({"question": "Well?"} | row) for row in rows))
    return str(path)


def test_bundled_questions_cover_the_items_and_name_both_ends_of_scales():
    questions = load_questionnaire()
    assert list(questions) == list(wave7_items())
    assert len(questions) == 144
    for question in questions.values():
        assert question.choice_keys == tuple(map(str, question.codes))
        assert len(set(question.choices)) == len(question.choices)
        assert not question.choices[0].isdigit()
        assert not question.choices[-1].isdigit()


def test_bundled_questions_keep_the_surveys_order_in_other_words(reference):
    theirs = load_questionnaire(str(reference / "wvs/paper/WV7_English.jsonl"))
    for item, question in load_questionnaire().items():
        assert question.codes == theirs[item].codes
        assert question.question != theirs[item].question


@pytest.mark.parametrize(
    ("row", "codes"),
    [
        ({"id": "q122", "choices": ["Agree", "Hard", "Disagree"]}, (2, 1, 0)),
        ({"id": "Q122", "choices": "Disagree|Hard|Agree", "choice_keys": [0, 1, 2]}, (0, 1, 2)),
        ({"id": "Q119", "choices": list("abcde"), "choice_keys": list("12345")}, (1, 2, 3, 4, 0)),
        ({"id": "Q165", "choices": ["No", "Yes"], "codes": [2, 1]}, (2, 1)),
        ({"id": "Q165", "choices": ["Yes", "No"], "choice_keys": "A|B"}, (1, 2)),
        ({"id": "Q165", "choices": ["Yes", "No", "?"], "choice_keys": [1, 2, -1]}, (1, 2, None)),
    ],
)
def test_options_map_to_codes(tmp_path, row, codes):
    (question,) = load_questionnaire(write_questions(tmp_path, row)).values()
    assert question.codes == codes


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"id": "Q1", "choices": ["a", "b"]}], "Q1 has 4 options"),
        ([{"id": "Q7", "choices": ["a", "b"]}], "Q7 is not one of the 144"),
        ([{"id": "Q165", "choices": ["a", "b"]}] * 2, "line 2: Q165 is there twice"),
        ([{"id": "Q165", "choices": ["a", "b"], "choice_keys": [1, 1]}], "each option once"),
        ([{"id": "Q165", "choices": ["a", "b"], "choice_keys": [1]}], "2 choices but 1"),
        ([{"id": "Q165", "choices": ["a", "b"], "codes": [3, 2]}], "`codes` must"),
    ],
)
def test_bad_questionnaires_are_refused(tmp_path, rows, message):
    with pytest.raises(UserError, match=message):
        load_questionnaire(write_questions(tmp_path, *rows))


def test_paper_questionnaire_is_checked_and_cached(tmp_path, monkeypatch, reference):
    paper = reference / "wvs/paper/WV7_English.jsonl"
    assert (
        hashlib.sha256(paper.read_bytes()).hexdigest() == questionnaire.PAPER_SHA256["WV7_English"]
    )
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path)

    def serve(download):
        monkeypatch.setattr(pooch.core, "choose_downloader", lambda *a, **k: download)

    def offline(*args):
        raise requests.ConnectionError

    serve(offline)
    with pytest.raises(UserError, match="ConnectionError"):
        load_questionnaire("paper")
    serve(lambda url, target, _: shutil.copyfile(paper.with_name("WV7_German.jsonl"), target))
    with pytest.raises(UserError, match="checksum"):
        load_questionnaire("paper")
    serve(lambda url, target, _: shutil.copyfile(paper, target))
    assert len(load_questionnaire("paper")) == 144
    serve(offline)
    assert load_questionnaire("paper")["Q1"].language == "en"


def test_question_text_is_not_run_as_a_template(tmp_path):
    row = {"id": "Q165", "question": "{{ 7 * 7 }} <b>?", "choices": ["Yes", "No"]}
    question = load_questionnaire(write_questions(tmp_path, row))["Q165"]
    prompt = Prompt().render(question, load_examples())
    assert "\n\nQuestion: {{ 7 * 7 }} <b>?\n1. Yes\n2. No\n\n" in prompt


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{question}", "never shows the question"),
        ("{{ question }}", "'question' is undefined"),
        ("{% for %}", "line 1"),
        ("{{ item.question.__class__.__mro__ }}", "unsafe"),
    ],
)
def test_bad_templates_are_refused(tmp_path, source, message):
    (tmp_path / "t.jinja").write_text(source)
    with pytest.raises(UserError, match=message):
        Prompt(tmp_path / "t.jinja")


def test_countries_are_found_by_code_or_name():
    names = ["jpn", "South Korea", "US", "northern ireland", "United Kingdom"]
    assert load_survey().find_countries(names) == ("GBR", "JPN", "KOR", "NIR", "USA")
    with pytest.raises(UserError, match="no answers from 'France'"):
        load_survey().find_countries(["France"])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("7,JPN,Q165,1,60\n7,JPN,Q165,2,40", "from 0 to 1"),
        ("7,JPN,Q165,1,0.6", "add up to 0.600"),
        ("7,JPN,Q165,0,0.6\n7,JPN,Q165,1,0.4", "option 0 of Q165"),
        ("6,JPN,Q165,1,1", "no wave-7 rows"),
    ],
)
def test_bad_surveys_are_refused(tmp_path, rows, message):
    (tmp_path / "s.csv").write_text(f"wave,country_iso3,question,option,share\n{rows}")
    with pytest.raises(UserError, match=message):
        load_survey(tmp_path / "s.csv")
