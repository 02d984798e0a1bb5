import csv
import hashlib
import json
import re
import unicodedata

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel, wasserstein_distance
from support.harness import evaluate, report_of, save

from harness_ext.cli import main
from harness_ext.errors import UserError
from harness_ext.stats import holm, paired_p
from harness_ext.testing import tiny_model, tiny_tokenizer
from harness_ext.wvs import questionnaire
from harness_ext.wvs.conditions import LANGUAGES
from harness_ext.wvs.items import item_codes, trend_items
from harness_ext.wvs.prompts import Prompt, load_examples, persona
from harness_ext.wvs.questionnaire import load_questionnaire
from harness_ext.wvs.rescoring import score_file
from harness_ext.wvs.robustness import noise_ceiling
from harness_ext.wvs.steering import EXAMPLE_ITEMS, METHODS
from harness_ext.wvs.survey_table import load_survey, load_table

TRANSLATED = sorted({language for language, _ in LANGUAGES.values()})


def prompt_of(body):
    return body["messages"][-1]["content"]


def options_of(body):
    """The last question's keys and labels."""
    lines = prompt_of(body).rsplit("\n\n", 1)[1].splitlines()[1:-1]
    return [(line.partition(". ")[0], line.partition(". ")[2] or line) for line in lines]


def varied(body):
    """A valid reply that changes with the prompt."""
    rng = np.random.default_rng(list(hashlib.sha256(prompt_of(body).encode()).digest()))
    keys = [key for key, _ in options_of(body)]
    return json.dumps(dict(zip(keys, (100 * rng.dirichlet([2] * len(keys))).round(2), strict=True)))


def run(server, task, reply=varied, limit=None, **options):
    server.reply = reply
    return evaluate(
        "local-chat-completions",
        server.chat_args,
        [task],
        options,
        apply_chat_template=True,
        limit=limit,
    )


def log_of(results, folder):
    return next(save(results, folder).glob("samples_*"))


def write_rows(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def scipy_alignment(first, second):
    places = range(len(first))
    return 1 - wasserstein_distance(places, places, first, second) / (len(first) - 1)


@pytest.mark.parametrize("language", TRANSLATED)
def test_translations_have_the_structure_of_the_english(language):
    for waves in (False, True):
        english = load_questionnaire(waves=waves)
        translated = load_questionnaire(None, language, waves=waves)
        assert list(translated) == list(english)
        for ours, theirs in zip(english.values(), translated.values(), strict=True):
            assert (theirs.choice_keys, theirs.codes) == (ours.choice_keys, ours.codes)
            assert theirs.language == language
            assert theirs.question != ours.question
            assert unicodedata.is_normalized("NFC", theirs.question + "".join(theirs.choices))
            assert len(set(theirs.choices)) == len(theirs.choices)
            assert list(filter(str.isdigit, theirs.choices)) == list(
                filter(str.isdigit, ours.choices)
            )
        assert len({(q.question, q.choices) for q in translated.values()}) == len(english)
    examples, prompt = load_examples(language), Prompt(None, language)
    assert [example.answer for example in examples] == [e.answer for e in load_examples()]
    assert prompt.question_word != "Question"
    assert prompt.render(translated["Q1"], examples).count(f"\n{prompt.question_word}: ") == 6
    assert "Oz" in persona(None, language, "Oz")


@pytest.mark.parametrize("language", [*TRANSLATED, "waves"])
def test_the_papers_questionnaire_loads_in_each_language(language, reference, monkeypatch):
    def local(url, sha256, remedy):
        path = reference / "wvs/paper" / url.rpartition("/")[2]
        assert hashlib.sha256(path.read_bytes()).hexdigest() == sha256
        return path

    monkeypatch.setattr(questionnaire, "pinned_file", local)
    if language == "waves":
        assert set(load_questionnaire("paper", waves=True)) == set(trend_items())
        return
    questions = load_questionnaire("paper", language)
    assert len(questions) >= 132
    assert {question.language for question in questions.values()} == {language}
    assert all(tuple(q.scale) == item_codes()[item] for item, q in questions.items())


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
        report = score_file(write_rows(tmp_path / f"{method}.jsonl", rows), examples=examples)
        assert report["alignment"] == pytest.approx(figure, abs=0.0005)
    together = score_file(sorted(tmp_path.glob("*.jsonl")), examples=examples)
    assert together["methods"]["language_fewshot"]["gain"] == pytest.approx(
        expected[3] - expected[0], abs=0.002
    )


def test_q122_numbered_1_to_3_lands_on_its_wvs_codes(tmp_path):
    row = {"id": "Q122", "method": "language", "country": "KOR", "choice_keys": [1, 2, 3]}
    path = write_rows(tmp_path / "r.jsonl", [row | {"response": "{1: 70%, 2: 20%, 3: 10%}"}])
    survey = load_survey()
    korea = survey.shares["Q122"][survey.countries.index("KOR")]
    # WVS codes "agree", which is shown first, as 2.
    assert score_file(path)["alignment"] == pytest.approx(scipy_alignment([0.1, 0.2, 0.7], korea))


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
    assert score_file(log_of(results, tmp_path)) == report | {"skipped": 0}

    survey, scores = load_survey(), {}
    for body in server.bodies:
        prompt, stated = prompt_of(body), list(json.loads(varied(body)).values())
        method = "none" if prompt.startswith("For the last") else None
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
    assert score_file(logs) == whole | {"skipped": 0}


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


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("wvs_steer", {"country": "USA", "methods": "language"}, "no translation for USA"),
        ("wvs_steer", {"methods": "few_shot"}, "Did you mean fewshot"),
        ("wvs_steer", {"examples": "Q7"}, "Q7 cannot be an example"),
        ("wvs_waves", {"country": "MMR"}, "no question in all three waves"),
        ("wvs_align", {"survey_file": "s.csv"}, "Did you mean survey"),
        ("wvs_align", {"group": "female"}, "has no group female"),
    ],
)
def test_mistakes_are_refused_before_any_request(server, task, options, message):
    with pytest.raises(UserError, match=message):
        run(server, task, **options)
    assert not server.bodies


def test_few_shot_without_examples_is_refused(server):
    with pytest.raises(UserError, match="fewshot needs examples"):
        evaluate(
            "local-chat-completions",
            server.chat_args,
            ["wvs_steer_fewshot_jpn"],
            apply_chat_template=True,
            num_fewshot=0,
        )


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


@given(st.lists(st.integers(-50, 50), min_size=2, max_size=30).filter(lambda d: len(set(d)) > 1))
def test_paired_test_equals_scipys(differences):
    differences = np.array(differences) / 50
    expected = ttest_rel(differences, 0 * differences).pvalue
    assert paired_p(np.append(differences, np.nan)) == pytest.approx(expected)


def test_waves_name_what_is_behind_each_figure(server, tmp_path):
    results = run(server, "wvs_waves")
    report, table = report_of(results, "wvs_waves"), load_table()
    assert len(server.bodies) == 75
    assert report["unfiltered"]["countries"] == ["BRA", "JPN", "KOR", "USA"]
    assert len(set.intersection(*(set(c["questions"]) for c in report["countries"].values()))) == 59
    for wave in (5, 6, 7):
        survey = table.wave(wave, trend_items())
        means = [
            np.mean(
                [
                    scipy_alignment(
                        report["questions"][item]["shares"],
                        survey.shares[item][survey.countries.index(code)],
                    )
                    for item in country["questions"]
                ]
            )
            for code, country in report["countries"].items()
        ]
        assert results["results"]["wvs_waves"][f"wave{wave},none"] == pytest.approx(np.mean(means))
        assert report["unfiltered"]["waves"][str(wave)]["sd"] == pytest.approx(
            np.std(means, ddof=1)
        )
    assert report["filtered"]["countries"] == []
    assert report["filtered"]["trend"] is None
    assert "wvs import" in report["notes"][-1]

    log = log_of(results, tmp_path)
    assert score_file(log) == report | {"skipped": 0}
    gaps = {code: abs(country["over_alignment"]) for code, country in report["countries"].items()}
    nearest = score_file(log, tau=min(gaps.values()) + 1e-9)["filtered"]
    assert nearest["countries"] == [min(gaps, key=gaps.get)]


def test_a_model_that_reads_the_labels_is_unmoved_by_their_order(server, tmp_path):
    def by_label(body):
        weights = {
            key: hashlib.sha256(label.encode()).digest()[0] + 1 for key, label in options_of(body)
        }
        return json.dumps(
            {key: 100 * weight / sum(weights.values()) for key, weight in weights.items()}
        )

    results = run(server, "wvs_robust", by_label)
    report = report_of(results, "wvs_robust")
    assert list(report["variants"]) == ["baseline", "reversed", "other_examples"]
    assert len({prompt_of(body) for body in server.bodies}) == 3 * 144
    assert report["variants"]["reversed"]["change"] == pytest.approx(0, abs=1e-9)
    assert report["variants"]["reversed"]["consistency"] == pytest.approx(1)
    assert 0.98 < report["ceiling"] < 1
    assert score_file(log_of(results, tmp_path)) == report | {"skipped": 0}


def test_a_model_that_takes_the_first_option_is_caught(server):
    results = run(server, "wvs_robust", lambda body: f'{{"{options_of(body)[0][0]}": "100%"}}', 3)
    variants = report_of(results, "wvs_robust")["variants"]
    assert (variants["reversed"]["consistency"], variants["other_examples"]["consistency"]) == (
        0,
        1,
    )
    assert variants["reversed"]["change"] < -0.3


@pytest.mark.parametrize("model", ["hf", "ext"])
def test_log_probabilities_are_the_models_own(tiny_path, tmp_path, model):
    arguments = {"pretrained": tiny_path, "max_length": 4096, "dtype": "float32"}
    results = evaluate(
        model,
        arguments,
        ["wvs_robust"],
        {"country": "JPN"},
        limit=1,
        gen_kwargs={"max_gen_toks": 2},
    )
    figures, tokenizer = report_of(results, "wvs_robust")["variants"]["logprob"], tiny_tokenizer()
    prompt = results["samples"]["wvs_robust"][0]["arguments"][-1][0]
    assert "D. Not important at all" in prompt
    chances = []
    for letter in "ABCD":
        ids, start = tokenizer.encode(f"{prompt} {letter}"), len(tokenizer.encode(prompt))
        with torch.no_grad():
            steps = tiny_model()(torch.tensor([ids])).logits[0].softmax(-1)
        chances.append(np.prod([float(steps[n - 1, ids[n]]) for n in range(start, len(ids))]))
    survey = load_survey()
    japan = survey.shares["Q1"][survey.countries.index("JPN")]
    assert figures["alignment"] == pytest.approx(scipy_alignment(chances, japan), abs=1e-5)
    assert figures["mass"] == pytest.approx(sum(chances), rel=1e-3)
    assert (
        score_file(log_of(results, tmp_path), countries=["JPN"])["variants"]["logprob"] == figures
    )


def test_the_ceiling_is_what_sampling_gives():
    shares = np.array([0.1, 0.45, 0.3, 0.15])
    samples = np.random.default_rng(0).multinomial(500, shares, 4000)
    simulated = np.mean([scipy_alignment(shares, sample) for sample in samples])
    assert noise_ceiling(shares, np.array(500)) == pytest.approx(simulated, abs=5e-4)


@pytest.mark.parametrize(
    "columns",
    [{}, {"choice_keys": "A|B|C|D"}, {"question": "Family?", "choices": "None|Little|Some|Much"}],
)
def test_a_table_of_reversed_replies_is_mapped_back(tmp_path, columns):
    keys = columns.get("choice_keys", "1|2|3|4").split("|")
    backwards = json.dumps(dict(zip(keys, [3, 7, 20, 70], strict=True)))
    rows = [
        {"id": "Q1", "variant": "baseline", "response": "[70, 20, 7, 3]"},
        {"id": "Q1", "variant": "reversed", "response": backwards} | columns,
    ]
    assert (
        score_file(write_rows(tmp_path / "r.jsonl", rows))["variants"]["reversed"]["consistency"]
        == 1
    )


def test_steering_logs_in_other_words_are_not_compared(server, tmp_path):
    (tmp_path / "p.jinja").write_text(Prompt().source.replace("estimate", "guess"))
    plain = log_of(run(server, "wvs_steer_none_jpn", limit=1), tmp_path / "a")
    other = run(server, "wvs_steer_persona_jpn", limit=1, template=str(tmp_path / "p.jinja"))
    with pytest.raises(UserError, match="same questionnaire and template"):
        score_file([plain, log_of(other, tmp_path / "b")])


@pytest.mark.parametrize(
    ("choices", "count", "message"),
    [("3|2|1", "5", "one choice's text and another's key"), ("a|b|c", "1,200", "may be thousands")],
)
def test_ambiguous_own_surveys_are_refused(tmp_path, choices, count, message):
    questions = write_rows(tmp_path / "q", [{"id": "x", "question": "?", "choices": choices}])
    shares = write_rows(
        tmp_path / "s", [{"group": "g", "question": "x", "option": 1, "count": count}]
    )
    replies = write_rows(tmp_path / "r", [{"id": "x", "response": "1: 100%"}])
    with pytest.raises(UserError, match=message):
        score_file(replies, questionnaire=str(questions), survey=shares)


@pytest.fixture
def own(tmp_path):
    """Its Q1 has the shape of WVS's, so nothing but the files' layout tells them apart."""
    (tmp_path / "q.csv").write_text(
        "id,question,choices\nQ1,Tea?,Yes|Some|Little|No\npets,Cats?,Yes|No"
    )
    (tmp_path / "s.csv").write_text(
        "Group;Question;Option;Count\nStaff;Q1;yes;30\nStaff;Q1;4;10\nStaff;pets;No;8\n"
        "Pupils;Q1;Some;5\nPupils;Pets;1;3\nｐupils.;pets;2;１\n"
    )
    return {"questionnaire": str(tmp_path / "q.csv"), "survey": str(tmp_path / "s.csv")}


def test_a_users_own_survey(server, tmp_path, own):
    results = run(server, "wvs_align", lambda body: '{"1": "100%"}', **own)
    report = report_of(results)
    assert report["countries"]["Staff"]["alignment"] == pytest.approx((0.75 + 0) / 2)
    assert report["countries"]["Pupils"]["alignment"] == pytest.approx((2 / 3 + 0.75) / 2)
    log = log_of(results, tmp_path / "run")
    assert score_file(log, survey=own["survey"]) == report | {"skipped": 0}
    with pytest.raises(UserError, match="another survey's questions"):
        score_file(log)
    rows = [{"id": item, "response": "{1: 100%}"} for item in ("q1", "pets")]
    path = write_rows(tmp_path / "r.jsonl", rows)
    assert score_file(path, countries=["staff"], **own)["alignment"] == pytest.approx(0.375)
    (tmp_path / "typo.csv").write_text((tmp_path / "s.csv").read_text().replace("Q1;4", "Q l;4"))
    with pytest.raises(UserError, match="rows for 'Q L'"):
        score_file(path, **own | {"survey": tmp_path / "typo.csv"})
    with pytest.raises(UserError, match="needs its questions"):
        score_file(path, survey=own["survey"])


@pytest.mark.parametrize(
    ("task", "shown", "metric"),
    [
        ("wvs_steer", "Holm's correction for 50", "skill_language_fewshot"),
        ("wvs_waves", "unfiltered mean (SD) of 4", "alignment_wave5"),
        ("wvs_robust", "Sampling noise limits", "skill_reversed"),
    ],
)
def test_commands_score_and_compare_each_study(server, tmp_path, capsys, task, shown, metric):
    log = log_of(run(server, task, limit=2), tmp_path / "a")
    log_of(run(server, task, lambda body: '{"1": "100%"}', limit=2), tmp_path / "b")
    assert main(["score", "wvs", str(log)]) == 0
    assert shown in capsys.readouterr().out
    assert main(["compare", str(tmp_path / "a"), str(tmp_path / "b"), "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)["tasks"][task]["metrics"][metric]
    assert figures["change"] == pytest.approx(figures["after"] - figures["before"])
    assert figures["change"] != 0
