"""Downloads that are shifted, or of another edition, and the education bands of each layout."""

import csv
import random
import zipfile

import pytest
from support.workbooks import workbook

from harness_ext.benchmarks.wvs.items import item_codes, item_column
from harness_ext.benchmarks.wvs.official.counting import import_files
from harness_ext.cli import main
from harness_ext.errors import UserError

CODES = {column: item_codes()[item] for item, column in item_column("wave6").items()}
HEADER = ["V1", "V2", *(f"V{n}" for n in range(4, 250))]


def respondents(count, country=392, header=HEADER, codes=CODES):
    rng, fixed = random.Random(0), {"V1": [6], "V2": [country], "B_COUNTRY": [country]}
    fixed |= dict.fromkeys(["V241", "Q261"], range(1930, 1995))
    scales = [fixed.get(name) or codes.get(name, (1, 2, 3, 4)) for name in header]
    return [[rng.choice(scale) for scale in scales] for _ in range(count)]


def run(folder, header, rows, **options):
    with (folder / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return import_files([folder / "in.csv"], folder / "out.csv", **options)


def refusal(folder, header, rows, **options):
    """Check that a file is refused alike with and without --skip_invalid, and return why."""
    messages = set()
    for skip_invalid in (False, True):
        with pytest.raises(UserError, match="shift") as error:
            run(folder, header, rows, skip_invalid=skip_invalid, **options)
        messages.add(str(error.value))
    [message] = messages
    assert "skip_invalid" not in message
    assert not (folder / "out.csv").exists()
    return message


def lose(row, at=2):
    return [*row[:at], *row[at + 1 :], ""]


def gain(row, at=2):
    return [*row[:at], 1, *row[at:-1]]


def in_rows(numbers, change):
    return lambda rows: [change(row) if n in numbers else row for n, row in enumerate(rows)]


EVERY = range(400)
SHIFTS = {
    "a cell lost": in_rows(EVERY, lose),
    "a cell gained": in_rows(EVERY, gain),
    "only the late columns": in_rows(EVERY, lambda row: lose(row, HEADER.index("V120"))),
    "a few columns": in_rows(EVERY, lambda row: gain(lose(row, 22), 24)),
    "a block of rows": in_rows(range(200, 215), lose),
    "one row": in_rows([77], gain),
    "one row that is short": in_rows([77], lambda row: lose(row)[:-1]),
    "one row that is long": in_rows([77], lambda row: [*gain(row, 240), 1]),
    "a long row among trailing separators": lambda rows: [
        [*gain(row, 240), 1] if n == 77 else [*row, ""] for n, row in enumerate(rows)
    ],
    "two cells lost": in_rows(EVERY, lambda row: lose(lose(row, 125), 125)),
    "row numbers": lambda rows: [[n, *row] for n, row in enumerate(rows, 1)],
    "an extra name": lambda rows: [row[:-1] for row in rows],
}


@pytest.mark.parametrize("shift", SHIFTS)
def test_a_shifted_file_is_refused_whatever_the_flags(tmp_path, shift):
    refusal(tmp_path, HEADER, SHIFTS[shift](respondents(400)))


@pytest.mark.parametrize("shift", [lose, gain])
@pytest.mark.parametrize("place", [0, 12, 60, 130])
@pytest.mark.parametrize(
    ("name", "variables"),
    [("wave6_country_header_resaved.csv", "wave6"), ("wave7_country_header.csv", "question")],
)
def test_shifts_under_real_headers(tmp_path, reference, name, variables, place, shift):
    line = (reference / "wvs/layouts" / name).read_text("utf-8-sig").strip()
    header = line.replace('"', "").replace(";", ",").split(",")
    codes = {column: item_codes()[item] for item, column in item_column(variables).items()}
    rows = respondents(100, header=header, codes=codes)
    refusal(tmp_path, header, [shift(row, place) for row in rows])
    assert not run(tmp_path, header, rows).invalid


@pytest.mark.parametrize("shift", ["a cell lost", "a cell gained", "a block of rows"])
def test_invalid_codes_show_a_shift_in_a_file_with_no_year_of_birth(tmp_path, shift):
    header = HEADER[:220]
    message = refusal(tmp_path, header, SHIFTS[shift](respondents(400, header=header)))
    assert "invalid codes" in message


def test_one_row_with_several_invalid_codes_is_a_shift(tmp_path):
    rows = [[392, 1, 2, 3], [392, 7, 10, 5], [392, 1, 2, 3]]
    assert "respondent 2 has" in refusal(tmp_path, ["B_COUNTRY", "Q1", "Q2", "Q3"], rows)


def test_labels_and_years_near_the_year_of_birth_are_no_shift(tmp_path):
    rows = [[392, 1, "Male", -2, 2019], [392, 2, "Female", 1980, 2019], [392, 2, "", "", 2019]]
    result = run(tmp_path, ["B_COUNTRY", "Q1", "Q260", "Q261", "A_YEAR"], rows)
    assert result.coverage[0].respondents == 3


def test_another_wave_is_refused(tmp_path):
    header = [name for name in HEADER if name != "V1"]
    assert "Check --wave" in refusal(tmp_path, header, respondents(50, header=header), wave=5)


def test_one_bad_country_is_not_lost_in_a_pooled_file(tmp_path):
    rows = respondents(1000) + respondents(60, country=840)
    for row in rows[-60::6]:
        row[2] = 7
    assert "Remove V4 only if the codebook" in refusal(tmp_path, HEADER, rows)


def test_one_bad_run_of_rows_is_not_lost_in_its_country(tmp_path):
    rows = [[392, 7 if 500 <= n < 530 else 1] for n in range(1000)]
    assert "7 for respondent 501" in refusal(tmp_path, ["B_COUNTRY", "Q1"], rows)


@pytest.mark.parametrize(
    ("trait", "column"), [("sex", "Q260"), ("age", "Q262"), ("education", "Q275")]
)
def test_a_trait_that_holds_birth_years_is_refused(tmp_path, trait, column):
    rows = [[392, 1, 1950 + n] for n in range(20)]
    assert column in refusal(tmp_path, ["B_COUNTRY", "Q1", column], rows, by=[trait])


def test_a_shift_does_not_pass_for_an_early_wave(tmp_path):
    rows = [[7, 392, 1], [2, 7, 392], [7, 392, 1]]
    assert "S003 holds 7" in refusal(tmp_path, ["S002VS", "S003", "A001"], rows)


def test_stray_codes_and_named_row_numbers_still_import(tmp_path):
    rows = respondents(400)
    for number in range(0, 400, 150):
        rows[number][2] = 9
    rows[7][3:8] = [99] * 5
    header, rows = ["", *HEADER], [[n, *row] for n, row in enumerate(rows, 1)]
    with pytest.raises(UserError, match=r"code 9 in 3 of 400 rows.*--skip_invalid"):
        run(tmp_path, header, rows)
    result = run(tmp_path, header, rows, skip_invalid=True)
    assert result.invalid == {"Q1": 3, "Q2": 1, "Q3": 1, "Q4": 1, "Q5": 1, "Q6": 1}
    assert (result.sources[0].respondents, result.sources[0].dropped) == (396, 4)
    table = (tmp_path / "out.csv").read_text()
    run(tmp_path, header, [row for n, row in enumerate(rows) if n not in (0, 7, 150, 300)])
    assert table == (tmp_path / "out.csv").read_text()


def test_scattered_shifted_rows_are_too_many_to_skip(tmp_path):
    rows = [[392, 1, 1] if n % 50 else [392, 7, 1] if n % 100 else [392, 1, 7] for n in range(400)]
    assert "8 rows of one sample" in refusal(tmp_path, ["B_COUNTRY", "Q1", "Q2"], rows)


@pytest.mark.parametrize(
    ("trait", "column", "code"),
    [("age", "Q262", 999), ("age", "Q262", 1975), ("sex", "Q260", 9), ("education", "Q275", 99)],
)
def test_an_impossible_trait_is_an_invalid_code(tmp_path, trait, column, code):
    header = ["B_COUNTRY", "Q1", column]
    rows = [[392, 1, 40 if trait == "age" else 1], [392, 2, code]]
    with pytest.raises(UserError, match=f"{code} in 1 of 2 rows, which is no {trait}"):
        run(tmp_path, header, rows, by=[trait])
    assert run(tmp_path, header, rows, by=[trait], skip_invalid=True).invalid == {column: 1}


@pytest.mark.parametrize(
    "header",
    [
        ["A_WAVE", "B_COUNTRY", "Q1", "Q275", "Q275R"],
        ["S002VS", "S003", "A001", "X025A_01", "X025R"],
    ],
)
def test_education_must_agree_with_its_recoded_column(tmp_path, header):
    rows = [[7, 392, 1, *codes] for codes in enumerate([1, 1, 1, 2, 2, 3, 3, 3, 3])]
    rows += [[7, 392, 1, -2, 1], [7, 392, 1, 4, -2]]
    shifted = [*rows, [7, 392, 1, 3, 1]]
    assert "disagrees" in refusal(tmp_path, header, shifted, by=["education"])
    assert len(run(tmp_path, header, rows, by=["education"]).groups) == 4
    assert len(run(tmp_path, header, shifted, by=["education"], trust_education=True).groups) == 4


def test_a_large_sample_with_an_empty_level_of_education_is_suspect(tmp_path):
    header = ["V1", "V2", "V4", "V248"]
    rows = [[6, country, 1, 1 + n % top] for country, top in [(392, 9), (840, 5)] for n in EVERY]
    message = refusal(tmp_path, header, rows, by=["education"])
    assert "country 840 in wave 6 higher_education" in message
    files = [str(tmp_path / "in.csv"), "-o", str(tmp_path / "out.csv")]
    assert main(["wvs", "import", *files, "--by", "education", "--trust_education"]) == 0


@pytest.mark.parametrize(("wave", "column"), [(5, "V238"), (6, "V248")])
def test_education_bands_are_the_same_in_the_time_series(tmp_path, wave, column):
    # From no formal education to a degree: the wave file's code, X025 and X025R.
    x025, x025r = [-3, 1, 2, 3, 4, 5, 6, 7, 8], [-3, 1, 1, 2, 2, 2, 2, 3, 3]
    people = [level for level in range(9) for _ in range(2**level)]
    rows = [[wave, 840, n + 1, 1] for n in people]
    run(tmp_path, ["V1", "V2", column, "V4"], rows, by=["education"])
    table = (tmp_path / "out.csv").read_text()
    assert f"USA,lower_education,Q1,1,{1 + 2 + 4 + 8 + 32}," in table
    assert f"USA,middle_education,Q1,1,{16 + 64}," in table
    rows = [[wave, 840, x025[n], x025r[n], 1] for n in people] + [[7, 840, -4, 2, 1]]
    run(tmp_path, ["S002VS", "S003", "X025", "X025R", "A001"], rows, by=["education"])
    series = (tmp_path / "out.csv").read_text()
    assert series.startswith(table)
    assert "2,7,USA,middle_education,Q1,1,1," in series
    with pytest.raises(UserError, match="no column X025 for the education"):
        run(tmp_path, ["S002VS", "S003", "X025R", "A001"], [[wave, 840, 2, 1]], by=["education"])


def zipped(path):
    with zipfile.ZipFile(archive := path.with_name("download.zip"), "w") as file:
        file.write(path, f"WVS/{path.name}")
        file.writestr("WVS/codebook.pdf", "")
    return archive


@pytest.mark.parametrize(
    ("suffix", "edition"),
    [
        *[("dta", "Stata"), ("dta.gz", "Stata"), ("SAV", "SPSS"), ("rds", "R"), ("RData", "R")],
        *[("sas7bdat", "SAS"), ("xls", "an old Excel")],
    ],
)
def test_other_editions_are_named(tmp_path, suffix, edition):
    (path := tmp_path / f"WV7.{suffix}").write_bytes(bytes(range(256)))
    for download in (path, zipped(path)):
        with pytest.raises(UserError, match=f"in {edition} format.*Download the CSV edition"):
            import_files([download], tmp_path / "out.csv")


def test_the_excel_edition_gives_the_csv_editions_table(tmp_path):
    rows = [[392, 0.5, 1, "a\nb"], [392, 1.5, 2, None], [840, 1, None, "c"], [840, 1, 4, "d"]]
    run(tmp_path, ["B_COUNTRY", "W_WEIGHT", "Q1", "TOWN"], rows, weighted=True)
    header = ["B_COUNTRY: ISO 3166-1", "W_WEIGHT: Weight", "Q1: Important in life: Family", "TOWN"]
    workbook(About=[["Cite us"]], Data=[["WVS"], [], header, *rows]).save(tmp_path / "WV7.xlsx")
    for download in (tmp_path / "WV7.xlsx", zipped(tmp_path / "WV7.xlsx")):
        import_files([download], tmp_path / "excel.csv", weighted=True)
        assert (tmp_path / "excel.csv").read_text() == (tmp_path / "out.csv").read_text()
