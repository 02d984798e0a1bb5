"""Writing tables in which text stays text."""

import csv
import json
import re
from collections import Counter
from collections.abc import Sequence
from io import StringIO
from pathlib import Path
from typing import Any

from harness_ext.errors import UserError
from harness_ext.io.files import check_output, write_text

Record = Sequence[tuple[str, Any]]
"""A row as (column, value) pairs, since several columns can be without a name."""

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")


def check_table_name(path: Path) -> None:
    if _suffix(path) not in (".csv", ".tsv", ".jsonl"):
        raise UserError(f"{path} is not a table's name. End it in .csv, .tsv or .jsonl.")
    check_output(path)


def write_table(path: Path, records: Sequence[Record]) -> None:
    """Write CSV, TSV or JSON Lines, by the ending of `path`."""
    if _suffix(path) == ".jsonl":
        keyed = (
            {name + f".{n}" * bool(n): v for (name, n), v in _numbered(r).items()} for r in records
        )
        write_text(path, "".join(f"{_as_json(record)}\n" for record in keyed))
        return
    rows = list(map(_numbered, records))
    columns = dict.fromkeys(column for row in rows for column in row)
    text = StringIO()
    writer = csv.writer(text, delimiter="\t" if _suffix(path) == ".tsv" else ",")
    writer.writerow(_cell(name) for name, _ in columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    write_text(path, f"\ufeff{text.getvalue()}")  # Without the BOM, Excel garbles Japanese.


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _numbered(record: Record) -> dict[tuple[str, int], Any]:
    seen, cells = Counter[str](), {}
    for name, value in record:
        cells[name, seen[name]] = value
        seen[name] += 1
    return cells


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _cell(value: Any) -> Any:
    """Format a cell, with an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, list | dict):
        return _as_json(value)
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value
