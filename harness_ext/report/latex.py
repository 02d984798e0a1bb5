"""A leaderboard's tables as LaTeX floats, each with its caption and notes. Names stay text."""

import re
from collections.abc import Iterator, Sequence

from harness_ext.report.site_data import Section
from harness_ext.report.tables import cells_of, footnotes_of, one_line

_PREAMBLE = (
    r"% Needs \usepackage{booktabs,graphicx}, and \usepackage[T1]{fontenc} under pdfLaTeX."
    "\n% For names in other scripts, use XeLaTeX or LuaLaTeX with a font that has them."
)
_ROWS_PER_FLOAT = 30
_COMMANDS = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum"}
_COMMANDS |= {"<": "textless", ">": "textgreater", "|": "textbar"}


def as_latex(sections: Sequence[Section]) -> str:
    return "\n\n".join([_PREAMBLE, *("\n".join(_lines(own)) for own in sections)]) + "\n"


def _lines(section: Section) -> Iterator[str]:
    (header, *rows), own = cells_of(section), section.description
    columns = "".join("l" if title in ("Model", "Remarks") else "r" for title in header)
    yield f"% {one_line(section.table.signature)}"
    for start in range(0, len(rows), _ROWS_PER_FLOAT):
        caption = f"{own.name}, continued." if start else f"{own.name}. {own.about}"
        yield from [
            r"\begin{table}[!htbp]\centering",
            rf"\caption{{{_escaped(caption)}}}\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}\toprule",
            _row(header) + r"\midrule",
            *map(_row, rows[start : start + _ROWS_PER_FLOAT]),
            r"\bottomrule\end{tabular}}",
            r"\end{table}",
        ]
    # Outside the float, since the notes on many rows can take more than a page.
    yield rf"{{\footnotesize\noindent {_escaped(' '.join(footnotes_of(section)))}\par}}\clearpage"


def _row(cells: Sequence[str]) -> str:
    # The braces keep a bracket or a star from being read as part of the end of the row above.
    return "{}" + " & ".join(map(_escaped, cells)) + r" \\"


def _escaped(text: str) -> str:
    return re.sub(
        r"[\\~^<>|&%$#_{}]",
        lambda found: rf"\{_COMMANDS[c]}{{}}" if (c := found[0]) in _COMMANDS else rf"\{c}",
        one_line(text),
    )
