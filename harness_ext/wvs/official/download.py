"""Streaming a few columns of numbers out of a large CSV download, zipped or not."""

import csv
import gzip
import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from io import StringIO
from itertools import islice
from math import nan
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv
from tqdm import tqdm

from harness_ext.errors import UserError
from harness_ext.stats import Floats
from harness_ext.tables import find_header
from harness_ext.wvs.official.layouts import HEADERS

MAX_BYTES = 8 * 2**30
_HEAD_BYTES = 2**20
_BLOCK_BYTES = 2**23
_MISSING = {"", ".", "NA", "NaN"}

Column = tuple[Floats, NDArray[Any]]
"""The distinct values, NaN for an empty cell, and each row's index into them."""


class Download:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as (stream, _):
            head = stream.read(_HEAD_BYTES)
        self._encoding = json.detect_encoding(head)
        # Only numbers are read, so the encoding of the text columns does not matter.
        text = StringIO(head.decode(self._encoding, "replace"), newline=None).read()
        self._header_line, self._separator, self.columns = find_header(path, text, HEADERS, _name)
        lines = islice(StringIO(text), self._header_line, None)
        rows = csv.reader(lines, delimiter=self._separator)
        if not (first := next((row for row in rows if "".join(row).strip()), None)):
            raise UserError(f"{path} has no rows. Check that it is the right file.")
        while not self.columns[-1]:
            self.columns.pop()
        if "".join(first[len(self.columns) :]).strip() or len(first) < len(self.columns):
            raise UserError(
                f"{path} has {len(self.columns)} column names but {len(first)} cells in its first "
                "row. Download it again."
            )
        self._width = len(first)  # Some files end each row, but not the header, in a separator.
        self.first_row = dict(zip(self.columns, map(str.strip, first), strict=False))

    def blocks(self, names: Sequence[str]) -> Iterator[dict[str, Column]]:
        if repeated := [name for name in names if self.columns.count(name) > 1]:
            raise UserError(f"{self.path} has two columns named {repeated[0]}. Remove one.")
        numbers = {name: str(self.columns.index(name)) for name in names}
        with self._open() as (stream, size), self._progress(size) as progress:
            for done, batch in enumerate(self._reader(stream, list(numbers.values()))):
                progress.update(min(_BLOCK_BYTES, size - progress.n))
                if done * _BLOCK_BYTES > MAX_BYTES:  # A gzip file does not state its size.
                    raise self._too_large()
                yield {name: self._column(name, batch[number]) for name, number in numbers.items()}

    def _reader(self, stream: IO[bytes], wanted: list[str]) -> Any:
        def skip_blank(row: Any) -> str:
            return "error" if row.text.strip(f"{self._separator} \t") else "skip"

        return arrow_csv.open_csv(
            stream,
            arrow_csv.ReadOptions(
                block_size=_BLOCK_BYTES,
                skip_rows=self._header_line,
                column_names=list(map(str, range(self._width))),
                encoding=self._encoding.removesuffix("-sig"),
            ),
            arrow_csv.ParseOptions(delimiter=self._separator, invalid_row_handler=skip_blank),
            arrow_csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.dictionary(pa.int32(), pa.binary())),
            ),
        )

    def _column(self, name: str, array: Any) -> Column:
        values = [self._number(name, cell) for cell in array.dictionary.to_pylist()]
        # to_numpy() would import pandas, which takes as long as reading the file.
        return np.array(values), np.from_dlpack(array.indices)

    def _number(self, name: str, cell: bytes) -> float:
        text = cell.decode(errors="replace").strip()
        try:
            return nan if text in _MISSING else float(text.replace(",", "."))
        except ValueError:
            raise UserError(
                f"{self.path} is a labelled export: {name} holds {text[:40]!r} in place of a code. "
                "Download the CSV with numeric codes, not the text edition."
            ) from None

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, int]]:
        """The CSV's bytes, and their number as far as it is known."""
        try:
            with ExitStack() as stack:
                stream: Any = stack.enter_context(self.path.open("rb"))
                size, suffix = self.path.stat().st_size, self.path.suffix.lower()
                if suffix == ".gz":
                    stream = stack.enter_context(gzip.open(stream))
                elif suffix == ".zip":
                    archive = stack.enter_context(zipfile.ZipFile(stream))
                    member = self._only_csv(archive)
                    stream, size = stack.enter_context(archive.open(member)), member.file_size
                if size > MAX_BYTES:
                    raise self._too_large()
                yield stream, size
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException) as error:
            reason = str(getattr(error, "strerror", None) or error)[:100]
            raise UserError(f"Cannot read {self.path}: {reason}. Check the file.") from None

    def _only_csv(self, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
        members = [
            member
            for member in archive.infolist()
            if PurePosixPath(member.filename.lower()).match("[!.]*.csv")
        ]
        if len(members) != 1:
            raise UserError(
                f"{self.path} holds {len(members)} CSV files. Give the CSV edition, or unzip it "
                "and name the files."
            )
        return members[0]

    def _progress(self, size: int) -> Any:
        return tqdm(desc=self.path.name, total=size, unit="B", unit_scale=True, delay=1)

    def _too_large(self) -> UserError:
        return UserError(f"{self.path} is over the limit of {MAX_BYTES >> 30} GiB. Split it.")


def _name(cell: str) -> str:
    """Spreadsheet editions write "Q1: Important in life: Family"."""
    return cell.partition(":")[0].strip().upper()
