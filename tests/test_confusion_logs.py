"""`score confusion` on a product's logs."""

import csv
import json

import pytest

from harness_ext.cli import main

QUESTION = "Wie kann ich mein Passwort ändern, wenn ich es vergessen habe?"
GERMAN = "Öffnen Sie die Einstellungen und wählen Sie dort ein neues Passwort aus."
ENGLISH = "Open the settings of your account and choose a new password there."
CALL = {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]}


def turn(role, content):
    return {"role": role, "content": content}


def chat(*texts):
    return {"messages": [turn(("user", "assistant")[n % 2], t) for n, t in enumerate(texts)]}


@pytest.fixture
def score(tmp_path, capsys):
    def run(rows, *flags, name="log.jsonl"):
        with (tmp_path / name).open("w", encoding="utf-8", newline="") as file:
            if name.endswith(".csv"):
                csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
            else:
                file.write("\n".join(map(json.dumps, rows)))
        status = main(["score", "confusion", str(tmp_path / name), *map(str, flags)])
        out, err = capsys.readouterr()
        return (json.loads(out) if "--json" in flags else out) if status == 0 else err

    return run


def layouts(reply):
    asked, answer = turn("user", QUESTION), turn("assistant", reply)
    parts = [{"type": "image_url", "image_url": {"url": "x"}}, {"type": "text", "text": QUESTION}]
    uses, result = ({"type": kind, "content": ENGLISH} for kind in ("tool_use", "tool_result"))
    thought = [{"type": "thinking", "thinking": ENGLISH * 3}, {"type": "text", "text": reply}]
    output = [{"type": "reasoning"}, turn("assistant", [{"type": "output_text", "text": reply}])]
    roles = {"human": QUESTION, "function_call": "{}", "observation": ENGLISH, "gpt": reply}
    return [
        chat(ENGLISH, ENGLISH, QUESTION, reply, "Thank you very much for that!"),
        chat(QUESTION, reply) | {"response": None, "source": {"app": 1}},
        {"messages": [turn("user", parts), CALL, turn("tool", ENGLISH), answer]},
        chat(QUESTION, [uses], [result], thought),
        {"conversations": [{"from": role, "value": text} for role, text in roles.items()]},
        {"messages": [asked], "response": reply},
        {"request": {"messages": [asked]}, "response": {"choices": [{"message": answer}]}},
        {"input": [asked], "output": output},
        {"prompt": [asked], "completion": [answer]},
        {"Question": QUESTION, "Answer": reply},
    ]


@pytest.mark.parametrize("pair", list(zip(layouts(GERMAN), layouts(ENGLISH), strict=True)))
def test_each_layout_gives_the_reply_and_the_users_language(score, pair):
    report = score(pair, "--json")
    assert list(report["languages"]) == ["de"]
    assert report["verdicts"] == {"usable": 0.5, "wrong_language": 0.5}
    assert "language of the user's last turn" in report["notes"][0]


@pytest.mark.parametrize("write", [json.dumps, repr])
def test_messages_in_a_csv_cell(score, write):
    rows = [{"id": 1, "messages": write(chat(QUESTION, ENGLISH)["messages"])}]
    assert score(rows, "--json", name="log.csv")["languages"]["de"]["nt_ratio"] == 1


def test_named_columns(score):
    rows = [{"User Text": QUESTION, "Bot Text": ENGLISH, "Locale": "en_GB"}]
    flags = ["--json", "--prompt_column", "User Text", "--reply_column", "bot text"]
    assert score(rows, *flags, name="log.csv")["nt_ratio"] == 1
    labelled = score(rows, *flags, "--language_column", "locale", name="log.csv")
    assert (labelled["languages"]["en-GB"]["usable"], labelled["notes"]) == (1, [])


def test_a_label_comes_before_the_flag_and_the_flag_before_the_users_turn(score):
    rows = [chat(QUESTION, ENGLISH) | {"language": label} for label in ("fr", "")]
    assert list(score(rows, "--json")["languages"]) == ["de", "fr"]
    assert list(score(rows, "--json", "--language", "English")["languages"]) == ["en", "fr"]


@pytest.mark.parametrize(
    "row",
    [
        chat("ok", GERMAN),
        chat("```\nprint('what is wrong with this line')\n```", GERMAN),
        chat(f"Was bedeutet diese Meldung für mich?\n{ENGLISH} {ENGLISH} {ENGLISH}", GERMAN),
        chat(f"Was bedeutet diese Meldung für mich?\n{ENGLISH} {ENGLISH} {ENGLISH}", ENGLISH),
        chat(f"{QUESTION} Bitte antworte mir auf Englisch.", ENGLISH),
        chat("パスワードの変え方を英語で教えてください。", ENGLISH),
        chat("Tell me in German how I can change my password.", ENGLISH),
        {"messages": [turn("system", "Reply in English."), *chat(QUESTION, ENGLISH)["messages"]]},
        chat(QUESTION, "Ja."),
    ],
)
def test_a_guess_is_neither_a_failure_nor_a_pass(score, row):
    report = score([row, chat(QUESTION, GERMAN)], "--json")
    assert (report["usable"], report["usable_count"], report["nt_ratio"]) == (1, 1, 0)
    assert report["unjudged"] == 0.5
    assert report["notes"][1].startswith("Unjudged, and left out of nt_ratio: 1 ")


def test_rows_without_a_reply_are_skipped_and_counted(score):
    called = {"messages": [turn("user", QUESTION), CALL]}
    report = score([chat(QUESTION), called, chat(QUESTION, GERMAN)], "--json")
    assert (report["replies"], report["skipped"], report["usable"]) == (1, 2, 1)


def under(system, question, reply):
    return {"messages": [turn("system", system), *chat(question, reply)["messages"]]}


@pytest.mark.parametrize(
    "system",
    [
        "Be brief. Never translate the names of our plans.",
        "Our agents know French, English and Korean.",
        "Answer in the user's language, or in English if you are unsure.",
        "Antworte immer auf Deutsch.",
    ],
)
def test_an_ordinary_system_prompt_hides_no_failure(score, system):
    report = score([under(system, QUESTION, reply) for reply in (GERMAN, ENGLISH)], "--json")
    assert (report["usable"], report["usable_count"]) == (0.5, 2)


@pytest.mark.parametrize(
    "row",
    [
        lambda reply: under("Write every answer in Swahili.", QUESTION, reply),
        lambda reply: under("Antworte immer auf Deutsch, bitte.", ENGLISH, reply),
        lambda reply: under("You translate whatever you are given.", QUESTION, reply),
        lambda reply: chat(QUESTION, reply) | {"system": "English only."},
        lambda reply: {
            "request": chat(QUESTION) | {"system": [{"type": "text", "text": "Use English."}]},
            "response": reply,
        },
        lambda reply: chat("From now on, talk to me in English.", "OK", QUESTION, reply),
        lambda reply: chat("Explicame en aleman como puedo cambiar la direccion.", reply),
        lambda reply: chat("请把这句话译成英：我们明天早上八点开门。", reply),
        lambda reply: chat(f"Was heißt das?\n{ENGLISH} {ENGLISH}", reply),
    ],
)
def test_a_doubtful_conversation_is_left_out_whatever_its_reply(score, row):
    rows = [*map(row, (GERMAN, ENGLISH, "nein " * 30)), chat(QUESTION, GERMAN)]
    report = score(rows, "--json")
    assert (report["usable"], report["usable_count"], report["degenerate"]) == (1, 1, 0.25)


def test_a_reply_that_the_detector_doubts_is_judged_as_with_a_label(score):
    rows = [chat(QUESTION, "Bitte open the Einstellungen y elige una nuova password pour toi.")]
    assert score(rows, "--json")["usable"] == score(rows, "--json", "--language=de")["usable"] == 0


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"response": None}, "server_error"),
        ({"response": {"error": {"message": "Rate limit\x1b exceeded"}}}, "rate_limited"),
        ({"error": "timed out"}, "server_error"),
        ({"response": {"choices": [{"message": turn("assistant", None)}]}}, "server_error"),
        ({"response": {"choices": [{"finish_reason": "content_filter"}]}}, "blocked"),
    ],
)
@pytest.mark.parametrize("asked", [{"prompt": QUESTION}, chat(QUESTION)])
def test_a_failed_request_is_missing_and_an_empty_reply_is_not(score, asked, fields, reason):
    rows = [asked | {"response": reply} for reply in [GERMAN] * 9 + [""]]
    report = score([*rows, asked | fields], "--json")
    assert (report["missing_reasons"], report["usable"]) == ({reason: 1}, 0.9)
    assert all(note.isprintable() for note in report["notes"])


def test_the_output_names_its_tables_and_the_flags_that_help(score):
    printed = score([chat(QUESTION, GERMAN) | {"setting": "document"}])
    assert printed.index("By language:") < printed.index("By setting:") < printed.index("document")
    assert "--language_column" in printed
    error = score([{"Kunde": QUESTION, "Bot": GERMAN}], name="log.csv")
    assert "any of the columns completion, response, reply" in error
    assert "--reply_column" in error


def test_flagged_replies_stay_text_in_a_spreadsheet_and_a_terminal(score, tmp_path):
    replies = [
        GERMAN,
        f"{GERMAN}\n{ENGLISH}\nDanach müssen Sie sich auf allen Geräten neu anmelden.",
        f"=HYPERLINK(A1) {ENGLISH}",
        f"{GERMAN}\n\x1b[2J\x1b]0;title\x07",
        "Ja.",
    ]
    printed = score([chat(QUESTION, text) for text in replies], "--flagged", tmp_path / "bad.csv")
    with (tmp_path / "bad.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["file_line"], row["verdict"], row["line"]) for row in rows] == [
        ("2", "wrong_line", ENGLISH),
        ("3", "wrong_language", f"'{replies[2]}"),
        ("4", "degenerate", "\x1b[2J\x1b]0;title\x07"),
    ]
    assert (rows[0]["prompt"], rows[0]["reply"], rows[1]["found"]) == (QUESTION, replies[1], "en")
    assert f"log.jsonl:2: wrong_line: '{ENGLISH}'" in printed
    assert printed.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("row", "flags", "message"),
    [
        ({"text": GERMAN}, [], "Give --reply_column"),
        ({"prompt": QUESTION, "answer": GERMAN, "response": ENGLISH}, [], "may be the reply"),
        ({"completion": GERMAN}, [], "neither a language nor the user's turn"),
        ({"completion": GERMAN}, ["--prompt_column", "asked"], "no column `asked`"),
        ({"completion": GERMAN}, ["--language", "de,fr"], "takes one language"),
        ({"messages": "hello"}, [], "not a list of messages"),
        ({"messages": [turn("narrator", GERMAN)]}, [], "the role 'narrator'"),
        ({"messages": [{"role": "assistant", "body": GERMAN}]}, [], "no `content`"),
        (chat(QUESTION, 7), [], "not text"),
        (chat(QUESTION), [], "no reply left"),
        (chat(QUESTION, GERMAN), ["--flagged", "bad.txt"], "End it in .csv"),
    ],
)
def test_mistakes_get_one_line(score, row, flags, message):
    error = score([row], *flags)
    assert message in error
    assert error.count("\n") == 1


def test_flagged_does_not_overwrite_the_log(score, tmp_path):
    assert "is being scored" in score([chat(QUESTION, GERMAN)], "--flagged", tmp_path / "log.jsonl")
