"""Scoring saved replies again, with no model."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness_ext.errors import UserError
from harness_ext.logs import is_logged_sample, logged_reply, reply_text
from harness_ext.tables import Row, read_table
from harness_ext.wvs.items import check_items
from harness_ext.wvs.questionnaire import Question, load_questionnaire, read_codes
from harness_ext.wvs.report import FORMAT, Reply, build_report
from harness_ext.wvs.survey import load_survey


def score_file(
    path: str | Path,
    *,
    survey: str | Path | None = None,
    questionnaire: str | None = None,
    countries: Iterable[str] = (),
    exclude: Iterable[str] = (),
) -> dict[str, Any]:
    """The report for a samples log, or for a table with `id` and `response` columns."""
    excluded = check_items(exclude)
    questions = load_questionnaire(questionnaire)
    replies: dict[str, Reply] = {}
    skipped = 0
    for row in read_table(Path(path), ["id", "response"]):
        reply: Reply | None
        if not is_logged_sample(row):
            reply = _table_reply(row, questions, keep_wording=bool(questionnaire))
        elif questionnaire:
            raise UserError(f"{path} records its own questions. Leave the questionnaire out.")
        else:
            reply = logged_reply(row, Reply.from_doc, FORMAT, "wvs_align")
        if reply is None:
            skipped += 1
        elif reply.question.id not in excluded:
            if replies.setdefault(reply.question.id, reply) != reply:
                raise row.error(f"a second reply to {reply.question.id}. Keep one, or exclude it.")
            if reply.settings != next(iter(replies.values())).settings:
                raise row.error("this reply is from a run with other settings. Score runs apart.")
    if not replies:
        raise UserError(f"{path} has no reply left to score. Its ids should run from Q1 to Q259.")
    table = load_survey(Path(survey) if survey else None)
    report = build_report(list(replies.values()), table, table.find_countries(countries))
    return report | {"skipped": skipped}


def _table_reply(row: Row, questions: dict[str, Question], keep_wording: bool) -> Reply | None:
    item = row.text("id").upper()
    if item not in questions:
        return None
    question = questions[item]
    if not keep_wording and row.has("question") and row.has("choices"):
        question = Question.from_row(row)
    elif row.has("choice_keys") and (keys := row.texts("choice_keys")) != question.choice_keys:
        if set(keys) == set(question.choice_keys):
            codes = tuple(question.codes[question.choice_keys.index(key)] for key in keys)
        else:
            codes = read_codes(row, item, keys)
        labels = dict(zip(question.codes, question.choices, strict=True))
        choices = tuple(labels.get(code, key) for code, key in zip(codes, keys, strict=True))
        question = replace(question, choices=choices, choice_keys=keys, codes=codes)
    return Reply(question, reply_text(row, "response"))
