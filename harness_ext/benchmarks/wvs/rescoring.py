"""Scoring saved replies again, with no model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

from harness_ext.benchmarks.wvs.answers import Reply
from harness_ext.benchmarks.wvs.conditions import LANGUAGES
from harness_ext.benchmarks.wvs.items import check_items, trend_items
from harness_ext.benchmarks.wvs.questionnaire import (
    Question,
    load_questionnaire,
    read_codes,
    read_id,
)
from harness_ext.benchmarks.wvs.report import FORMAT, score_alignment
from harness_ext.benchmarks.wvs.robustness import VARIANTS, score_robustness
from harness_ext.benchmarks.wvs.scoring import Scored
from harness_ext.benchmarks.wvs.steering import EXAMPLE_ITEMS, METHODS, UNSTEERED, score_steering
from harness_ext.benchmarks.wvs.survey_table import SurveyTable, load_table
from harness_ext.benchmarks.wvs.waves import TAU, Trend
from harness_ext.errors import UserError, suggest
from harness_ext.io.tables import Row, column_name, read_table
from harness_ext.logs import is_logged_sample, logged_replies, one_run, reply_text

Paths = str | Path | Sequence[str | Path]


def score_file(paths: Paths, **options: Any) -> dict[str, Any]:
    """The report for samples logs, or for tables with `id` and `response` columns."""
    return score_replies(paths, **options).report


def score_replies(
    paths: Paths,
    *,
    survey: str | Path | None = None,
    group: Sequence[str] = (),
    questionnaire: str | None = None,
    countries: Iterable[str] = (),
    exclude: Iterable[str] = (),
    examples: Sequence[str] = (),
    waves: bool = False,
    tau: float | None = None,
) -> Scored:
    if tau is not None and not 0 < tau <= 1:
        raise UserError(f"tau is {tau:g}. Give a number above 0 and up to 1.")
    table = load_table(survey, group)
    reader = _Reader(table, questionnaire, waves, check_items(examples or EXAMPLE_ITEMS))
    files = [paths] if isinstance(paths, str | Path) else paths
    rows = [row for path in files for row in read_table(Path(path), ["id", "response"])]
    read = [(row, reader.replies(row)) for row in rows]
    ids = {reply.question.id for _, replies in read for reply in replies}
    excluded = check_items(exclude, ids) if table.own else check_items([*exclude, *examples])
    replies = one_run(
        ((row, r) for row, some in read for r in some if r.question.id not in excluded),
        key=attrgetter("question.id", "condition", "countries"),
        settings=attrgetter("study", "settings"),
        remedy="Keep one, or exclude it.",
    )
    if not replies:
        raise UserError(
            f"{files[0]} has no reply left to score. Its ids should run from Q1 to Q259."
        )
    study = replies[0].study
    if study == "waves":
        scored = Trend(table, list(countries)).score(replies, TAU if tau is None else tau)
    elif tau is not None:
        raise UserError("tau is the filter of the study of waves. Drop it, or ask for waves.")
    else:
        answers = table.survey(reply.question for reply in replies)
        score = {"align": score_alignment, "steer": score_steering, "robust": score_robustness}
        scored = score[study](replies, answers, answers.find_countries(countries))
    scored.report["skipped"] = sum(not some for _, some in read)
    return scored


class _Reader:
    def __init__(
        self, table: SurveyTable, source: str | None, waves: bool, examples: frozenset[str]
    ) -> None:
        self._table, self._source, self._waves, self._examples = table, source, waves, examples
        self._questions = cache(self._load_questions)
        self._country = cache(lambda name: table.survey().find_countries([name]))

    def replies(self, row: Row) -> list[Reply]:
        """None if the row is not to be scored."""
        replies = self._logged(row) if is_logged_sample(row) else self._tabled(row)
        if not self._waves:
            return replies
        if any(reply.condition for reply in replies):
            raise row.error("the study of waves takes one unsteered reply to each question.")
        return [replace(r, study="waves") for r in replies if r.question.id in trend_items()]

    def _logged(self, row: Row) -> list[Reply]:
        if self._source:
            raise UserError(f"{row.path} records its own questions. Leave the questionnaire out.")
        replies = logged_replies(row, Reply.from_doc, FORMAT, "wvs_align or another WVS task")
        if any(reply.own_survey != self._table.own for reply in replies):
            raise row.error("the run asked another survey's questions. Give the run's own survey.")
        return replies

    def _tabled(self, row: Row) -> list[Reply]:
        item, language, fields = read_id(row), "en", dict[str, Any]()
        if "method" in row.cells:
            method = _one_of(row, "method", METHODS)
            named = row.has("country") or method != UNSTEERED
            countries = self._country(row.text("country")) if named else ()
            if method.startswith("language") and countries[0] in LANGUAGES:
                language = LANGUAGES[countries[0]][0]
            fields = {"study": "steer", "condition": method, "countries": countries}
            if item in self._examples:
                return []
        elif "variant" in row.cells:
            fields = {"study": "robust", "condition": _one_of(row, "variant", VARIANTS)}
        if not (question := self._questions(language).get(item)):
            return []
        usual_order = question.codes
        if has_wording := not self._source and row.has("question") and row.has("choices"):
            question = Question.from_row(row, self._table.own)
        elif row.has("choice_keys"):
            question = self._with_keys(row, question)
        # Unless the row's own keys or codes already say so.
        if fields.get("condition") == "reversed" and question.codes == usual_order:
            backwards = question.reversed()
            question = replace(question, codes=backwards.codes) if has_wording else backwards
        return [Reply(question, reply_text(row, "response"), **fields)]

    def _load_questions(self, language: str) -> dict[str, Question]:
        if self._table.own:
            return self._table.own_questions(self._source)
        return load_questionnaire(self._source, language, waves=self._waves)

    def _with_keys(self, row: Row, question: Question) -> Question:
        if (keys := row.texts("choice_keys")) == question.choice_keys:
            return question
        if sorted(keys) == sorted(question.choice_keys):
            codes = tuple(question.codes[question.choice_keys.index(key)] for key in keys)
        elif self._table.own:
            raise row.error("these choice_keys are not the questionnaire's. Make the two agree.")
        else:
            codes = read_codes(row, question.id, keys)
        labels = dict(zip(question.codes, question.choices, strict=True))
        choices = tuple(labels.get(code, key) for code, key in zip(codes, keys, strict=True))
        return replace(question, choices=choices, choice_keys=keys, codes=codes)


def _one_of(row: Row, column: str, known: Sequence[str]) -> str:
    name = column_name(row.text(column)).replace("few-shot", "fewshot")
    if name not in known:
        raise row.error(f"{name!r} is not a {column}. {suggest(name, known)}")
    return name
