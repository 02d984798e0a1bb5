import pytest
from support.harness import report_of
from support.rescoring import rescore
from support.wvs import log_of, run, write_rows

from harness_ext.errors import UserError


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
        rescore("wvs", replies, questionnaire=str(questions), survey=shares)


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
    assert rescore("wvs", log) == report
    with pytest.raises(UserError, match="another survey's questions"):
        rescore("wvs", log, survey="0.2.0")
    rows = [{"id": item, "response": "{1: 100%}"} for item in ("q1", "pets")]
    path = write_rows(tmp_path / "r.jsonl", rows)
    assert rescore("wvs", path, country=["staff"], **own)["alignment"] == pytest.approx(0.375)
    (tmp_path / "typo.csv").write_text((tmp_path / "s.csv").read_text().replace("Q1;4", "Q l;4"))
    with pytest.raises(UserError, match="rows for 'Q L'"):
        rescore("wvs", path, **own | {"survey": tmp_path / "typo.csv"})
    with pytest.raises(UserError, match="needs its questions"):
        rescore("wvs", path, survey=own["survey"])
