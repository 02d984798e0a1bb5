"""A leaderboard's tables as Markdown, LaTeX and CSV. Names stay text in each."""

import re
from collections.abc import Iterator, Sequence

from tabulate import tabulate

from harness_ext.io.exports import Record
from harness_ext.io.formatting import interval, number
from harness_ext.report.ranking import Table, TableRow


def as_markdown(title: str, boards: Sequence[Table]) -> str:
    parts = [f"# {_markdown(title)}"]
    for board in boards:
        peers = [other for other in boards if other.task == board.task]
        setting = f", setting {peers.index(board) + 1}" if peers[1:] else ""
        parts.append(f"## {_markdown(board.task)}{setting}")
        for caption, headers, rows in _sections(board):
            cells = [[_markdown(cell) for cell in row] for row in [headers, *rows]]
            parts += [caption, tabulate(cells[1:], cells[0], "github", disable_numparse=True)]
        parts.append(f"Signature: `{_one_line(board.signature).replace('`', '')}`")
    return "\n\n".join(filter(None, parts)) + "\n"


def as_latex(boards: Sequence[Table]) -> str:
    parts = ["% Needs \\usepackage{booktabs} and \\usepackage[T1]{fontenc}."]
    for board in boards:
        for caption, headers, rows in _sections(board):
            parts.append(
                f"% {_one_line(board.task)}. {caption}\n% {_one_line(board.signature)}\n"
                # A bracket or a star after the end of a row would be read as part of it.
                + re.sub(
                    r"(?m)^ (?=[\[*])",
                    " {}",
                    tabulate(rows, headers, "latex_booktabs", disable_numparse=True),
                )
            )
    return "\n\n".join(parts) + "\n"


def as_records(boards: Sequence[Table]) -> Iterator[Record]:
    for board in boards:
        for row in board.rows:
            yield [
                ("task", board.task),
                ("model", row.label),
                ("rank", row.rank),
                *zip(("best_rank", "worst_rank"), row.tied_ranks or [None] * 2, strict=True),
                ("not_ranked", row.apart),
                ("ranked_by", board.columns[0]),
                *zip(("low", "high"), row.interval or [None] * 2, strict=True),
                ("signature", board.signature),
                *((column, row.values[column]) for column in board.columns),
            ]


def _sections(board: Table) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    metric, *others = board.columns

    def cells(row: TableRow) -> list[str]:
        values = [number(row.values[column], ".3f") for column in board.columns]
        return [_one_line(row.label), values[0], interval(row.interval, ".3f"), *values[1:]]

    headers = [
        "model",
        metric + " (lower is better)" * (not board.higher_is_better),
        "95% interval",
        *others,
    ]
    if ranked := [row for row in board.rows if row.rank]:
        ties = ["-".join(map(str, dict.fromkeys(row.tied_ranks or ()))) or "-" for row in ranked]
        rows = [[str(row.rank), tie, *cells(row)] for row, tie in zip(ranked, ties, strict=True)]
        yield "", ["rank", "tied ranks", *headers], rows
    if apart := [[*cells(row), row.apart or ""] for row in board.rows if not row.rank]:
        yield "Not ranked:", [*headers, "why"], apart


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _markdown(text: str) -> str:
    # Character references, which every renderer reads as text, in or out of a table.
    return re.sub(
        r"[\\`*\[\]<>|&~$!{}@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.",
        lambda m: f"&#{ord(m[0])};",
        _one_line(text),
    )
