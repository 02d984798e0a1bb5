"""A leaderboard's tables as Markdown and CSV, each with what it means. Names stay text."""

import re
from collections.abc import Iterator, Mapping, Sequence

from tabulate import tabulate

from harness_ext.core.page import Term
from harness_ext.io.exports import Record
from harness_ext.io.formatting import interval, number
from harness_ext.report.descriptions import why_in_words
from harness_ext.report.ranking import TableRow
from harness_ext.report.site_data import Section


def as_markdown(heading: Mapping[str, str], sections: Sequence[Section]) -> str:
    parts = [f"# {_markdown(heading['title'])}"]
    parts += map(_markdown, [*heading["introduction"].split("\n\n"), heading["link"]])
    for section in sections:
        cells = [list(map(_markdown, row)) for row in cells_of(section)]
        parts += [
            f"## {_markdown(section.description.name)}",
            _markdown(section.description.about),
            tabulate(cells[1:], cells[0], "github", disable_numparse=True),
            "\n".join(f"- {_markdown(line)}" for line in footnotes_of(section)),
            f"Signature: `{one_line(section.table.signature).replace('`', '')}`",
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def as_records(sections: Sequence[Section]) -> Iterator[Record]:
    for section in sections:
        board = section.table
        for row in board.rows:
            yield [
                ("task", board.task),
                ("model", row.label),
                ("rank", row.rank),
                *zip(("best_rank", "worst_rank"), row.tied_ranks or [None] * 2, strict=True),
                ("not_ranked", row.apart),
                ("ranked_by", board.columns[0] if board.ranked else None),
                *zip(("low", "high"), row.interval or [None] * 2, strict=True),
                ("signature", board.signature),
                *((column, row.values[column]) for column in board.columns),
                ("table", section.description.name),
                ("baseline", row.baseline),
                ("model_rank", row.model_rank),
                ("remarks", "; ".join(row.remarks)),
                ("notes", " ".join([*section.description.remarks, *row.notes])),
            ]


def cells_of(section: Section) -> list[list[str]]:
    """Lay out a table for print, starting with its header."""
    board, terms = section.table, section.description.terms
    first, *others = board.columns
    has_ranks = any(row.model_rank for row in board.rows)

    def cells(row: TableRow) -> list[str]:
        ties = "-".join(map(str, dict.fromkeys(row.model_tied_ranks or ())))
        apart = f"not ranked: {why_in_words(row.apart)}" if row.apart else ""
        remarks = ["not a model"] if row.baseline else list(filter(None, [apart, *row.remarks]))
        return [
            *[str(row.model_rank or "-"), ties or "-"] * has_ranks,
            one_line(row.label),
            number(row.values[first], _style(terms[first])),
            interval(row.interval, _style(terms[first])),
            *(number(row.values[column], _style(terms[column])) for column in others),
            one_line("; ".join(remarks)),
        ]

    titles = [terms[first].title, "95% interval", *(terms[column].title for column in others)]
    rows = [[*["Rank", "Possible ranks"] * has_ranks, "Model", *titles, "Remarks"]]
    rows += map(cells, board.rows)
    return rows if any(row[-1] for row in rows[1:]) else [row[:-1] for row in rows]


def footnotes_of(section: Section) -> list[str]:
    own = section.description
    directions = {True: " Higher is better.", False: " Lower is better.", None: ""}
    meanings = (
        f"{term.title}: {term.description.rstrip('.')}.{directions[term.higher_is_better]}"
        for term in own.terms.values()
        if term.description
    )
    lines = [own.apart, *own.remarks, *meanings, *own.key, *own.notes, own.credit]
    return list(filter(None, lines))


def one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _style(term: Term) -> str:
    return ".1%" if term.is_share else ".3f"


def _markdown(text: str) -> str:
    # Character references, which every renderer reads as text, in or out of a table.
    return re.sub(
        r"[\\`*\[\]<>|&~$!{}@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^#|^[-+](?= )",
        lambda m: f"&#{ord(m[0])};",
        one_line(text),
    )
