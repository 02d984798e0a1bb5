"""Scoring saved replies again, with no model."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from harness_ext.benchmarks.confusion.scoring import FORMAT, Reply, Scorer
from harness_ext.errors import UserError
from harness_ext.io.tables import Row, read_table
from harness_ext.logs import is_logged_sample, logged_replies, reply_text
from harness_ext.text.languages import language_code


def score_files(
    paths: Iterable[str | Path],
    *,
    detector: Path | None = None,
    words: Path | None = None,
    where: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """The report for samples logs, or for tables with `completion` and `language` columns."""
    rows = [row for path in paths for row in read_table(Path(path), ["completion", "language"])]
    for column, value in (where or {}).items():
        rows = [row for row in rows if str(row.cells.get(column.lower())).strip() == value]
        if not rows:
            raise UserError(f"No row has {column}={value}. Check the column and the value.")
    scorer, replies = Scorer(detector, words), [read_reply(row) for row in rows]
    report = scorer.report(replies, scorer.score_all(replies))
    for column in ("model", "task"):
        if len(values := {row.text(column) for row in rows if row.has(column)}) > 1:
            report["notes"].append(
                f"Rows of {len(values)} values of `{column}` are pooled. "
                f"To score one, add --where {column}={min(values)}."
            )
    return report


def read_reply(row: Row) -> Reply:
    if is_logged_sample(row):
        return logged_replies(row, Reply.from_doc, FORMAT, "a lang_confusion task")[0]
    return Reply(
        reply_text(row, "completion"),
        language_code(row.text("language")),
        row.text("reference") if row.has("reference") else None,
        row.text("id") if row.has("id") else "",
        row.text("prompt") if row.has("prompt") else None,
    )
