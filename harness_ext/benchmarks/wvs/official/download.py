"""Reading a few columns of numbers out of a large CSV download, zipped or not."""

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
from harness_ext.io.tables import find_header

MAX_BYTES = 8 * 2**30
_BLOCK = 2**18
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
        header_line, self._separator, header = find_header(path, head, HEADERS, _name)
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
                raise UserError(
                    f"{path} has {len(self.columns)} column names but {len(cells)} cells in its "
                    f"{place} row. Download it again."
                )
        self._width = len(first_cells)
        self.first_row = dict(zip(self.columns, map(str.strip, first_cells), strict=False))

    def _cells(self, line: str) -> list[str]:
        cells = next(csv.reader([line.rstrip("\r\n")], delimiter=self._separator), [])
        return cells if "".join(cells).strip() else []

    def read(self, codes: Sequence[str], decimals: Sequence[str] = ()) -> dict[str, NDArray[Any]]:
        """Return these columns as numbers, with NaN where a cell is empty or a row ends early."""
        if repeated := [name for name in (*codes, *decimals) if self.columns.count(name) > 1]:
            raise UserError(f"{self.path} has two columns named {repeated[0]}. Remove one.")
        try:
            table = self._table(dict.fromkeys(codes, "float32") | dict.fromkeys(decimals, "string"))
            columns = {name: table[name] for name in codes}
            for name in decimals:
                text = compute.utf8_trim_whitespace(table[name])
                columns[name] = compute.replace_substring(text, ",", ".").cast("float64")
        except pa.ArrowInvalid as error:
            if found := _NOT_A_NUMBER.search(str(error)):
                raise UserError(
                    f"{self.path} is a labelled export: {self.columns[int(found[1])]} holds "
                    f"{found[2][:40]!r} in place of a code. Download the CSV with numeric codes, "
                    "not the text edition."
                ) from None
            problem = str(error).partition("\n")[0][:200]
            raise UserError(f"Cannot read {self.path}: {problem}. Check the file.") from None
        # Through a tensor, because an array's own `to_numpy` imports pandas.
        batches = {n: pa.record_batch([c.combine_chunks()], [n]) for n, c in columns.items()}
        return {n: b.to_tensor(True, row_major=False).to_numpy()[:, 0] for n, b in batches.items()}

    def _table(self, types: dict[str, str]) -> Any:
        """Parse the rows as they are if Arrow can, and otherwise a copy with even rows."""
        names = [name if name in types else "" for name in self.columns]
        header = ReadOptions(column_names=names + [""] * (self._width - len(names)))
        convert = ConvertOptions(column_types=types, include_columns=list(types), **_EMPTY_CELLS)
        with self._plain.open("rb", _BLOCK) as file, pa.OSFile(str(self._plain)) as source:
            source.seek(sum(map(len, islice(file, self._skipped))))
            # Allowing for quoted line breaks nearly doubles Arrow's time, so look for them first.
            unpaired = sum((len(line) - len(line.replace(b'"', b""))) % 2 for line in file)
            dialect = ParseOptions(delimiter=self._separator, newlines_in_values=unpaired > 0)
            try:
                if unpaired % 2 == 0:  # Arrow takes all that follows an unclosed quote for a cell.
                    return read_csv(source, header, dialect, convert)
            except pa.ArrowInvalid as error:
                if _NOT_A_NUMBER.search(str(error)):
                    raise
        with self._plain.open(encoding="utf-8", errors="replace", newline="\n") as text:
            lines = (line.replace("\r", "") for line in islice(text, self._skipped, None))
            writer = csv.writer(even := StringIO(), delimiter=self._separator)
            for row in csv.reader(lines, delimiter=self._separator, strict=True):
                cells = [c.strip() if name else "" for name, c in zip(names, row, strict=False)]
                writer.writerow(cells + [""] * (self._width - len(cells)))
        return read_csv(pa.py_buffer(even.getvalue().encode()), header, dialect, convert)


@contextmanager
def open_download(path: Path) -> Iterator[Download]:
    """Open a download, through a temporary copy if it is packed or not UTF-8 with line feeds."""
    try:
        with ExitStack() as stack:
            file: Any = stack.enter_context(path.open("rb"))
            size, suffix, plain = path.stat().st_size, path.suffix.lower(), path
            if suffix == ".gz":
                file = stack.enter_context(gzip.open(file))
            elif suffix == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(file))
                member = _only_csv(path, archive)
                try:
                    file, size = stack.enter_context(archive.open(member)), member.file_size
                except RuntimeError:
                    message = f"{path} has a password or a rare method. Unzip it first."
                    raise UserError(message) from None
            _check_size(path, size)
            encoding = json.detect_encoding(head := file.read(_BLOCK))
            if suffix in (".gz", ".zip") or "utf-8" not in encoding or b"\n" not in head:
                file.seek(0)
                plain = Path(stack.enter_context(TemporaryDirectory()), "download.csv")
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


def _only_csv(path: Path, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [m for m in archive.namelist() if PurePosixPath(m.lower()).match("[!.]*.csv")]
    if len(members) != 1:
        raise UserError(
            f"{path} holds {len(members)} CSV files. Give the CSV edition, or unzip it and name "
            "the files."
        )
    return archive.getinfo(members[0])


def _name(cell: str) -> str:
    """Return a column's name, which spreadsheet editions write as "Q1: Important in life"."""
    return cell.partition(":")[0].strip().upper()
