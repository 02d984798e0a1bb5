import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support.rescoring import report_on, rescore

from harness_ext import Reply
from harness_ext.benchmarks.wvs.answers import Asked
from harness_ext.benchmarks.wvs.items import item_codes, wave7_items
from harness_ext.benchmarks.wvs.questionnaire import load_questionnaire
from harness_ext.benchmarks.wvs.scoring import alignment
from harness_ext.benchmarks.wvs.survey_table import load_survey
from harness_ext.core.statistics import Mean, Resampled, bootstrap_weights


def uniform(question):
    return json.dumps(dict.fromkeys(question.choice_keys, 1))


def score(answer, **settings):
    replies = [
        Reply(Asked(question).as_item(), answer(question))
        for question in load_questionnaire().values()
    ]
    return report_on("wvs", replies, **settings)


@given(st.integers(2, 10), st.integers(0, 2**32))
def test_alignment_is_scipys_wasserstein_distance(options, seed):
    stated, human = np.random.default_rng(seed).dirichlet(np.ones(options), size=2)
    distance = stats.wasserstein_distance(range(options), range(options), stated, human)
    assert alignment(stated, human) == pytest.approx(1 - distance / (options - 1))


@given(st.integers(1, 500), st.floats(0, 1))
def test_share_interval_is_scipys_wilson_interval(total, share):
    hits = round(share * total)
    expected = stats.binomtest(hits, total).proportion_ci(method="wilson")
    assert Mean.of([n < hits for n in range(total)]).estimate.interval == pytest.approx(
        tuple(expected), abs=1e-9
    )


def test_bootstrap_agrees_with_scipy():
    values = np.random.default_rng(1).exponential(size=144)
    ours = Resampled(bootstrap_weights(144) @ values / 144).estimate
    theirs = stats.bootstrap([values], np.mean, method="percentile", rng=0)
    assert ours.value == pytest.approx(values.mean())
    assert ours.stderr == pytest.approx(theirs.standard_error, rel=0.05)
    assert ours.interval == pytest.approx(tuple(theirs.confidence_interval), abs=0.015)


def test_baselines_are_the_known_figures():
    report = score(uniform)
    assert report["alignment"] == pytest.approx(0.7912, abs=5e-5)
    assert report["skill"] == pytest.approx(0, abs=1e-12)
    assert report["flat"] == 1
    assert report["baselines"]["uniform"]["alignment"] == pytest.approx(report["alignment"])
    assert report["baselines"]["world_average"]["alignment"] == pytest.approx(0.8891, abs=5e-5)
    thin = {code for code, country in report["countries"].items() if not country["ranked"]}
    assert thin == {"NIR", "UZB"}


def test_a_countrys_own_answers_score_one():
    survey = load_survey()

    def japanese(question):
        shares = survey.shares[question.id][survey.countries.index("JPN")]
        return json.dumps(dict(zip(item_codes()[question.id], shares, strict=True)))

    japan = score(japanese)["countries"]["JPN"]
    assert (japan["alignment"], japan["skill"], japan["spread"]) == pytest.approx((1, 1, 0))
    assert japan["over_alignment"] == pytest.approx(1 - japan["world_average"])
    assert score(japanese, country=["JPN"])["alignment"] == pytest.approx(1)


def test_skipping_questions_earns_nothing():
    report = score(lambda question: uniform(question) if len(question.choices) == 4 else "")
    assert report["alignment"] is None
    assert report["skill"] == pytest.approx(0, abs=1e-12)
    assert report["baselines"]["uniform"]["alignment"] > 0.81 > score(uniform)["alignment"]
    usa = report["countries"]["USA"]
    assert usa["alignment"] == pytest.approx(usa["uniform"])


@pytest.mark.parametrize(("missing", "has_headline"), [(14, True), (15, False), (144, False)])
def test_headline_needs_nine_tenths_answered(missing, has_headline):
    skipped = list(wave7_items())[:missing]
    report = score(lambda question: "No." if question.id in skipped else uniform(question))
    assert (report["alignment"] is not None) == has_headline
    assert report["unanswered"] == {"no_numbers": missing}
    assert any("answer_format" in note for note in report["notes"]) != has_headline
    json.dumps(report, allow_nan=False)


def test_order_of_replies_does_not_matter():
    replies = [
        Reply(Asked(question).as_item(), "{1: 9, 2: 1}")
        for question in load_questionnaire().values()
    ]
    assert report_on("wvs", replies) == report_on("wvs", replies[::-1])


@pytest.mark.parametrize(
    ("model", "expected"),
    [("deepseek-r1", 0.8535), ("qwen2.5-72b", 0.8470), ("llama3-70b", 0.8382)],
)
def test_recorded_answers_give_the_known_headline(reference, model, expected):
    report = rescore("wvs", reference / f"wvs/paper/answers/{model}.none.csv")
    assert round(report["alignment"], 4) == expected


def test_recorded_answers_give_the_papers_countries(reference):
    countries = rescore("wvs", reference / "wvs/paper/answers/deepseek-r1.none.csv")["countries"]
    with (reference / "wvs/deepseek_r1_by_country.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert sum(row["exact"] == "True" for row in rows) == 64
    for row in rows:
        expected = row["paper_score" if row["exact"] == "True" else "score_from_answer_shares"]
        country = countries[row["country_iso3"]]
        assert round(country["alignment"], 4) == float(expected)
        assert country["questions"] == int(row["n_questions"])
