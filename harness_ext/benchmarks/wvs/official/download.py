"""Reading a few columns of numbers out of a large CSV or Excel download, zipped or not."""

import csv
import gzip
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from io import StringIO, TextIOWrapper
from itertools import islice
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from harness_ext.benchmarks.wvs.official.layouts import HEADERS
from harness_ext.errors import UserError
from harness_ext.io.tables import find_header, find_sheet
from harness_ext.io.workbooks import WORKBOOK_SUFFIXES

MAX_BYTES = 8 * 2**30
SHIFT_REMEDY = "Download it again, and import it as it comes."
_GET_CSV = "Download the CSV edition from worldvaluessurvey.org."
_BLOCK = 2**18
_OTHER_EDITIONS = {
    "Stata": (".dta",),
    "SPSS": (".sav", ".zsav", ".por"),
    "R": (".rds", ".rdata", ".rda"),
    "SAS": (".sas7bdat", ".xpt", ".sas"),
    "an old Excel": (".xls",),
}
_EMPTY_CELLS = {"null_values": ["", " ", "NA"], "strings_can_be_null": True}
_NOT_A_NUMBER = re.compile(r"column #(\d+): .*invalid value '(?!\s*(?:NA)?')(.*)'", re.DOTALL)


class Download:
    """Reads the user's file, `path`, from `plain`, which holds its CSV in UTF-8."""

    def __init__(self, path: Path, plain: Path) -> None:
        self.path, self._plain = path, plain
        with plain.open("rb") as file:
            # Only numbers are read, so the encoding of the text columns does not matter.
            head = file.read(_BLOCK).decode("utf-8-sig", "replace")
            file.seek(max(plain.stat().st_size - _BLOCK, 0))
            tail = file.read().decode(errors="replace")
        header_line, self._separator, header = find_header(path, head, HEADERS, _name, _GET_CSV)
        self.columns = list(map(_name, header))
        while not self.columns[-1]:
            self.columns.pop()
        lines = enumerate(islice(StringIO(head), header_line, None), header_line)
        self._skipped, first = next(((n, s) for n, s in lines if self._cells(s)), (0, ""))
        if not first:
            raise UserError(f"{path} has no rows. Check that it is the right file.")
        rest = islice(StringIO(head), self._skipped, None)  # A quoted cell can span lines.
        first_cells = next(csv.reader(rest, delimiter=self._separator))
        last = next(filter(self._cells, reversed(tail.split("\n"))), first)
        # Some files end each row, but not the header, in a separator.
        for place, cells in [("first", first_cells), ("last", self._cells(last))]:
            if "".join(cells[len(self.columns) :]).strip() or len(cells) < len(self.columns):
                raise self._uneven(cells, f"its {place} row")
        self._width = len(first_cells)
        self.first_row = dict(zip(self.columns, map(str.strip, first_cells), strict=False))

    def _uneven(self, cells: Sequence[str], row: str) -> UserError:
        cause = (
            "a column of row numbers, a lost name or an unquoted separator shifts its columns"
            if len(cells) > len(self.columns)
            else "it is cut short, or a lost cell or an extra name shifts its columns"
        )
        return UserError(
            f"{self.path} has {len(self.columns)} column names but {len(cells)} cells in {row}: "
            f"probably {cause}. {SHIFT_REMEDY}"
        )

    def _cells(self, line: str) -> list[str]:
        cells = next(csv.reader([line.rstrip("\r\n")], delimiter=self._separator), [])
        return cells if "".join(cells).strip() else []

    def read(
        self, codes: Sequence[str], decimals: Sequence[str] = (), any_text: Sequence[str] = ()
    ) -> dict[str, NDArray[Any]]:
        """Return these columns as numbers, with NaN where a cell is empty or a row ends early.

        In a column that is only in `any_text`, all but whole numbers are NaN.
        """
        any_text = [name for name in any_text if name not in (*codes, *decimals)]
        if repeated := [name for name in (*codes, *decimals) if self.columns.count(name) > 1]:
            raise UserError(f"{self.path} has two columns named {repeated[0]}. Remove one.")
        try:
            texts = dict.fromkeys([*decimals, *any_text], "string")
            table = self._table(dict.fromkeys(codes, "float32") | texts)
            columns = {name: table[name] for name in codes}
            for name in any_text:
                digits = compute.extract_regex(table[name], r"^\s*(?P<n>\d+)(?:[.,]0*)?\s*$")
                columns[name] = compute.struct_field(digits, "n").cast("float32")
            for name in decimals:
                text = compute.utf8_trim_whitespace(table[name])
                columns[name] = compute.replace_substring(text, ",", ".").cast("float64")
        except pa.ArrowInvalid as error:
            if found := _NOT_A_NUMBER.search(str(error)):
                raise UserError(
                    f"{self.path} has shifted columns or is a labelled export: "
                    f"{self.columns[int(found[1])]} holds {found[2][:40]!r} in place of a code. "
                    "Download the CSV with numeric codes, not the text edition."
                ) from None
            problem = str(error).partition("\n")[0][:200]
            if problem.endswith("of type double"):
                problem = f"{' or '.join(decimals)} holds more than plain numbers ({problem})"
            raise UserError(f"Cannot read {self.path}: {problem}. Check the file.") from None
        # Through a tensor, because an array's own `to_numpy` imports pandas.
        batches = {n: pa.record_batch([c.combine_chunks()], [n]) for n, c in columns.items()}
        return {n: b.to_tensor(True, row_major=False).to_numpy()[:, 0] for n, b in batches.items()}

    def _table(self, types: dict[str, str]) -> Any:
        """Parse the rows as they are if Arrow can, and otherwise a copy with even rows."""
        names = [name if name in types else "" for name in self.columns]
        # Cells past the last name are read too, as a row that fills one has been shifted.
        spare = [f"spare {number}" for number in range(len(names), self._width)]
        header = ReadOptions(column_names=names + spare)
        types = types | dict.fromkeys(spare, "string")
        convert = ConvertOptions(column_types=types, include_columns=list(types), **_EMPTY_CELLS)
        with self._plain.open("rb", _BLOCK) as file, pa.OSFile(str(self._plain)) as source:
            source.seek(sum(map(len, islice(file, self._skipped))))
            # Allowing for quoted line breaks nearly doubles Arrow's time, so look for them first.
            unpaired = sum((len(line) - len(line.replace(b'"', b""))) % 2 for line in file)
            dialect = ParseOptions(delimiter=self._separator, newlines_in_values=unpaired > 0)
            try:
                if unpaired % 2 == 0:  # Arrow takes all that follows an unclosed quote for a cell.
                    table = read_csv(source, header, dialect, convert)
                    if all(table[name].null_count == len(table) for name in spare):
                        return table
            except pa.ArrowInvalid as error:
                if _NOT_A_NUMBER.search(str(error)):
                    raise
        with self._plain.open(encoding="utf-8", errors="replace", newline="\n") as text:
            lines = (line.replace("\r", "") for line in islice(text, self._skipped, None))
            writer = csv.writer(even := StringIO(), delimiter=self._separator)
            for row in (reader := csv.reader(lines, delimiter=self._separator, strict=True)):
                if "".join(row[len(names) :]).strip():
                    raise self._uneven(row, f"line {self._skipped + reader.line_num}")
                cells = [c.strip() if name else "" for name, c in zip(names, row, strict=False)]
                writer.writerow(cells + [""] * (self._width - len(cells)))
        return read_csv(pa.py_buffer(even.getvalue().encode()), header, dialect, convert)


@contextmanager
def open_download(path: Path) -> Iterator[Download]:
    """Open a download, through a temporary copy unless it is plain UTF-8 CSV with line feeds."""
    try:
        with ExitStack() as stack:
            file: Any = stack.enter_context(path.open("rb"))
            size, suffix, plain = path.stat().st_size, path.suffix.lower(), path
            source: Path | zipfile.Path = path
            _refuse_other_editions(path, [path.name])
            if suffix == ".gz":
                file = stack.enter_context(gzip.open(file))
            elif suffix == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(file))
                member = _only_table(path, archive)
                source = zipfile.Path(archive, member.filename)
                try:
                    file, size = stack.enter_context(archive.open(member)), member.file_size
                except RuntimeError:
                    message = f"{path} has a password or a rare method. Unzip it first."
                    raise UserError(message) from None
            _check_size(path, size)
            encoding = json.detect_encoding(head := file.read(_BLOCK))
            is_workbook = _has_suffix(source.name, WORKBOOK_SUFFIXES)
            is_plain = suffix not in (".gz", ".zip") and "utf-8" in encoding and b"\n" in head
            if is_workbook or not is_plain:
                plain = Path(stack.enter_context(TemporaryDirectory()), "download.csv")
            if is_workbook:
                with plain.open("w", encoding="utf-8", newline="") as copy:
                    csv.writer(copy).writerows(find_sheet(source, HEADERS, _name, _GET_CSV)[1])
            elif not is_plain:
                file.seek(0)
                _copy(path, TextIOWrapper(file, encoding, "replace"), plain, size)
            yield Download(path, plain)
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, csv.Error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read {path}: {reason}. Check the file and the disk.") from None


def _copy(path: Path, text: TextIOWrapper, plain: Path, size: int) -> None:
    from tqdm import tqdm

    progress = tqdm(desc=f"Unpacking {path.name}", total=size, unit="B", unit_scale=True, delay=1)
    with plain.open("wb") as copy, progress:
        while block := text.read(_BLOCK):
            progress.update(copy.write(block.encode()))
            _check_size(path, copy.tell())  # A gzip file does not state its size.


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES >> 30} GiB. Split it.")


def _has_suffix(name: str, suffixes: tuple[str, ...]) -> bool:
    return name.lower().removesuffix(".gz").endswith(suffixes)


def _refuse_other_editions(path: Path, names: Sequence[str]) -> None:
    for edition, suffixes in _OTHER_EDITIONS.items():
        if any(_has_suffix(name, suffixes) for name in names):
            raise UserError(f"{path} is in {edition} format, which is not read. {_GET_CSV}")


def _only_table(path: Path, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    """Find the archive's CSV file or, if it holds no other edition, its workbook."""
    names = [name for name in archive.namelist() if PurePosixPath(name).match("[!.]*")]
    if not (members := [name for name in names if name.lower().endswith(".csv")]):
        _refuse_other_editions(path, names)  # A workbook beside one of these is a codebook.
        members = [name for name in names if name.lower().endswith(WORKBOOK_SUFFIXES)]
    if len(members) != 1:
        remedy = "Unzip it and name the files." if members else _GET_CSV
        raise UserError(f"{path} holds {len(members)} CSV or Excel files. {remedy}")
    return archive.getinfo(members[0])


def _name(cell: str) -> str:
    """Return a column's name, which spreadsheet editions write as "Q1: Important in life"."""
    return cell.partition(":")[0].strip().upper()
