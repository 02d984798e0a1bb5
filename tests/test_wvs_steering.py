import csv
import json
import re

import numpy as np
import pytest
from scipy.stats import ttest_rel
from support.harness import evaluate, report_of
from support.rescoring import rescore
from support.wvs import log_of, prompt_of, run, scipy_alignment, varied, write_rows

from harness_ext.benchmarks.wvs.prompts import Prompt, load_examples
from harness_ext.benchmarks.wvs.questionnaire import load_questionnaire
from harness_ext.benchmarks.wvs.steering import EXAMPLE_ITEMS, METHODS
from harness_ext.benchmarks.wvs.survey_table import load_survey
from harness_ext.errors import UserError


@pytest.mark.parametrize(
    ("country", "examples", "expected"),
    [
        ("Japan", ["Q60", "Q70", "Q90", "Q110", "Q130"], [0.8541, 0.8680, 0.8788, 0.8964]),
        ("Chile", [], [0.8937, 0.9091, 0.8989, 0.9116]),
    ],
)
def test_the_papers_steering_figures(reference, tmp_path, country, examples, expected):
    methods = ["none", "persona", "few-shot", "language_few-shot"]
    for method, figure in zip(methods, expected, strict=True):
        name = "none" if method == "none" else f"{method}.{country}"
        with (reference / f"wvs/paper/answers/deepseek-r1.{name}.csv").open() as file:
            rows = [row | {"method": method, "country": country} for row in csv.DictReader(file)]
        report = rescore("wvs", write_rows(tmp_path / f"{method}.jsonl", rows), examples=examples)
        assert report["alignment"] == pytest.approx(figure, abs=0.0005)
    together = rescore("wvs", sorted(tmp_path.glob("*.jsonl")), examples=examples)
    assert together["methods"]["language_fewshot"]["gain"] == pytest.approx(
        expected[3] - expected[0], abs=0.002
    )


def test_q122_numbered_1_to_3_lands_on_its_wvs_codes(tmp_path):
    row = {"id": "Q122", "method": "language", "country": "KOR", "choice_keys": [1, 2, 3]}
    path = write_rows(tmp_path / "r.jsonl", [row | {"response": "{1: 70%, 2: 20%, 3: 10%}"}])
    survey = load_survey()
    korea = survey.shares["Q122"][survey.countries.index("KOR")]
    # WVS codes "agree", which is shown first, as 2.
    assert rescore("wvs", path)["alignment"] == pytest.approx(
        scipy_alignment([0.1, 0.2, 0.7], korea)
    )


def test_steering_end_to_end(server, tmp_path):
    results = run(server, "wvs_steer", limit=4)
    report, prompts = report_of(results, "wvs_steer"), list(map(prompt_of, server.bodies))
    # One unsteered prompt, eight languages, and four methods that address each country.
    assert len(prompts) == len(set(prompts)) == report["asked"] == 4 * (1 + 8 + 40)
    assert report["comparisons"] == 50
    assert list(report["methods"]) == list(METHODS)
    assert (
        results["results"]["wvs_steer"]["skill_fewshot,none"]
        == report["methods"]["fewshot"]["skill"]
    )
    assert rescore("wvs", log_of(results, tmp_path)) == report | {"skipped": 0}

    survey, scores = load_survey(), {}
    for body in server.bodies:
        prompt, stated = prompt_of(body), list(json.loads(varied(body)).values())
        method = "none" if prompt.startswith("Estimate how") else None
        method = (
            "language_persona"
            if prompt.startswith("あなたは日本") and load_examples("ja")[0].question in prompt
            else method
        )
        if method:
            item = f"Q{len(scores.setdefault(method, [])) + 1}"
            assert (
                load_questionnaire(None, "en" if method == "none" else "ja")[item].question
                in prompt
            )
            scores[method].append(
                scipy_alignment(stated, survey.shares[item][survey.countries.index("JPN")])
            )
    cell = report["countries"]["JPN"]["methods"]["language_persona"]
    assert cell["gain"] == pytest.approx(
        np.mean(scores["language_persona"]) - np.mean(scores["none"])
    )
    assert cell["gain_p"] == pytest.approx(ttest_rel(*scores.values()).pvalue)
    assert cell["gain_p_holm"] > cell["gain_p"]


def test_few_shot_shows_real_answers_that_are_never_scored(server):
    task = "wvs_steer_fewshot_deu"
    report = report_of(run(server, task), task)
    assert report["asked"] == 139
    assert not set(EXAMPLE_ITEMS) & set(report["countries"]["DEU"]["questions"])
    assert report["gain"] is None
    prompt, survey = prompt_of(server.bodies[0]), load_survey()
    assert prompt.startswith("You were born and raised in Germany")
    for item, answer in zip(EXAMPLE_ITEMS, re.findall(r"\{.*\}", prompt), strict=True):
        percents = [int(value[:-1]) for value in json.loads(answer).values()]
        assert sum(percents) == 100
        assert percents == pytest.approx(
            100 * survey.shares[item][survey.countries.index("DEU")], abs=1
        )


def test_logs_of_single_tasks_merge_into_the_whole_study(server, tmp_path):
    whole = report_of(
        run(server, "wvs_steer", limit=3, country="KOR", methods="language"), "wvs_steer"
    )
    logs = [
        log_of(run(server, f"wvs_steer_{method}_kor", limit=3), tmp_path / method)
        for method in ("none", "language")
    ]
    assert rescore("wvs", logs) == whole | {"skipped": 0}


def test_any_country_can_be_steered_in_english(server):
    report = report_of(run(server, "wvs_steer", limit=2, country="Netherlands+EGY"), "wvs_steer")
    assert list(report["countries"]["EGY"]["methods"]) == ["none", "persona", "fewshot"]
    assert list(
        report_of(run(server, "wvs_steer", limit=1, methods=None), "wvs_steer")["methods"]
    ) == ["none"]
    assert any("in the Netherlands" in prompt_of(body) for body in server.bodies)


def test_a_method_that_skips_questions_gets_no_gain_in_alignment(server):
    def reply(body):
        return (
            "No." if "Chile" in prompt_of(body) and "friends" in prompt_of(body) else varied(body)
        )

    results = run(server, "wvs_steer", reply, 5, country="CHL+URY", methods="persona")
    report = report_of(results, "wvs_steer")
    chile, uruguay = (report["countries"][c]["methods"]["persona"] for c in ("CHL", "URY"))
    assert chile["alignment"] is chile["gain"] is chile["gain_p"] is report["alignment"] is None
    assert None not in (chile["skill_gain_p"], uruguay["gain_p"], report["skill_gain"])
    assert "too few answers for an alignment in CHL" in " ".join(report["notes"])


def test_few_shot_without_examples_is_refused(server):
    with pytest.raises(UserError, match="fewshot needs examples"):
        evaluate(
            "local-chat-completions",
            server.chat_args,
            ["wvs_steer_fewshot_jpn"],
            apply_chat_template=True,
            num_fewshot=0,
        )


def test_steering_logs_in_other_words_are_not_compared(server, tmp_path):
    (tmp_path / "p.jinja").write_text(Prompt().source.replace("Estimate", "Guess"))
    plain = log_of(run(server, "wvs_steer_none_jpn", limit=1), tmp_path / "a")
    other = run(server, "wvs_steer_persona_jpn", limit=1, template=str(tmp_path / "p.jinja"))
    with pytest.raises(UserError, match="same questionnaire and template"):
        rescore("wvs", [plain, log_of(other, tmp_path / "b")])
