import csv
import gzip
import json
import random
import subprocess
import sys
import zipfile
from collections import defaultdict

import numpy as np
import pytest

from harness_ext.benchmarks.wvs.items import DATA, item_codes, item_column
from harness_ext.benchmarks.wvs.official.counting import import_files
from harness_ext.benchmarks.wvs.survey_table import load_table
from harness_ext.cli import main
from harness_ext.errors import UserError

YES_NO = {f"Q{n}" for n in [*range(18, 27), 151, *range(165, 169)]}
# The country column, the item list's column of variable names, the waves and the separator.
LAYOUTS = {
    "pooled": ("B_COUNTRY", "question", {"7"}, ","),
    "country": ("B_COUNTRY", "question", {"7"}, ";"),
    "wave6": ("V2", "wave6", {"6"}, ";"),
    "wave5": ("V2", "wave5", {"5"}, ";"),
    "time_series": ("S003", "time_series", {"5", "6", "7"}, ","),
}


def rows_of(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def counted():
    return [row for row in rows_of(DATA / "answer_shares.csv.gz") if row["count"]]


def synthesise(path, layout, counted, header=None):
    """Write respondents who give the bundled counts, and return those rows of the table."""
    country_column, names, waves, separator = LAYOUTS[layout]
    countries = {"JPN"} if layout == "country" else {"JPN", "USA", "BRA", "KOR", "AND", "NIR"}
    columns = {i: c for i, c in item_column(names).items() if not header or c in header}
    used = [
        row
        for row in counted
        if row["wave"] in waves and row["country_iso3"] in countries and row["question"] in columns
    ]
    samples = defaultdict(lambda: defaultdict(list))
    for row in used:
        item, code = row["question"], int(row["option"])
        if layout == "time_series":
            code = 2 - code if item in YES_NO else 11 - code if item == "Q108" else code
        samples[row["wave"], row["country_code"]][columns[item]] += [code] * int(row["count"])
    wave_column = {"wave5": ["V1"], "wave6": ["V1"], "time_series": ["S002VS"]}.get(layout, [])
    header = header or [country_column, *wave_column, *columns.values()]
    lines = [separator.join(f'"{name}"' for name in header)]
    for (wave, country), answers in samples.items():
        people = max(map(len, answers.values())) + 3
        table = {name: [*codes, *[-2] * (people - len(codes))] for name, codes in answers.items()}
        table |= {country_column: [country] * people} | dict.fromkeys(wave_column, [wave] * people)
        cells = zip(*(map(str, table.get(name, [-4] * people)) for name in header), strict=True)
        lines += [separator.join(row) + ";" * (layout == "country") for row in cells]
    path.write_text("\n".join(lines), "utf-8-sig" if separator == ";" else "utf-8")
    return used


def assert_same_shares(table, expected):
    def key(row):
        return row["wave"], row["country_iso3"], row["question"], row["option"]

    found = {key(row): row for row in rows_of(table) if row["count"] != "0"}
    expected = {key(row): row for row in expected if row["count"] != "0"}
    assert found.keys() == expected.keys()
    assert len(found) > 200
    for cell, row in expected.items():
        assert found[cell]["count"] == row["count"]
        assert abs(float(found[cell]["share"]) - float(row["share"])) < 1e-7


@pytest.mark.parametrize("layout", LAYOUTS)
def test_respondents_made_from_the_bundled_counts_import_back(tmp_path, counted, layout):
    expected = synthesise(tmp_path / "in.csv", layout, counted)
    import_files([tmp_path / "in.csv"], tmp_path / "out.csv.gz")
    assert_same_shares(tmp_path / "out.csv.gz", expected)


@pytest.mark.parametrize(
    ("layout", "name"),
    [
        ("country", "wave7_country_header.csv"),
        ("wave6", "wave6_country_header_resaved.csv"),
        ("time_series", "time_series_header_resaved.csv"),
    ],
)
def test_the_same_under_real_headers_and_zipped(tmp_path, counted, reference, layout, name):
    line = (reference / "wvs/layouts" / name).read_text("utf-8-sig").strip()
    header = line.replace('"', "").replace(";", ",").strip(",").split(",")
    expected = synthesise(tmp_path / "in.csv", layout, counted, header)
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        archive.write(tmp_path / "in.csv", "WVS/data.CSV")
        archive.writestr("__MACOSX/._data.csv", "")
    import_files([tmp_path / "in.zip"], tmp_path / "out.csv")
    assert_same_shares(tmp_path / "out.csv", expected)


def run_import(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "in.csv").write_bytes(text.encode(encoding))
    import_files([tmp_path / "in.csv"], tmp_path / "out.csv", **options)
    return (tmp_path / "out.csv").read_text()


CLEAN = "B_COUNTRY,W_WEIGHT,Q1,Q241,TOWN\n392,0.5,1,0,é\n392,1.5,2,10,b\n909,1,-1,3,c\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), "utf-8-sig"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (CLEAN.replace("\n", "\r"), "cp1252"),
        ("World Values Survey\n\n" + CLEAN.lower().replace("\n", "\n,,,,\n\n,,\n"), "utf-8"),
        (CLEAN.replace("\n", ",\n"), "utf-8"),
        (CLEAN.replace("Q1,", "Q1: Family,").replace(",2,", ", 2.0,").replace("-1", " "), "utf-8"),
        (CLEAN.replace("-1", "NA").replace("é", '"two\nlines"'), "utf-8"),
    ],
)
def test_files_as_users_save_them(tmp_path, text, encoding):
    clean = run_import(tmp_path, CLEAN, weighted=True)
    assert "2,7,JPN,all,Q1,2,1,0.75,1.6,1" in clean
    assert "2,7,JPN,all,Q241,10,1,1.0,1.0,1" in clean
    assert "2,7,NIR,all,Q241,3,1," in clean
    assert run_import(tmp_path, text, encoding, weighted=True) == clean


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("B_COUNTRY,Q1P\n392,4\n", {}, "inverted edition"),
        ("B_COUNTRY,Q1\n392,Very important\n", {}, "labelled export: Q1"),
        ("B_COUNTRY,Q1\nJapan,1\n", {}, "labelled export: B_COUNTRY"),
        ('B_COUNTRY,Q1,TOWN\n392,1,a\n392,1,"b\n392,1,c\n', {}, "Cannot read"),
        ("B_COUNTRY,Q1,Q2\n392,1,1\n392\n392,1,Agree\n", {}, "labelled export: Q2"),
        ("B_COUNTRY,Q1\n392,5\n", {}, "Q1 holds the code 5"),
        ("S003,S002VS,F050\n392,7,2\n", {}, "F050 holds the code 2"),
        ("B_COUNTRY,Q1\n392,1\n,2\n", {}, "1 respondents have no country"),
        ("B_COUNTRY,Q1,Q2\n392,1,1\n392,1", {}, "2 cells in its last row"),
        ("B_COUNTRY,Q1\n392,1,1\n", {}, "2 column names but 3"),
        ("B_COUNTRY,Q1,Q1\n392,1,1\n", {}, "two columns named Q1"),
        ("B_COUNTRY,Q1\n", {}, "no rows"),
        ("V2,V4\n392,1\n", {}, "Add --wave 5"),
        ("V2,V4,V203A\n392,1,1\n", {"wave": 5}, "both wave 5 and wave 6"),
        ("V1,V2,V4\n4,392,1\n", {"wave": 5}, "from wave 4"),
        ("S003,S002VS,A001\n392,4,1\n", {}, "No respondent of waves 5 to 7"),
        ("B_COUNTRY,Q1\n392,1\n", {"weighted": True}, "no column W_WEIGHT"),
        ("B_COUNTRY,W_WEIGHT,Q1\n392,-4,1\n", {"weighted": True}, "have no weight"),
        ("B_COUNTRY,W_WEIGHT,Q1\n392,n/a,1\n", {"weighted": True}, "W_WEIGHT holds more.*n/a"),
        (CLEAN, {"by": ["income"]}, "Cannot select by income"),
        (CLEAN, {"where": [("age", "young")]}, "such as 18-29"),
        ("a,b\n1,2\n", {}, "B_COUNTRY, S003, V2"),
    ],
)
def test_bad_files_are_refused_by_name_and_nothing_is_lost(tmp_path, text, options, message):
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(UserError, match=message):
        run_import(tmp_path, text, **options)
    assert (tmp_path / "out.csv").read_text() == "earlier"


@pytest.mark.parametrize(
    ("row", "even"),
    [
        ("392,2", "392,2,,"),
        ("392,2,1,a\rb", "392,2,1,ab"),
        ("392,2,1,é,,", "392,2,1,é"),
        ("392,2,  ,é", "392,2,,é"),
    ],
)
def test_a_ragged_row_counts(tmp_path, row, even):
    text = 'B_COUNTRY,Q1,Q2,TOWN\n392,1,1,"a\nb"\n{}\n392,1,1,é\n'
    table = run_import(tmp_path, text.format(row), "cp1252")
    assert "JPN,all,Q1,2,1,0.33333333,3.0,0" in table
    assert table == run_import(tmp_path, text.format(even))


def test_quoted_line_breaks_across_arrows_blocks(tmp_path):
    rows = ('392,1,"a\n392,2,' + "b" * 50 + '"\n') * 50_000
    table = run_import(tmp_path, f"B_COUNTRY,Q1,TOWN\n{rows}392,1,c\n")
    assert "JPN,all,Q1,1,50001,1.0," in table


@pytest.mark.parametrize(("weight", "share"), [(2e-5, "0.00002"), (1.5e-7, "1.5e-7")])
def test_how_tiny_shares_are_written(tmp_path, weight, share):
    text = f"B_COUNTRY,W_WEIGHT,Q1\n392,{weight},1\n392,1,2\n"
    assert f"Q1,1,1,{share},1.0,1\n" in run_import(tmp_path, text, weighted=True)


def test_pandas_is_not_imported(tmp_path):
    (tmp_path / "in.csv").write_text(CLEAN.replace("\n909", "\n,\n909"), "utf-8")
    code = (
        "import sys; from harness_ext.cli import main; "
        "status = main('wvs import in.csv -o out.csv --weighted'.split()); "
        "sys.exit(status or 'pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_a_sample_is_not_counted_twice_nor_a_download_overwritten(tmp_path):
    run_import(tmp_path, CLEAN)
    with pytest.raises(UserError, match="Wave 7 of JPN is in both"):
        import_files([tmp_path / "in.csv"] * 2, tmp_path / "out.csv")
    with pytest.raises(UserError, match="one of the downloads"):
        import_files([tmp_path / "in.csv"], tmp_path / "in.csv")


def test_weighted_groups_equal_a_plain_average(tmp_path):
    rng = random.Random(0)
    people = np.array(
        [
            (
                392,
                rng.uniform(0.2, 3),
                rng.choice([1, 2, -2]),
                rng.randint(16, 90),
                rng.randint(0, 8),
                rng.randint(1, 4),
            )
            for _ in range(900)
        ]
    )
    lines = [",".join(map(str, person)) for person in people]
    text = "\n".join(["B_COUNTRY,W_WEIGHT,Q260,Q262,Q275,Q1", *lines])
    _, weight, sex, age, education, answer = people.T

    def check(group, members):
        survey = load_table(tmp_path / "out.csv", group).survey()
        chose = answer[members, None] == item_codes()["Q1"]
        weights = weight[members]
        assert survey.shares["Q1"][0] == pytest.approx(np.average(chose, 0, weights), abs=1e-7)
        assert survey.sizes["Q1"][0] == pytest.approx(sum(weights) ** 2 / sum(weights**2), abs=0.1)

    run_import(tmp_path, text, weighted=True, by=["age", "sex"])
    check([], age > 0)
    check(["Under_30", "female"], (sex == 2) & (age < 30))
    with pytest.raises(UserError, match="has no group women"):
        load_table(tmp_path / "out.csv", ["women"])
    run_import(tmp_path, text, weighted=True, where=[("age", "20-40")], by=["education"])
    check([], (age >= 20) & (age <= 40))
    check(["higher_education"], (age >= 20) & (age <= 40) & (education >= 5))


def test_command_reports_coverage_and_its_table_scores(tmp_path, capsys):
    (tmp_path / "in.csv").write_text("B_COUNTRY,Q1,Q165\n300,1,1\n300,1,2\n300,9,2\n")
    (tmp_path / "replies.csv").write_text('id,response\nQ165,"{1: 75%, 2: 25%}"\n')
    table = str(tmp_path / "out.csv")
    assert main(["wvs", "import", str(tmp_path / "in.csv"), "-o", table, "--skip_invalid"]) == 0
    printed = capsys.readouterr().out
    assert "2 of 144" in printed
    assert "left out for invalid codes: 1 (1 of Q1)" in printed
    main(
        [
            "score",
            "wvs",
            str(tmp_path / "replies.csv"),
            "--survey",
            table,
            "--country",
            "Greece",
            "--json",
        ]
    )
    assert json.loads(capsys.readouterr().out)["alignment"] == 0.75
