import json

import pytest
from support.wvs import log_of, run

from harness_ext.cli import main
from harness_ext.errors import UserError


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
