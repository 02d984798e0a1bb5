import json
from pathlib import Path

import pytest
from simbench import SimBench

from harness_ext.testing import check_benchmark

SAMPLE = Path(__file__).parent / "sample.jsonl"


def test_the_true_shares_score_100():
    report = check_benchmark(SimBench, lambda item: json.dumps(item.data["people"]), data=SAMPLE)
    assert report["simbench"] == pytest.approx(100)


def test_no_answer_scores_as_a_uniform_guess():
    report = check_benchmark(SimBench, data=SAMPLE)
    assert (report["simbench"], report["answered"]) == (pytest.approx(0), 0)
