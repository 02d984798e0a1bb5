import csv
import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_ext.errors import UserError
from harness_ext.io import files
from harness_ext.io.tables import read_table

CLEAN = 'id,response\nQ1,"é, b\nc"\nQ2,d\n'


def read(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [(row.text("id"), row.text("response")) for row in read_table(path, ["id", "response"])]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        'ID; Response ;\nQ1;"é, b\nc";\n;;\n\nQ2;d;\n',
        'Replies, run 3\n\nresponse\tnote\tid\n"é, b\nc"\t\tQ1\nd\tx\tQ2',
        '{"id": "Q1", "response": "é, b\\nc"}\n\n{"ID": "Q2", "Response": "d"}\n',
        '[\n {"id": "Q1", "response": "é, b\\nc"},\n {"id": "Q2", "response": "d"}\n]',
    ],
)
def test_files_as_users_save_them(tmp_path, content):
    assert read(tmp_path, content) == [("Q1", "é, b\nc"), ("Q2", "d")]


def test_gzip(tmp_path):
    assert read(tmp_path, gzip.compress(CLEAN.encode()), "t.csv.gz") == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows"),
        ("id,reply\nQ1,a", "columns id, response"),
        ("id,response\n", "no rows"),
        ("id,response,Response\nQ1,a,b", "two columns named response"),
        ("id,response\nQ1,{1: 5, 2: 5}", "line 2: more cells than columns"),
        ('id,response\nQ1,a\nQ2,"b\nQ3,c', "line 3: unexpected end"),
        ('{"id": "Q1", "response": "a"}\n{"id": "Q2", "resp', "line 2: not valid JSON"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
    ],
)
def test_bad_files_are_refused_by_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_size_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    with pytest.raises(UserError, match="over the limit"):
        read(tmp_path, gzip.compress(CLEAN.encode() * 100), "t.csv.gz")


@given(
    st.lists(st.text("ab,;\t|\"'\n{}日 ").map(lambda text: f"<{text}>"), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_whatever_csv_writes_is_read_back(tmp_path_factory, replies, separator):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "response"), *enumerate(replies)])
    assert [row.text("response") for row in read_table(path, ["id", "response"])] == replies


def test_a_leading_empty_column_does_not_hide_the_separator(tmp_path):
    (tmp_path / "t.tsv").write_text("\ttext\n0\tOne, two.\n")
    assert [row.text("text") for row in read_table(tmp_path / "t.tsv", ["text"])] == ["One, two."]
