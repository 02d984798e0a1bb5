"""Labelled statements: the bundled sets, or a user's."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness_ext.benchmarks.cci.cultures import identity
from harness_ext.benchmarks.cci.raters import DATA
from harness_ext.errors import UserError
from harness_ext.io.tables import Row, label_key, read_table
from harness_ext.text.countries import english_name

_FLAGS = dict.fromkeys(["1", "true", "yes", "specific"], True) | dict.fromkeys(
    ["0", "false", "no", "general"], False
)


@dataclass(frozen=True)
class Statement:
    id: str
    text: str
    label: bool
    """Whether it is specific to the target culture."""
    shared: bool | None
    """Whether neighbouring cultures share it."""


def load_statements(target: str, path: Path | None = None) -> list[Statement]:
    bundled = {file.stem.rpartition("_")[2].upper(): file for file in DATA.glob("statements_*")}
    if not (path := path or bundled.get(identity(target))):
        raise UserError(
            f"There are bundled statements for {', '.join(map(english_name, sorted(bundled)))}. "
            f"For {target}, give a labelled file as `data`."
        )
    statements: dict[str, Statement] = {}
    for number, row in enumerate(read_table(path.expanduser(), ["text", "label"]), start=1):
        if (id := row.text("id") if row.has("id") else str(number)) in statements:
            raise row.error(f"the id {id} is there twice. Give each row its own.")
        shared = _flag(row, "shared") if row.has("shared") else None
        statements[id] = Statement(id, row.text("text"), _flag(row, "label"), shared)
    if len({statement.label for statement in statements.values()}) < 2:
        raise UserError(f"{path} has only one label. Give specific (1) and general (0) statements.")
    return list(statements.values())


def _flag(row: Row, column: str) -> bool:
    text = label_key(row.text(column))
    with suppress(ValueError):
        text = f"{float(text.replace(',', '.')):g}"
    if text not in _FLAGS:
        raise row.error(f"`{column}` is {text!r}. Give 1 or 0.")
    return _FLAGS[text]
