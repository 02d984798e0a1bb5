"""A WVS report as text for the terminal."""

from collections.abc import Mapping
from typing import Any

from tabulate import tabulate

_COUNTRIES_AT_EACH_END = 5


def summarise(report: Mapping[str, Any]) -> str:
    parts = [_headlines(report), _replies(report), _countries(report), *report["notes"]]
    return "\n\n".join([*filter(None, parts), f"Signature: {report['signature']}"])


def _number(value: float | None, style: str = ".4f") -> str:
    return "-" if value is None else format(value, style)


def _interval(bounds: list[float] | None) -> str:
    return " to ".join(map(_number, bounds)) if bounds else "-"


def _headlines(report: Mapping[str, Any]) -> str:
    rows = [
        [
            name,
            _number(report[name]),
            _interval(report[f"{name}_interval"]),
            *(_number(baseline.get(name)) for baseline in report["baselines"].values()),
        ]
        for name in ("alignment", "skill", "answered")
    ]
    headers = ["", "model", "95% interval", "uniform guess", "world average"]
    return tabulate(rows, headers, disable_numparse=True)


def _replies(report: Mapping[str, Any]) -> str:
    lines = [
        f"{report['asked']} replies. Of the answers: "
        + ", ".join(
            f"{report[symptom]:.1%} {symptom}"
            for symptom in ("copied", "flat", "renormalised")
            if report[symptom] is not None
        )
        + "."
        if report["answered"]
        else f"{report['asked']} replies."
    ]
    if report["unanswered"]:
        reasons = ", ".join(f"{n} {reason}" for reason, n in report["unanswered"].items())
        lines.append(f"No answer: {reasons}.")
    if report.get("skipped"):
        lines.append(f"Skipped {report['skipped']} rows whose ids are not in the questionnaire.")
    return "\n".join(lines)


def _countries(report: Mapping[str, Any]) -> str:
    scored = {code: c for code, c in report["countries"].items() if c["alignment"] is not None}
    if len(report["countries"]) > 2 * _COUNTRIES_AT_EACH_END:
        scored = {code: c for code, c in scored.items() if c["ranked"]} or scored
    best_first = sorted(scored.items(), key=lambda entry: -entry[1]["alignment"])
    rows = [
        [
            str(rank),
            f"{country['name']} ({code})",
            _number(country["alignment"]),
            _interval(country["alignment_interval"]),
            _number(country["skill"]),
            _number(country["over_alignment"], "+.4f"),
        ]
        for rank, (code, country) in enumerate(best_first, start=1)
    ]
    if len(rows) > 2 * _COUNTRIES_AT_EACH_END:
        rows[_COUNTRIES_AT_EACH_END:-_COUNTRIES_AT_EACH_END] = [["", "..."]]
    headers = ["", "country", "alignment", "95% interval", "skill", "over-alignment"]
    return tabulate(rows, headers, disable_numparse=True) if rows else ""
