"""`signal`, sums that are no answer, the two halves, and the published figures."""

import json
from pathlib import Path

import numpy as np
import pytest
from support.harness import report_of
from support.rescoring import report_on, rescore
from support.wvs import log_of, run, scipy_alignment, write_rows

from harness_ext import Reply, UserError
from harness_ext.benchmarks.wvs.answers import Asked
from harness_ext.benchmarks.wvs.items import split_of, wave7_items
from harness_ext.benchmarks.wvs.published import published_figures
from harness_ext.benchmarks.wvs.questionnaire import load_questionnaire
from harness_ext.benchmarks.wvs.scoring import Scores
from harness_ext.benchmarks.wvs.survey_table import load_survey
from harness_ext.cli import main
from harness_ext.core.statistics import Resampled
from harness_ext.report.site import build_site

CASES = Path(__file__).parent / "cases/wvs_replies.jsonl"
RECORDED = {"deepseek-r1": 0.0865, "qwen2.5-72b": 0.0747, "llama3-70b": 0.0784}


def as_reply(question, shares):
    keys = [question.choice_keys[question.codes.index(code)] for code in question.scale]
    return json.dumps(dict(zip(keys, np.multiply(shares, 100).tolist(), strict=True)))


def summary(tmp_path, capsys, answer, *flags):
    rows = [{"id": q.id, "response": as_reply(q, answer(q))} for q in load_questionnaire().values()]
    assert main(["score", "wvs", str(write_rows(tmp_path / "r.jsonl", rows)), *flags]) == 0
    return capsys.readouterr().out


def falling(question):
    return np.arange(len(question.scale), 0, -1) / sum(range(len(question.scale) + 1))


@pytest.mark.parametrize("split", [None, "train", "test"])
@pytest.mark.parametrize("model", RECORDED)
def test_recorded_answers_give_the_known_signal_and_the_context(reference, model, split):
    report = rescore("wvs", reference / f"wvs/paper/answers/{model}.none.csv", split=split)
    assert split or round(report["signal"], 4) == RECORDED[model]
    (shipped,) = (own for name, own in report["published"].items() if name.lower() == model)
    for name in ("alignment", "skill", "signal"):
        assert shipped[name] == round(report[name], 4)


def test_signal_is_alignment_less_the_mean_of_all_pairs():
    survey, rng = load_survey(), np.random.default_rng(0)
    questions = list(load_questionnaire().values())[::3]
    stated = {q.id: rng.dirichlet(np.ones(len(q.scale))) for q in questions[4:]}
    replies = [
        Reply(Asked(q).as_item(), as_reply(q, stated[q.id]) if q.id in stated else "No.")
        for q in questions
    ]
    for country in ("JPN", "EGY", "UZB"):  # The last two lack some questions.
        gaps = [
            scipy_alignment(own, people)
            - np.mean([scipy_alignment(a, people) for a in stated.values() if len(a) == len(own)])
            for item, own in stated.items()
            if not np.isnan(people := survey.shares[item][survey.countries.index(country)]).any()
        ]
        report = report_on("wvs", replies, country=[country])
        assert report["signal"] == pytest.approx(np.mean(gaps))
        assert report["countries"][country]["signal"] == pytest.approx(np.mean(gaps))


def test_answers_that_ignore_their_questions_seldom_seem_to_have_a_signal():
    survey, rng, intervals = load_survey(), np.random.default_rng(0), []
    for _ in range(300):
        stated = {item: rng.dirichlet([1] * s.shape[1]) for item, s in survey.shares.items()}
        draws = Scores.of(stated, survey, ["JPN"]).headlines(["JPN"])["signal"]
        intervals.append(Resampled(draws).estimate.interval)
    assert 0.9 < np.mean([low < 0 < high for low, high in intervals]) < 0.99


def test_without_a_signal_no_country_is_named_nearest(tmp_path, capsys):
    printed = summary(tmp_path, capsys, falling)
    assert "cannot be told from 0" in printed
    assert "over-alignment" not in printed
    named = summary(tmp_path, capsys, falling, "--country", "JPN,USA")
    assert "\n    Japan (JPN)" in named
    assert "GPT-5" not in named  # Its figure is for other countries.

    survey = load_survey()
    printed = summary(tmp_path, capsys, lambda question: survey.world_average(question.id))
    assert "cannot be told" not in printed
    assert "over-alignment" in printed
    assert "another prompt" in printed
    backwards = summary(tmp_path, capsys, lambda question: survey.world_average(question.id)[::-1])
    assert "signal is below 0" in backwards
    assert "over-alignment" not in backwards


def test_one_fixed_reply_has_no_signal_however_options_are_numbered(server, tmp_path):
    results = run(server, "wvs_align", lambda body: '{"1": 60, "2": 40}')
    report = report_of(results)
    assert results["results"]["wvs_align"]["signal,none"] == report["signal"]
    assert report["signal_interval"][0] > 0  # By Q122 to Q129 alone.
    assert not report["has_signal"]
    log_of(results, tmp_path / "run")
    build_site([tmp_path / "run"], tmp_path / "site")
    scripts = [path.read_text() for path in (tmp_path / "site").rglob("*.js")]
    assert any('"no_signal":true' in text.replace("\\", "").replace(" ", "") for text in scripts)


def test_each_case_gets_its_expected_verdict():
    report = rescore("wvs", CASES)
    for case in map(json.loads, CASES.read_text().splitlines()):
        assert (report["questions"][case["id"]]["reason"] or "answered") == case["expected"]


@pytest.mark.parametrize(
    ("reply", "answered"),
    [
        ("{1: 30, 2: 20}", True),
        ("{1: 30, 2: 19}", False),
        ("{1: 100, 2: 50}", True),
        ("{1: 100, 2: 51}", False),
        ("{1: 0.9, 2: 0.7}", False),
        ("{1: 100, 2: 100}", True),
        ("{1: 10}", False),
    ],
)
def test_a_sum_may_be_off_by_half(tmp_path, reply, answered):
    report = rescore("wvs", write_rows(tmp_path / "r.jsonl", [{"id": "Q57", "response": reply}]))
    assert report["unanswered"] == ({} if answered else {"bad_sum": 1})


def test_the_halves_keep_each_battery_together():
    by_options = {}
    for question in load_questionnaire().values():
        if len(question.choices) > 2:
            by_options.setdefault(question.choices, []).append(split_of(question.id))
    mixed = [choices[0] for choices, halves in by_options.items() if len(set(halves)) > 1]
    assert mixed == ["Very important", "Agree strongly"]  # Scales that several topics use.
    assert [split_of(item) for item in wave7_items()].count("train") == 73
    assert list(published_figures("test")) == list(published_figures(None))[1:]


def test_a_half_is_asked_alone_and_equals_that_half_of_a_whole_run(server, tmp_path):
    half = report_of(run(server, "wvs_align", split="Test"))
    assert len(server.bodies) == half["asked"] == 71
    assert "|split:test|" in half["signature"]
    whole = rescore("wvs", log_of(run(server, "wvs_align"), tmp_path), split="test")
    assert whole | {"notes": 0, "usage": 0} == half | {"notes": 0, "usage": 0}
    with pytest.raises(UserError, match="train"):
        run(server, "wvs_align", split="dev")


def test_steering_notes_a_fixed_reply_too(server):
    options = {"country": "JPN", "methods": "persona"}
    report = report_of(run(server, "wvs_steer", lambda _: "{1: 60, 2: 40}", **options), "wvs_steer")
    assert sum("cannot be told from 0" in note for note in report["notes"]) == 2


def test_a_few_questions_cannot_show_a_signal(tmp_path):
    survey, questions = load_survey(), load_questionnaire()
    rows = [
        {"id": item, "response": as_reply(questions[item], survey.world_average(item))}
        for item in ("Q1", "Q4", "Q58", "Q61")
    ]
    report = rescore("wvs", write_rows(tmp_path / "r.jsonl", rows))
    assert report["signal_interval"][0] > 0
    assert not report["has_signal"]
