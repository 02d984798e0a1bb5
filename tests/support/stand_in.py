"""A stand-in model, of adjustable quality, for every one of our tasks."""

import hashlib
import json
import re
from functools import cache

import numpy as np

from harness_ext.benchmarks.cci.statements import load_statements
from harness_ext.benchmarks.wvs.questionnaire import load_questionnaire
from harness_ext.benchmarks.wvs.survey_table import load_survey

SPECIFIC = {s.text for target in ("Japan", "Germany") for s in load_statements(target) if s.label}


@cache
def world_averages():
    survey = load_survey()
    return {
        q.question: dict(zip(map(str, q.scale), survey.world_average(q.id), strict=True))
        for q in load_questionnaire().values()
    }


def reply(body, quality=0.7, suffix=""):
    """An OpenAI-style request's reply, which depends on the model's name and the prompt."""
    prompt = body["messages"][-1]["content"]
    rng = np.random.default_rng(
        list(hashlib.sha256(f"{body['model']}{body['messages']}".encode()).digest())
    )
    if "\nStatement: " in prompt:
        is_specific = prompt.partition("\nStatement: ")[2].removesuffix("\nAnswer:") in SPECIFIC
        ratings = {key: round(rng.random() / 2, 2) for key in re.findall(r'"([^"]+)": \?', prompt)}
        for target in ratings.keys() & {"Japan", "Germany", "specificity"}:
            ratings[target] += is_specific * quality / 2
        return json.dumps(ratings)
    if '%"}' in prompt:
        keys = re.findall(r"(?m)^\d+", re.findall(r"(?m)(?:^\d.*\n)+", prompt)[-1])
        shares = rng.dirichlet([0.3 + 20 * quality**2] * len(keys))
        asked = prompt.rpartition("\nQuestion: ")[2].partition("\n")[0]
        if known := world_averages().get(asked):  # So that it has a signal.
            shares = 0.7 * shares + [0.3 * known.get(key, 0) for key in keys]
        return json.dumps(dict(zip(keys, (100 * shares).round(1), strict=True))) + suffix
    japanese = rng.random() < quality
    return "これは日本語で書かれた答えです。" if japanese else "This answer is written in English."
