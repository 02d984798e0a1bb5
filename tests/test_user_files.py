"""Workbooks, legacy encodings, and tables that are saved as plain text."""

import json
import zipfile

import pytest
from support.workbooks import workbook

from harness_ext import UserError, load_corpus, read_table, read_text
from harness_ext.benchmarks.cci.corpus import Corpus
from harness_ext.cli import main
from harness_ext.io import workbooks
from harness_ext.io.digest import hash_files

HEADER = ["id", "response"]


def read(book, folder):
    book.save(folder / "t.xlsx")
    return read_table(folder / "t.xlsx", HEADER)


def test_a_workbook_as_users_lay_it_out(tmp_path):
    book = workbook(
        Notes=[["Run 3"]],
        Template=[HEADER],
        Old=[HEADER, [0, "hidden"]],
        Replies=[
            [None, "Replies,\nrun 3"],
            [],
            [None, "ID", "Response ", "share", "Group\nname"],
            [None, 1, "é_x000D_\nb", 0.1 + 0.2, "north"],
            [None, 20240102123456, None, 0.125, None, "#DIV/0!"],
            [],
            [None, "007", 3, 1],
        ],
    )
    book["Old"].sheet_state = "hidden"
    book["Replies"]["D5"].number_format = "0%"
    book["Replies"].merge_cells("E4:E5")
    columns = [*HEADER, "share", "group_name"]
    assert [(row.line, *map(row.cells.get, columns)) for row in read(book, tmp_path)] == [
        (4, "1", "é\nb", "0.3", "north"),
        (5, "20240102123456", "", "0.125", "north"),
        (7, "007", "3", "1", ""),
    ]


def test_a_formula_gives_its_saved_result_and_is_refused_without_one(tmp_path):
    with pytest.raises(UserError, match="no saved result in A2"):
        read(workbook(S=[HEADER, ["=1+1", '=""']]), tmp_path)
    with (
        zipfile.ZipFile(tmp_path / "t.xlsx") as old,
        zipfile.ZipFile(tmp_path / "u.xlsx", "w") as new,
    ):
        for name in old.namelist():
            part = old.read(name).replace(b"<v />", b"<v></v>")
            part = part.replace(b"1+1</f><v>", b"1+1</f><v>2").replace(b'"B2"', b'"B2" t="str"')
            new.writestr(name, part)
    assert read_table(tmp_path / "u.xlsx", HEADER)[0].cells == {"id": "2", "response": ""}


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"A": [HEADER, [1, "a"]], "B": [HEADER, [2, "b"]]}, "several sheets: A, B"),
        ({"A": [["id", "reply"], [1, "a"]], "B": []}, "no header row with the columns id, resp"),
        ({"A": [HEADER]}, "no rows"),
        ({"A": [[*HEADER, "ID"], [1, "a", 2]]}, "two columns named id"),
        ({"A": [HEADER, [1, "#NAME?"]]}, "line 2: `response` is the error #NAME"),
    ],
)
def test_bad_workbooks_are_refused_by_cause(tmp_path, sheets, message):
    with pytest.raises(UserError, match=message):
        read(workbook(**sheets), tmp_path)


@pytest.mark.parametrize("limit", ["MAX_CELLS", "MAX_FILE_BYTES"])
def test_a_workbooks_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(workbooks, limit, 3)
    with pytest.raises(UserError, match="over the limit"):
        read(workbook(S=[HEADER, [1, "a"]]), tmp_path)


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls", "t.ods"])
def test_what_is_no_workbook_says_how_to_save_it(tmp_path, name):
    (tmp_path / name).write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600))
    with pytest.raises(UserError, match=r"Save it as \.xlsx"):
        read_table(tmp_path / name, HEADER)


@pytest.mark.parametrize(
    ("name", "codec", "text"),
    [("Shift-JIS", "cp932", "①髙橋の表～"), ("windows-1252", "cp1252", "“Café” costs 3 €")],
)
def test_a_named_encoding_opens_its_files_and_leaves_unicode_alone(
    tmp_path, monkeypatch, name, codec, text
):
    (path := tmp_path / "t.txt").write_text(text, codec)
    with pytest.raises(UserError, match=r"not UTF-8.*--encoding.*lm_eval.*HARNESS_EXT_ENCODING"):
        read_text(path)
    monkeypatch.setenv("HARNESS_EXT_ENCODING", name)
    for encoding in (codec, "utf-8", "utf-8-sig", "utf-16"):
        path.write_text(text, encoding)
        assert read_text(path) == text
    path.write_bytes("é".encode("utf-8-sig") + b"\xb1")
    with pytest.raises(UserError, match="damaged"):
        read_text(path)


def test_only_a_legacy_files_identity_depends_on_the_encoding(tmp_path, monkeypatch):
    (legacy := tmp_path / "legacy.txt").write_text("日本", "cp932")
    (unicode := tmp_path / "unicode.txt").write_text("日本", "utf-8")
    plain = hash_files(unicode)
    monkeypatch.setenv("HARNESS_EXT_ENCODING", "cp1252")
    garbled = hash_files(legacy)
    monkeypatch.setenv("HARNESS_EXT_ENCODING", "cp932")
    assert hash_files(legacy) != garbled
    assert hash_files(unicode) == plain


def test_score_takes_legacy_unicode_and_excel_files_together(tmp_path, capsys):
    text = "今日は天気がとても良いので、近くの公園まで散歩に行きました。"
    for encoding in ("cp932", "utf-8"):
        (tmp_path / f"{encoding}.csv").write_text(f"language,completion\nja,{text}", encoding)
    workbook(S=[["language", "completion"], ["ja", text]]).save(tmp_path / "t.xlsx")
    command = ["score", "confusion", *map(str, tmp_path.iterdir()), "--json"]
    assert main([*command, "--encoding", "sjis"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["replies"], report["nt_ratio"]) == (3, 0)
    assert main(command) == 1
    assert "--encoding" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "name", "message"),
    [
        *(
            (c, "klingon", "not an encoding")
            for c in ["cci", "fit", "run", "wvs import", "score wvs"]
        ),
        ("logitflow", "hex", "not an encoding"),
        ("compare", "iso2022_jp", "cannot be told from UTF-8"),
    ],
)
def test_a_bad_encoding_is_refused_by_name(capsys, command, name, message):
    with pytest.raises(SystemExit):
        main([*command.split(), "--encoding", name])
    assert message in capsys.readouterr().err


SENTENCES = ["節分に豆をまく。", 'Yes, "so".']


@pytest.mark.parametrize(
    "text",
    [
        '節分に豆をまく。\n\nYes, "so".\n',
        'id\ttext\n1\t節分に豆をまく。\n2\t"Yes, ""so""."\n',
        'My list\t\n\t\nSentence\tnote\n節分に豆をまく。\t\n"Yes, ""so""."\tx\n',
        'text\n節分に豆をまく。\n"Yes, ""so""."\n',
        'Text\n節分に豆をまく。\nYes, "so".\n',
        'id,text\n1,節分に豆をまく。\n2,"Yes, ""so""."\n',
        "\n".join(json.dumps({"text": sentence}) for sentence in SENTENCES),
    ],
)
def test_a_table_saved_as_text_gives_its_sentences(tmp_path, text):
    for name in ("ja.txt", "en.txt"):
        (tmp_path / name).write_text(text, "utf-16", newline="\r\n")
    assert Corpus.read(tmp_path / "ja.txt").texts == SENTENCES
    assert load_corpus(tmp_path).texts["ja"] == SENTENCES


def test_a_list_with_a_stray_tab_or_a_columns_name_in_a_sentence_stays_a_list(tmp_path):
    lines = ["Read, question, learn.", "One\ttwo.", '"Hi," she said.', "Four.", "Five."]
    (tmp_path / "t.txt").write_text("\n".join(lines))
    assert Corpus.read(tmp_path / "t.txt").texts == lines


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("番号\t文\n1\t節分に豆をまく。\n", "laid out as a table. Add one, or give --column"),
        ("My list\n\ntext\nOne.\n", "line 3: 'text' may be a header or a sentence"),
        ("Sentences\nOne.\n", "starts with the title 'Sentences'"),
        ("text\tquestion\na\tb\n", "Which column"),
    ],
)
def test_a_text_file_that_may_be_a_table_is_not_guessed_at(tmp_path, text, message):
    (tmp_path / "t.txt").write_text(text, "utf-16")
    with pytest.raises(UserError, match=message):
        Corpus.read(tmp_path / "t.txt")


@pytest.mark.parametrize(
    ("text", "encoding", "cells"),
    [
        ('A.\n"Say ""hi"", B."\n\n"C\nD"\n', "utf-16", ["A.", 'Say "hi", B.', "C\nD"]),
        ('"A, b."\nC.\n', "utf-16", ["A, b.", "C."]),
        ('A, b.\n"""C"""', "utf-8", ["A, b.", '"C"']),
        ('"A."\n"B."\n', "utf-16", None),
        ('"A, b."\nC, d.\n', "utf-16", None),
        ('"A," she said.\n"B\n', "utf-16", None),
        ('"A, b.\nC."\n', "utf-8", None),
    ],
)
def test_a_list_is_unquoted_only_if_excel_quoted_it(tmp_path, text, encoding, cells):
    (tmp_path / "t.txt").write_text(text, encoding, newline="\r\n")
    assert Corpus.read(tmp_path / "t.txt").texts == (cells or text.splitlines())


def test_one_column_keeps_its_commas_unless_they_may_separate_cells(tmp_path):
    (path := tmp_path / "t.csv").write_text('text\nEarly, late.\n3,5 km\n"A; b,c"\n')
    assert Corpus.read(path).texts == ["Early, late.", "3,5 km", "A; b,c"]
    path.write_text("text\n1,Early\n2,Late\n")
    with pytest.raises(UserError, match="more cells than columns"):
        Corpus.read(path)
