import hashlib
import json

import numpy as np
import pytest
import torch
from support.harness import evaluate, report_of
from support.rescoring import rescore
from support.wvs import log_of, options_of, prompt_of, run, scipy_alignment, write_rows

from harness_ext.benchmarks.wvs.robustness import noise_ceiling
from harness_ext.benchmarks.wvs.survey_table import load_survey
from harness_ext.testing import tiny_model, tiny_tokenizer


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
    assert list(report["variants"]) == [
        "baseline",
        "reversed",
        "other_examples",
        "lopsided_examples",
        "other_wording",
    ]
    assert len({prompt_of(body) for body in server.bodies}) == 5 * 144
    assert report["variants"]["reversed"]["change"] == pytest.approx(0, abs=1e-9)
    assert report["variants"]["reversed"]["consistency"] == pytest.approx(1)
    assert report["skill_spread"] == pytest.approx(0, abs=1e-9)
    assert 0.98 < report["ceiling"] < 1
    assert rescore("wvs", log_of(results, tmp_path)) == report | {"skipped": 0}


def test_a_model_that_takes_the_first_option_is_caught(server):
    results = run(server, "wvs_robust", lambda body: f'{{"{options_of(body)[0][0]}": "100%"}}', 3)
    variants = report_of(results, "wvs_robust")["variants"]
    assert (variants["reversed"]["consistency"], variants["other_examples"]["consistency"]) == (
        0,
        1,
    )
    assert variants["reversed"]["change"] < -0.3
    skills = [figures["skill"] for figures in variants.values()]
    printed = results["results"]["wvs_robust"]["skill_spread,none"]
    assert printed == pytest.approx(max(skills) - min(skills))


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
        rescore("wvs", log_of(results, tmp_path), country=["JPN"])["variants"]["logprob"] == figures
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
        rescore("wvs", write_rows(tmp_path / "r.jsonl", rows))["variants"]["reversed"][
            "consistency"
        ]
        == 1
    )
