"""Reading the sheets of an Excel workbook as text."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from harness_ext.errors import UserError, brief
from harness_ext.io.files import MAX_FILE_BYTES, read_bytes

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
MAX_CELLS = 20_000_000

Grid = list[list[str]]

# A program that writes a formula may store no result, which calamine takes for an empty cell.
_FORMULA_WITHOUT_RESULT = re.compile(
    rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f\b[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)


class ErrorCell(str):
    """A formula's error, such as #N/A."""


def read_sheets(path: Path | zipfile.Path) -> Iterator[tuple[str, Grid]]:
    """Yield each visible sheet's name and cells, from A1 on. A formula gives its saved result."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    data = read_bytes(path)
    try:
        _check_parts(path, zipfile.ZipFile(BytesIO(data)))
        workbook = CalamineWorkbook.from_filelike(BytesIO(data))
        for about in workbook.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=True)
                yield about.name, _grid(path, sheet)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(
            f"Cannot read {path} as a workbook ({brief(error)}). "
            "Save it as .xlsx with no password, or as CSV."
        ) from None


def _check_parts(path: Path | zipfile.Path, archive: zipfile.ZipFile) -> None:
    if sum(part.file_size for part in archive.infolist()) > MAX_FILE_BYTES:
        raise UserError(
            f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB unpacked. Give it as CSV."
        )
    for name in archive.namelist():
        if "worksheets/" in name and (found := _FORMULA_WITHOUT_RESULT.search(archive.read(name))):
            raise UserError(
                f"{path} has a formula with no saved result in {found[1].decode()}. Open and save "
                "it in a spreadsheet or, if the cell is text that starts with =, give it as CSV."
            )


def _grid(path: Path | zipfile.Path, sheet: "CalamineSheet") -> Grid:
    from python_calamine import CellError

    last_row, last_column = sheet.end or (0, 0)
    if (last_row + 1) * (last_column + 1) > MAX_CELLS:
        raise UserError(f"{path} is over the limit of {MAX_CELLS:,} cells. Give it as CSV.")
    grid = [
        [ErrorCell(cell.value) if isinstance(cell, CellError) else _text(cell) for cell in row]
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in grid[top + 1 : bottom + 1] if column <= last_column else ():
            row[column] = grid[top][column]
    return grid


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}" if abs(cell) < 1e15 else f"{cell:.0f}"  # Excel shows 15 digits.
    return str(cell).replace("\r\n", "\n").replace("\r", "\n")
