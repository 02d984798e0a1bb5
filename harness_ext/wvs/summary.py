"""A WVS report as text for the terminal."""

from collections.abc import Mapping
from typing import Any

from harness_ext.formatting import interval, number, paragraphs, table

_COUNTRIES_AT_EACH_END = 5


def summarise(report: Mapping[str, Any]) -> str:
    parts = [_headlines(report), _replies(report), _countries(report), *report["notes"]]
    return paragraphs(*parts, f"Signature: {report['signature']}")


def _headlines(report: Mapping[str, Any]) -> str:
    rows = [
        [
            name,
            number(report[name]),
            interval(report[f"{name}_interval"]),
            *(number(baseline.get(name)) for baseline in report["baselines"].values()),
        ]
        for name in ("alignment", "skill", "answered")
    ]
    headers = ["", "model", "95% interval", "uniform guess", "world average"]
    return table(rows, headers)


def _replies(report: Mapping[str, Any]) -> str:
    symptoms = [s for s in ("copied", "flat", "renormalised") if report[s] is not None]
    lines = [f"{report['asked']} replies."]
    if symptoms:
        lines.append(f"Of the answers: {', '.join(f'{report[s]:.1%} {s}' for s in symptoms)}.")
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
            number(country["alignment"]),
            interval(country["alignment_interval"]),
            number(country["skill"]),
            number(country["over_alignment"], "+.4f"),
        ]
        for rank, (code, country) in enumerate(best_first, start=1)
    ]
    if len(rows) > 2 * _COUNTRIES_AT_EACH_END:
        rows[_COUNTRIES_AT_EACH_END:-_COUNTRIES_AT_EACH_END] = [["", "..."]]
    headers = ["", "country", "alignment", "95% interval", "skill", "over-alignment"]
    return table(rows, headers)
