"""What earlier releases wrote, to a stand-in server's replies, still opens whole."""

import json
from pathlib import Path

import pytest
from support.harness import evaluate, report_of

from harness_ext.confusion.rescoring import score_files
from harness_ext.wvs.rescoring import score_file

RELEASED = Path(__file__).parent / "released" / "0.1.0"


def recorded(task):
    return report_of(json.loads(next(RELEASED.glob("results_*")).read_text()), task)


def test_logs_give_the_reports_that_were_recorded():
    wvs = score_file(next(RELEASED.glob("samples_wvs*")), countries=["JPN"])
    for key in ("signature", "alignment", "skill", "skill_interval", "answered", "copied"):
        assert wvs[key] == pytest.approx(recorded("wvs_align")[key])
    confusion = score_files(list(RELEASED.glob("samples_lang*")))
    assert confusion.items() >= recorded("lang_confusion_ja").items()


def test_a_new_run_ranks_with_them(server):
    tasks = ["wvs_align", "lang_confusion_ja"]
    results = evaluate(
        "local-chat-completions",
        server.chat_args,
        tasks,
        {"country": "JPN"},
        apply_chat_template=True,
        limit=2,
    )
    for task in tasks:
        assert report_of(results, task)["signature"] == recorded(task)["signature"]
