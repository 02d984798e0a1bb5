"""Reading a user's sentences: a plain list with one on each line, or a column of a table."""

import codecs
import csv
import io
from collections.abc import Sequence
from pathlib import Path

from harness_ext.errors import UserError, suggest
from harness_ext.io.files import read_bytes, read_text
from harness_ext.io.tables import OPENS_AS_JSON, Row, column_name, locate_header, parse_table

TEXT_COLUMNS = ("text", "sentence", "statement", "question")


def read_list(path: Path, remedy: str) -> list[Row]:
    """Read a text file as rows: a `text` for each line or, if the file is a table, its own rows.

    `remedy` says what to do about a table that has none of TEXT_COLUMNS.
    """
    text, layouts = read_text(path), [[name] for name in TEXT_COLUMNS]
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    if not lines:
        raise UserError(f"{path} has no sentences. Write one on each line.")

    def most_lines_hold(separator: str) -> bool:
        return 2 * sum(separator in line for line in lines.values()) > len(lines)

    has_columns = most_lines_hold("\t") and any("\t" in line.strip() for line in lines.values())
    is_table = has_columns or bool(OPENS_AS_JSON.match(text))
    if not is_table and (header := locate_header(path, text, layouts)):
        number, separator, cells = header
        if len(cells) == 1 and number > min(lines):
            raise UserError(
                f"{path}, line {number}: {cells[0].strip()!r} may be a header or a sentence. "
                "Remove the lines above it, or put a line `text` at the top."
            )
        is_table = len(cells) == 1 or separator == "\t" or most_lines_hold(separator)
    if is_table:
        return parse_table(text, path, *layouts, remedy=f"It is laid out as a table. {remedy}")
    if column_name(first := lines[min(lines)]) in {f"{name}s" for name in TEXT_COLUMNS}:
        raise UserError(f"{path} starts with the title {first.strip()!r}. Remove that line.")
    texts = (_unquoted_cells(path, text) or lines).items()
    stripped = ((number, cell.strip()) for number, cell in texts if cell.strip())
    return [Row({"text": line}, path, number, (["text"], [line])) for number, line in stripped]


def _unquoted_cells(path: Path, text: str) -> dict[int, str] | None:
    """Return the cells by line number, if the text is one column quoted just as Excel does it."""
    if '"' not in text or not ('""' in text or read_bytes(path).startswith(codecs.BOM_UTF16_LE)):
        return None
    reader, cells, line = csv.reader(io.StringIO(text), delimiter="\t"), {}, 1
    for row in reader:
        cells[line], line = "\t".join(row), reader.line_num + 1
    for separator in ",;":  # Excel also quotes a cell that holds its locale's list separator.
        written = (
            '"' + cell.replace('"', '""') + '"' if set(cell) & {*'"\n\t', separator} else cell
            for cell in cells.values()
        )
        if "\n".join(written) == text.removesuffix("\n"):
            return cells
    return None


def sentences_of(rows: Sequence[Row], columns: Sequence[str], remedy: str) -> list[str]:
    """Return each row's text, or "", from the only one of `columns` that the rows have."""
    present = {name for row in rows for name in row.cells}
    if len(found := [name for name in columns if name in present]) != 1:
        hint = suggest("" if columns[1:] else columns[0], found or present)
        raise UserError(f"Which column of {rows[0].path} holds the sentences? {remedy} {hint}")
    return [row.text(found[0]) if row.has(found[0]) else "" for row in rows]
