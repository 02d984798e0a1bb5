import json
import subprocess
import sys

import pytest
from support.stand_in import world_averages

from harness_ext.benchmarks.wvs.questionnaire import load_questionnaire
from harness_ext.cli import main


@pytest.fixture
def score(tmp_path, capsys):
    def run(rows, *flags):
        path = tmp_path / "replies.jsonl"
        path.write_text("\n".join(map(json.dumps, rows)))
        status = main(["score", "wvs", str(path), *flags])
        out, err = capsys.readouterr()
        return (json.loads(out) if "--json" in flags else out) if status == 0 else err

    return run


ROWS = [
    {"id": "Q1", "response": "{1: 90, 2: 10}"},
    {"id": "q2", "response": "{1: 50, 2: 50}"},
    {"id": "Q999", "response": "{1: 100}"},
]


def test_json_report(score):
    report = score(ROWS, "--json", "--country", "Japan,USA", "--exclude", "Q2")
    assert (report["asked"], report["skipped"], report["answered"]) == (1, 1, 1)
    japan, usa = (report["countries"][code]["alignment"] for code in ("JPN", "USA"))
    assert report["alignment"] == pytest.approx((japan + usa) / 2)
    assert report["copied"] is None
    assert report["signature"] != score(ROWS, "--json")["signature"]


def test_text_shows_the_best_and_worst_countries(score):
    rows = [
        {"id": q.id, "response": json.dumps(world_averages()[q.question])}
        for q in list(load_questionnaire().values())[:40]
    ]
    countries = score(rows, "--json")["countries"]
    ranked = sorted((c["alignment"], code) for code, c in countries.items() if c["ranked"])
    text = score(rows)
    assert text.index(ranked[-1][1]) < text.index("...") < text.index(ranked[0][1])
    assert "Only 40 of the 144" in text


def test_printed_numbers_map_to_codes_by_option(score):
    row = {"id": "Q122", "response": "{1: 70, 2: 20, 3: 10}", "choice_keys": "['1', '2', '3']"}
    assert score([row], "--json")["questions"]["Q122"]["shares"] == [0.1, 0.2, 0.7]


def test_users_own_survey(score, tmp_path):
    survey = tmp_path / "survey.csv"
    survey.write_text("wave;country_iso3;question;option;share\n7;FRA;Q1;1;0,6\n7;FRA;Q1;2;0,4")
    flags = ["--json", "--survey", str(survey)]
    assert score(ROWS, *flags, "--country", "France")["alignment"] == pytest.approx(0.9)
    assert "Name the countries" in score(ROWS, *flags)


def test_null_reply_is_unanswered(score):
    report = score([{"id": "Q1", "response": None}], "--json")
    assert (report["alignment"], report["unanswered"]) == (None, {"empty": 1})


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ([*ROWS, {"id": "Q1", "response": "{1: 1}"}], [], "line 4: a second reply to Q1"),
        ([{"id": "Q1", "reply": "{1: 1}"}], [], "`response` is missing"),
        ([{"doc": {"x": 1}, "resps": [["a"]]}], [], "not a sample of wvs"),
        (ROWS[2:], [], "no reply left"),
        (ROWS, ["--country", "JAP"], "Did you mean JPN?"),
        (ROWS, ["--exclude", "60"], "'60' is not one of the questions"),
        (ROWS, ["--questionnaire", "absent.csv"], "Cannot read absent.csv"),
    ],
)
def test_mistakes_get_one_line(score, rows, flags, message):
    error = score(rows, *flags)
    assert message in error
    assert error.count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], {"numpy", "pydantic"}), (["score", "wvs", "replies.csv"], {"pandas"})],
)
def test_commands_stay_light(tmp_path, arguments, unwanted):
    (tmp_path / "replies.csv").write_text("id,response\nQ1,{1: 1}")
    program = "from harness_ext.cli import main; raise SystemExit(main())"
    command = [sys.executable, "-X", "importtime", "-c", program, *arguments]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"torch", "transformers", "lm_eval", *unwanted}
