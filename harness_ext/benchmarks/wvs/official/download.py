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

import polars as pl

from harness_ext.benchmarks.wvs.official.layouts import HEADERS
from harness_ext.errors import UserError
from harness_ext.io.tables import find_header

MAX_BYTES = 8 * 2**30
_BLOCK = 2**18


class Download:
    """`path` is the user's file, and `plain` its CSV in UTF-8."""

    def __init__(self, path: Path, plain: Path) -> None:
        self.path, self._plain = path, plain
        with plain.open("rb") as file:
            # Only numbers are read, so the encoding of the text columns does not matter.
            head = file.read(_BLOCK).decode("utf-8-sig", "replace")
            file.seek(max(plain.stat().st_size - _BLOCK, 0))
            tail = file.read().decode(errors="replace")
        self._header_line, self._separator, header = find_header(path, head, HEADERS, _name)
        self.columns = list(map(_name, header))
        while not self.columns[-1]:
            self.columns.pop()
        lines = enumerate(islice(StringIO(head), self._header_line, None), self._header_line)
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

    def read(self, codes: Sequence[str], decimals: Sequence[str] = ()) -> pl.DataFrame:
        """These columns as numbers, null where a cell is empty."""
        if repeated := [name for name in (*codes, *decimals) if self.columns.count(name) > 1]:
            raise UserError(f"{self.path} has two columns named {repeated[0]}. Remove one.")
        types: dict[str, Any] = dict.fromkeys(codes, pl.Float32)
        names = {self.columns.index(name): name for name in (*codes, *decimals)}
        schema = [names.get(number, f"unused {number}") for number in range(self._width)]
        try:
            rows = pl.scan_csv(
                self._plain,
                has_header=False,
                separator=self._separator,
                skip_lines=self._skipped,
                schema={name: types.get(name, pl.String) for name in schema},
                null_values="NA",
                encoding="utf8-lossy",
                truncate_ragged_lines=True,
                glob=False,
            )
            numbers = pl.col(decimals).str.strip_chars().str.replace(",", ".").cast(pl.Float64)
            return rows.select(*map(pl.col, codes), numbers).collect()
        except pl.exceptions.PolarsError as error:
            problem = str(error).partition("\n")[0][:200]
        if found := re.search(r"parse `(.*)` as .* column '(\w+)'", problem):
            raise UserError(
                f"{self.path} is a labelled export: {found[2]} holds {found[1][:40]!r} in place of "
                "a code. Download the CSV with numeric codes, not the text edition."
            )
        raise UserError(f"Cannot read {self.path}: {problem}. Check the file.")


@contextmanager
def open_download(path: Path) -> Iterator[Download]:
    """A file that is packed, or not in UTF-8 with line feeds, is read through a temporary copy."""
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
                    raise UserError(
                        f"{path} has a password or a rare method. Unzip it first."
                    ) from None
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
    members = [
        m for m in archive.infolist() if PurePosixPath(m.filename.lower()).match("[!.]*.csv")
    ]
    if len(members) != 1:
        raise UserError(
            f"{path} holds {len(members)} CSV files. Give the CSV edition, or unzip it and name "
            "the files."
        )
    return members[0]


def _name(cell: str) -> str:
    """Spreadsheet editions write "Q1: Important in life: Family"."""
    return cell.partition(":")[0].strip().upper()
