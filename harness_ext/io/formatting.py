"""Figures as text for the terminal."""

from collections.abc import Sequence

from tabulate import tabulate


def number(value: float | None, style: str = ".4f") -> str:
    return (
        "-" if value is None else format(value if abs(value) > 1e-12 or "g" in style else 0, style)
    )


def interval(bounds: Sequence[float] | None, style: str = ".4f") -> str:
    return " to ".join(number(bound, style) for bound in bounds) if bounds else "-"


def table(rows: Sequence[Sequence[object]], headers: Sequence[str]) -> str:
    return tabulate(rows, headers, disable_numparse=True) if rows else ""


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
