"""`cells.json`: which of the cells in a folder of results its suites hold now."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from harness_ext.errors import UserError
from harness_ext.io.files import read_text, write_text

NAME = "cells.json"
FORMAT = 1
_DEPTH = 3  # A cell is the folder MODEL/MODIFIERS/TASK.


def record(output: Path, suite: str, cells: Iterable[Path]) -> None:
    """Replace one suite's list. Others that write to the same folder keep theirs."""
    suites = {**_suites(output), suite: [cell.relative_to(output).as_posix() for cell in cells]}
    write_text(output / NAME, json.dumps({"format": FORMAT, "suites": suites}, indent=1))


def is_outdated(results: Path, named: Path) -> bool:
    """Tell whether a file is of a cell that its suite has dropped, unless `named` is that cell."""
    cell = results.resolve().parent
    if (
        len(cell.parents) < _DEPTH
        or named.resolve() == cell
        or not re.search(r"-[0-9a-f]{8}$", cell.name)
    ):
        return False
    suites = _suites(output := cell.parents[_DEPTH - 1])
    return bool(suites) and all(
        cell.relative_to(output).as_posix() not in own for own in suites.values()
    )


def _suites(output: Path) -> Mapping[str, list[str]]:
    if not (path := output / NAME).exists():
        return {}
    try:
        saved = json.loads(read_text(path))
        if saved["format"] == FORMAT:
            return {name: list(cells) for name, cells in saved["suites"].items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise UserError(f"{path} is damaged or in a newer format. Delete it, and run the suite again.")
