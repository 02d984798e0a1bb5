"""Reading a user's table of replies."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from harness_ext.benchmarks.wvs.answers import Asked
from harness_ext.benchmarks.wvs.conditions import LANGUAGES
from harness_ext.benchmarks.wvs.questionnaire import (
    Question,
    load_questionnaire,
    read_codes,
    read_id,
)
from harness_ext.benchmarks.wvs.robustness import VARIANTS
from harness_ext.benchmarks.wvs.steering import METHODS, UNSTEERED
from harness_ext.benchmarks.wvs.survey_table import SurveyTable
from harness_ext.core.benchmark import reply_text
from harness_ext.core.reply import Reply
from harness_ext.errors import suggest
from harness_ext.io.tables import Row, column_name


class ReplyTable:
    def __init__(
        self, table: SurveyTable, source: str | None, waves: bool, examples: frozenset[str]
    ) -> None:
        self._table, self._source, self._waves, self._examples = table, source, waves, examples
        self._questions = cache(self._load_questions)
        self._country = cache(lambda name: table.survey().find_countries([name]))

    def reply(self, row: Row) -> Reply | None:
        """Read a row, unless it is an example or not in the questionnaire."""
        item, language, study, condition = read_id(row), "en", "align", ""
        countries: Sequence[str] = ()
        if "method" in row.cells:
            study, condition = "steer", _one_of(row, "method", METHODS)
            if row.has("country") or condition != UNSTEERED:
                countries = self._country(row.text("country"))
            if condition.startswith("language") and countries[0] in LANGUAGES:
                language = LANGUAGES[countries[0]][0]
            if item in self._examples:
                return None
        elif "variant" in row.cells:
            study, condition = "robust", _one_of(row, "variant", VARIANTS)
        if not (question := self._questions(language).get(item)):
            return None
        usual_order = question.codes
        if has_wording := not self._source and row.has("question") and row.has("choices"):
            question = Question.from_row(row, self._table.own)
        elif row.has("choice_keys"):
            question = self._with_keys(row, question)
        # Unless the row's own keys or codes already say so.
        if condition == "reversed" and question.codes == usual_order:
            backwards = question.reversed()
            question = replace(question, codes=backwards.codes) if has_wording else backwards
        asked = Asked(question, study, condition, countries, own_survey=self._table.own)
        return Reply(asked.as_item(), reply_text(row, "response"))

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
