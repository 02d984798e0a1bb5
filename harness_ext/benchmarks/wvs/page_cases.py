"""The questions and replies behind a score on the survey, worst first."""

from collections.abc import Sequence
from dataclasses import replace

from harness_ext.benchmarks.wvs.items import in_survey_order
from harness_ext.benchmarks.wvs.page_words import CONDITIONS
from harness_ext.core.page import Case, in_words
from harness_ext.core.reply import Json
from harness_ext.core.report import Report


def cases_of(report: Report, found: Sequence[Case]) -> list[Case]:
    saved = report.figures.saved
    names = {code: own["name"] for code, own in saved["countries"].items()}
    logged = _by_question(found, names)
    if "questions" not in saved:  # Steering has a figure for each question only as a contribution.
        ids, parts = in_survey_order(logged), report.figures.contributions or ()
        known = dict(zip(ids, parts, strict=True)) if len(ids) == len(parts) else {}
        cases = [replace(logged[id], values={"part": known[id]} if known else {}) for id in ids]
        return sorted(cases, key=lambda case: case.values.get("part", 0))
    cases = [_scored(logged.get(id, Case(id)), own) for id, own in saved["questions"].items()]
    # A missing reply is no fault of the model's, and a question without an answer the worst.
    return sorted(cases, key=lambda c: c.values.get("alignment", c.values.get("answered", 2)))


def _by_question(found: Sequence[Case], countries: Json) -> dict[str, Case]:
    """Join a question's replies in all its languages, and label each with how it was asked."""
    joined: dict[str, Case] = {}
    for case in found:
        first = joined.get(case.id) or replace(
            case, replies=(), groups={}, title=case.records[0]["question"]
        )
        labelled = [
            (label, text)
            for record, (_, text) in zip(case.records, case.replies, strict=True)
            for label in _labels(record, countries)
        ]
        joined[case.id] = replace(first, replies=[*first.replies, *labelled])
    return joined


def _labels(record: Json, countries: Json) -> list[str]:
    condition = record.get("condition", "")
    way = CONDITIONS.get(condition) or in_words(condition)
    served = [countries.get(code, code) for code in record.get("countries", ())]
    return [f"{way}: {name}" for name in served] if served and condition != "none" else [way]


def _scored(case: Case, saved: Json) -> Case:
    reason, alignment = saved.get("reason"), saved.get("alignment")
    values = {} if alignment is None else {"alignment": alignment}
    verdict = case.verdict
    if reason and not verdict:
        values, verdict = {"answered": 0}, f"No answer: {reason.replace('_', ' ')}"
    replies = case.replies or ([("", saved["reply"])] if "reply" in saved else [])
    title = saved.get("question") or case.title
    return replace(case, title=title, values=values, verdict=verdict, replies=replies)
