"""The one reader for users' tables: CSV with any common separator, JSON Lines, or JSON."""

import ast
import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from harness_ext.errors import UserError
from harness_ext.files import MAX_FILE_BYTES, read_text

_SEPARATORS = ",;\t|"
_HEADER_SEARCH_LINES = 50
_OPENS_AS_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')


@dataclass(frozen=True, slots=True)
class Row:
    """A table's row, with lower-case column names."""

    cells: dict[str, Any]
    path: Path
    line: int

    def error(self, problem: str) -> UserError:
        return UserError(f"{self.path}, line {self.line}: {problem}")

    def has(self, column: str) -> bool:
        value = self.cells.get(column)
        return bool(value.strip()) if isinstance(value, str) else value is not None

    def text(self, column: str) -> str:
        """A cell that must hold a word, a number or a text."""
        if not self.has(column):
            raise self.error(f"`{column}` is empty. Fill it in or remove the row.")
        value = self.cells[column]
        if isinstance(value, list | dict):
            raise self.error(f"`{column}` holds several values. Give one.")
        return str(value).strip()

    def number(self, column: str) -> float:
        """A cell that must hold a number, with a decimal point or comma."""
        text = self.text(column)
        try:
            return float(text.replace(",", "."))
        except ValueError:
            raise self.error(f"`{column}` is {text!r}. Give a plain number.") from None

    def texts(self, column: str) -> tuple[str, ...]:
        """A cell that must hold a list: in JSON's or Python's notation, or as `a|b|c`."""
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


def read_table(path: Path, columns: Sequence[str]) -> list[Row]:
    """The non-empty rows of a table. A CSV file's header is the first row with all `columns`."""
    text = read_text(path)
    if _OPENS_AS_JSON.match(text):
        rows = list(_json_rows(path, text))
    else:
        rows = list(_csv_rows(path, text, columns))
    if not rows:
        raise UserError(f"{path} has no rows. Check that it is the right file.")
    return rows


def _column_name(cell: str) -> str:
    return "_".join(cell.lower().split())


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    """Reads any run of objects and arrays of objects, one to a line or not."""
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
            yield Row({_column_name(name): cell for name, cell in record.items()}, path, line)


def _find_header(path: Path, text: str, columns: Sequence[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(io.StringIO(text), _HEADER_SEARCH_LINES), start=1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            names = [_column_name(cell) for cell in cells]
            if set(columns) <= set(names):
                return number, separator, names
    raise UserError(f"{path} has no header row with the columns {', '.join(columns)}. Add one.")


def _csv_rows(path: Path, text: str, columns: Sequence[str]) -> Iterator[Row]:
    csv.field_size_limit(MAX_FILE_BYTES)  # The default is shorter than a reply with reasoning.
    header_line, separator, names = _find_header(path, text, columns)
    while not names[-1]:
        names.pop()
    if repeated := [name for name in columns if names.count(name) > 1]:
        raise UserError(f"{path} has two columns named {repeated[0]}. Remove one.")
    body = islice(io.StringIO(text), header_line, None)
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for cells in reader:
            row = Row(dict(zip(names, cells, strict=False)), path, line)
            if "".join(cells[len(names) :]).strip():
                raise row.error(f"more cells than columns. Quote cells that hold {separator!r}.")
            if "".join(cells).strip():
                yield row
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {line}: {error}. Check the row's quotes.") from None
