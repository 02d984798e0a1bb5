"""What a site keeps from its visitors, and how it names rows without it."""

import json
from pathlib import Path

import pytest
from support.leaderboard import cases_of, delivered, score

from harness_ext.cli import main
from harness_ext.core.outcomes import Missing, Outcome, Tally
from harness_ext.report.public import public_notes
from harness_ext.report.site import Choices, build_site

SECRET = "erika@example.com (at /srv/private). Ask\nher."
GERMAN = "Das Wetter ist heute sehr schön und wir gehen spazieren."


def published(site):
    return "".join(p.read_text() for p in site.rglob("*.*") if p.name != "vega.js")


@pytest.mark.parametrize("reason", Missing)
@pytest.mark.parametrize("arrived", [0, 99])
def test_a_note_on_missing_replies_keeps_only_reasons_and_counts(reason, arrived):
    (note,) = Tally.of([Outcome(reason, SECRET), *[Outcome()] * arrived]).notes()
    head = f"task: {note.partition('(')[0]}"
    assert public_notes([f"task: {note}"]) == [f"{head}(1 {reason.replace('_', ' ')})."]


def test_a_logs_errors_advice_and_paths_stay_off_the_site(tmp_path, capsys):
    rows = [
        {"prompt": "Wie?", "completion": GERMAN, "language": "de", "model": m} for m in "ab" * 9
    ]
    rows.append({"prompt": "Wie?", "language": "de", "error": {"message": SECRET}})
    (log := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert "erika" in str(score(tmp_path / "results/bot.json", "confusion", log)["notes"])
    (tmp_path / "results/results_acme.json").write_text("{")
    for number in range(60):
        (tmp_path / f"results/acme-notes-{number}.json").write_text("{}")
    assert main(["leaderboard", str(tmp_path / "results"), "-o", str(tmp_path / "site")]) == 0
    text, told = published(tmp_path / "site"), capsys.readouterr().err
    assert "(1 server error)" in text
    assert "Language confusion in German, recorded replies" in text
    assert [w for w in ("erika", "max_retries", "--where", "acme") if w in text] == []
    for words in ("results_acme.json is damaged", "Left out 60, as", ".json and others"):
        assert words in told


def write_run(results, folder, text, name=None, **arguments):
    run = json.loads(next((results / "b").glob("results_*")).read_text())
    run["config"]["model_args"] |= arguments
    prompt = run["config"]["modifiers"][0]
    prompt["options"]["text"], prompt["identity"] = text, text
    run["config"]["modifiers"] = [prompt] if text else []
    run["config"] |= {"modifiers_name": name} if name else {}
    folder.mkdir(exist_ok=True)
    (folder / f"results_{len(list(folder.iterdir()))}.json").write_text(json.dumps(run))


def test_a_modifiers_text_is_cut_or_withheld(leaderboard_results, tmp_path):
    texts, folder = [f"Acme {word} " + "and so on " * 9 for word in "xyz"], tmp_path / "results"
    write_run(leaderboard_results, folder, texts[0])
    write_run(leaderboard_results, folder, texts[1])
    write_run(leaderboard_results, folder, texts[2], f"system_prompt text={texts[2]}")
    sweep = json.loads((Path(__file__).parent / "cases/sweep.json").read_text())
    name = f"system_prompt text={texts[2]}"
    sweep["settings"][1] |= {"name": name, "options": {"system_prompt.text": texts[2]}}
    (folder / "sweep.json").write_text(json.dumps(sweep | {"reason": f"{name} gains most"}))

    build_site([folder], tmp_path / "open")
    settings = [own["settings"] for own in delivered(tmp_path / "open", "index")["models"]]
    assert {"base": "local-chat-completions", "text": f"{texts[0][:39]}…"} in settings

    build_site([folder], site := tmp_path / "closed", choices=Choices(replies=False))
    assert "Acme" not in published(site)
    assert {own["label"] for own in delivered(site, "index")["models"]} == {
        f"good + system_prompt {text}" for text in ("(text A)", "(text B)", "text C")
    }
    assert delivered(site, "sweeps")[0]["reason"] == "system_prompt text C gains most"


def test_namesakes_say_in_which_argument_they_differ(leaderboard_results, tmp_path):
    for text, host in [("", "one"), ("", "two"), ("Hi", "two")]:
        address = f"http://{host}.invalid/v1"
        write_run(leaderboard_results, tmp_path / "results", text, base_url=address)
    build_site([tmp_path / "results"], site := tmp_path / "site")
    assert {own["label"] for own in delivered(site, "index")["models"]} == {
        "good (base_url #1)",
        "good (base_url #2)",
        "good (base_url #2) + system_prompt",
    }
    assert ".invalid" not in published(site)


def test_lcbs_two_tasks_share_neither_an_item_nor_a_unit(tmp_path):
    rows = [f"0,{GERMAN},{task},okapi,de" for task in ("monolingual", *["crosslingual"] * 2)]
    (table := tmp_path / "lcb.csv").write_text(
        "\n".join(["id,completion,task,source,language", *rows])
    )
    assert len(score(tmp_path / "results/bot.json", "confusion", table)["units"]) == 2
    build_site([tmp_path / "results"], tmp_path / "site")
    cases = cases_of(tmp_path / "site", "lang_confusion", "bot")
    replies = {case["groups"]["task"]: len(case["replies"]) for case in cases}
    assert replies == {"monolingual": 1, "crosslingual": 2}
