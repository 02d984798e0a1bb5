"""The one reader for users' tables: CSV with any common separator, JSON (Lines), Excel, Parquet."""

import ast
import csv
import io
import json
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from harness_ext.errors import UserError
from harness_ext.io.files import MAX_FILE_BYTES, read_text
from harness_ext.io.workbooks import WORKBOOK_SUFFIXES, ErrorCell, Grid, read_sheets

Layouts = Sequence[Sequence[str]]

_SEPARATORS = ",;\t|"
_HEADER_SEARCH_LINES = 50
_ADD_HEADER = "Add one."
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
_SEPARATING_COMMA = re.compile(r",(?! +\S)(?!(?<=\d,)\d)")  # Not as in "a, b" or "3,5".
OPENS_AS_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')


@dataclass(frozen=True, slots=True)
class Row:
    """A table's row, with lower-case column names."""

    cells: dict[str, Any]
    path: Path
    line: int
    written: tuple[Iterable[str], Iterable[Any]] = ((), ())

    def as_written(self) -> list[tuple[str, Any]]:
        """Return the cells with their columns' names as the file spells them."""
        return list(zip_longest(*self.written))

    def error(self, problem: str) -> UserError:
        return UserError(f"{self.path}, line {self.line}: {problem}")

    def has(self, column: str) -> bool:
        value = self.cells.get(column)
        return bool(value.strip()) if isinstance(value, str) else value is not None

    def text(self, column: str) -> str:
        """Return a cell as stripped text, and refuse one that is empty or holds several values."""
        if not self.has(column):
            raise self.error(f"`{column}` is empty. Fill it in or remove the row.")
        value = self.cells[column]
        if isinstance(value, list | dict):
            raise self.error(f"`{column}` holds several values. Give one.")
        return str(value).strip()

    def number(self, column: str) -> float:
        """Parse a cell as a number, with a decimal point or comma."""
        text = self.text(column)
        try:
            return float(unicodedata.normalize("NFKC", text).replace(",", ".").replace("−", "-"))
        except ValueError:
            raise self.error(f"`{column}` is {text!r}. Give a plain number.") from None

    def texts(self, column: str) -> tuple[str, ...]:
        """Parse a cell as a list: in JSON's or Python's notation, or as `a|b|c`."""
        values = self.cells.get(column)
        if not isinstance(values, list):
            text = self.text(column)
            try:
                values = ast.literal_eval(text) if text.startswith("[") else text.split("|")
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                values = None
        if not isinstance(values, list) or any(not isinstance(v, str | int) for v in values):
            raise self.error(f'`{column}` is not a list. Write it as ["a", "b"] or a|b.')
        return tuple(str(value).strip() for value in values)


def read_table(path: Path, *layouts: Sequence[str], remedy: str = _ADD_HEADER) -> list[Row]:
    """Read the non-empty rows. The header is the first row with all of a layout's columns."""
    if path.suffix.lower() == ".parquet":
        return _not_empty(path, _parquet_rows(path))
    if path.name.lower().removesuffix(".gz").endswith(WORKBOOK_SUFFIXES):
        return _not_empty(path, _sheet_rows(path, layouts, remedy))
    if path.suffix.lower() in _OTHER_SPREADSHEETS:
        raise UserError(f"{path} is in a format that is not read. Save it as .xlsx or CSV.")
    return parse_table(read_text(path), path, *layouts, remedy=remedy)


def parse_table(
    text: str, path: Path, *layouts: Sequence[str], remedy: str = _ADD_HEADER
) -> list[Row]:
    if not text.strip():
        return _not_empty(path, iter(()))
    is_json = OPENS_AS_JSON.match(text)
    rows = _json_rows(path, text) if is_json else _csv_rows(path, text, layouts, remedy)
    return _not_empty(path, rows)


def _not_empty(path: Path, rows: Iterator[Row]) -> list[Row]:
    if not (listed := list(rows)):
        raise UserError(f"{path} has no rows. Check that it is the right file.")
    return listed


def _parquet_rows(path: Path) -> Iterator[Row]:
    from pyarrow import ArrowException, parquet

    try:
        file = parquet.ParquetFile(path)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if sum(group.total_byte_size for group in groups) > MAX_FILE_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB. Split it.")
        records = file.read().to_pylist()
    except (OSError, ArrowException) as error:
        raise UserError(f"Cannot read {path}: {error}") from None
    for line, record in enumerate(records, start=1):
        yield _row(record, path, line)


def _row(record: dict[str, Any], path: Path, line: int) -> Row:
    cells = {column_name(name): cell for name, cell in record.items()}
    return Row(cells, path, line, (record, record.values()))


def label_key(label: str) -> str:
    """Normalise a label's case, width, spacing and final dots, so that its variants are equal."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def column_name(cell: str) -> str:
    return "_".join(cell.lower().split())


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    """Yield the rows of any run of objects and arrays of objects, one to a line or not."""
    decoder, next_value = json.JSONDecoder(), re.compile(r"[^\s\ufeff]")
    start, end, line = 0, 0, 1
    while found := next_value.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path}, line {line}: not valid JSON ({error}). Mend it.") from None
        for record in value if isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                raise UserError(f"{path}, line {line}: each row must be a JSON object.")
            yield _row(record, path, line)


def find_header(
    path: Path,
    text: str,
    layouts: Layouts,
    name: Callable[[str], str] = column_name,
    remedy: str = _ADD_HEADER,
) -> tuple[int, str, list[str]]:
    """Return the header's line number, separator and cells, or refuse the file."""
    if not (header := locate_header(path, text, layouts, name)):
        raise UserError(f"{path} is not JSON and has {_no_header(layouts)}. {remedy}")
    return header


def locate_header(
    path: Path, text: str, layouts: Layouts, name: Callable[[str], str] = column_name
) -> tuple[int, str, list[str]] | None:
    csv.field_size_limit(MAX_FILE_BYTES)  # The default is shorter than a reply with reasoning.
    lines, found = list(islice(io.StringIO(text), _HEADER_SEARCH_LINES)), []
    # A header of one column shows no separator, so the file's name decides.
    has_tabs = path.name.lower().removesuffix(".gz").endswith((".txt", ".tsv"))
    for separator in dict.fromkeys("\t" * has_tabs + _SEPARATORS):
        rows = (next(csv.reader([s], delimiter=separator, skipinitialspace=True)) for s in lines)
        if header := _first_header(rows, layouts, name):
            found.append((header[0], separator, header[1]))
            del lines[header[0] :]
    return min(found, key=lambda header: (header[0], -len(header[2])), default=None)


def _first_header(
    rows: Iterable[list[str]], layouts: Layouts, name: Callable[[str], str]
) -> tuple[int, list[str]] | None:
    """Return the number and cells of the first row with all of a layout's columns."""
    widest = 0
    for number, cells in enumerate(islice(rows, _HEADER_SEARCH_LINES), start=1):
        names = list(map(name, cells))
        filled = sum(map(bool, names))
        # Below a row as wide, one known word is more likely a value than a column's name.
        needed = 2 if 1 < filled <= widest else 1
        if any(len(columns) >= needed and set(columns) <= set(names) for columns in layouts):
            return number, cells
        widest = max(widest, filled)
    return None


def _no_header(layouts: Layouts) -> str:
    least = [names for names in layouts if not any(set(o) < set(names) for o in layouts)]
    if len(least) > 2 and all(len(names) == 1 for names in least):
        return f"no header row with any of the columns {', '.join(name for (name,) in least)}"
    return f"no header row with the columns {' or '.join(', '.join(names) for names in layouts)}"


def _column_names(path: Path, header: Sequence[str]) -> list[str]:
    names = list(map(column_name, header))
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise UserError(f"{path} has two columns named {repeated[0]}. Remove one.")
    return names


def find_sheet(
    path: Path | zipfile.Path,
    layouts: Layouts,
    name: Callable[[str], str] = column_name,
    remedy: str = _ADD_HEADER,
) -> tuple[int, Grid]:
    """Return the header's row number and the rows from it on, of the one sheet that has it."""
    found = {
        title: (header[0], grid[header[0] - 1 :])
        for title, grid in read_sheets(path)
        if (header := _first_header(grid, layouts, name))
    }
    if not found:
        raise UserError(f"{path} has {_no_header(layouts)} on any visible sheet. {remedy}")
    filled = [title for title, (_, grid) in found.items() if any(map(any, grid[1:]))]
    if filled[1:]:
        raise UserError(
            f"{path} has this table on several sheets: {', '.join(filled)}. "
            "Hide or remove all but one."
        )
    return found[(filled or list(found))[0]]


def _sheet_rows(path: Path, layouts: Layouts, remedy: str) -> Iterator[Row]:
    header_line, (header, *body) = find_sheet(path, layouts, remedy=remedy)
    names = _column_names(path, header)
    needed = [name for name in names if any(name in columns for columns in layouts)]
    for line, cells in enumerate(body, start=header_line + 1):
        row = Row(dict(zip(names, cells, strict=True)), path, line, (header, cells))
        for name in needed:
            if isinstance(row.cells[name], ErrorCell):
                raise row.error(f"`{name}` is the error {row.cells[name]}. Mend the cell.")
        if "".join(cells).strip():
            yield row


def _csv_rows(path: Path, text: str, layouts: Layouts, remedy: str) -> Iterator[Row]:
    header_line, separator, header = find_header(path, text, layouts, remedy=remedy)
    if len(header) == 1 and separator == ",":
        # Saved with another separator, one column shows none and leaves its commas unquoted.
        lines = islice(io.StringIO(text), header_line, None)
        bare = [line for line in lines if "," in line and not line.startswith('"')]
        if bare and not any(map(_SEPARATING_COMMA.search, bare)):
            separator = "\t"
    while not header[-1].strip():
        header.pop()
    names = _column_names(path, header)
    body = islice(io.StringIO(text), header_line, None)
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for cells in reader:
            written = header, cells[: len(names)]
            row = Row(dict(zip(names, cells, strict=False)), path, line, written)
            if "".join(cells[len(names) :]).strip():
                raise row.error(f"more cells than columns. Quote cells that hold {separator!r}.")
            if "".join(cells).strip():
                yield row
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {line}: {error}. Check the row's quotes.") from None
