"""`wvs_align`: how closely a model's stated distributions match each country's answers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness_ext.digest import digest
from harness_ext.errors import UserError
from harness_ext.harness.evaluation import logger
from harness_ext.harness.task import Doc, ReplyTask
from harness_ext.options import Names, Options
from harness_ext.wvs.items import check_items
from harness_ext.wvs.prompts import Prompt, load_examples
from harness_ext.wvs.questionnaire import load_questionnaire
from harness_ext.wvs.report import FORMAT, METHOD_VERSION, Reply, build_report
from harness_ext.wvs.survey import load_survey


class AlignOptions(Options):
    questionnaire: str | None = None
    template: Path | None = None
    survey: Path | None = None
    country: Names = ()
    exclude: Names = ()


class WvsAlign(ReplyTask[AlignOptions]):
    VERSION = METHOD_VERSION
    NEW_TOKENS = 256
    PLAIN_STOP = "\n\nQuestion:"
    options_type = AlignOptions

    def load_docs(self) -> list[Doc]:
        self.headlines = {"alignment": True, "skill": True, "answered": True}
        self._survey = load_survey(self.options.survey)
        self._countries = self._survey.find_countries(self.options.country)
        self._prompt = Prompt(self.options.template)
        self._examples = load_examples()
        self.config.num_fewshot = len(self._examples)
        self._questions = load_questionnaire(self.options.questionnaire)
        excluded = check_items(self.options.exclude)
        if self._questions.keys() <= excluded:
            raise UserError("Every question is excluded. Leave at least one.")
        return [
            {
                "format": FORMAT,
                "id": question.id,
                "question": question.question,
                "choices": list(question.choices),
                "choice_keys": list(question.choice_keys),
                "codes": list(question.codes),
                "target_language": question.language,
                "answer_schema": question.answer_schema(),
            }
            for question in self._questions.values()
            if question.id not in excluded
        ]

    def doc_to_text(self, doc: Doc) -> str:
        examples = self._examples[: self.config.num_fewshot]
        return self._prompt.render(self._questions[doc["id"]], examples)

    def fit_prompts(self, asked: Sequence[Doc]) -> dict[str, Any]:
        """Drop whole examples, the same ones for every question, until all fit, asked or not."""
        available = len(self._examples) if self._prompt.shows(self._examples) else 0
        wanted = self.config.num_fewshot = min(self.config.num_fewshot, available)
        while excess := max(map(self.excess_tokens, self.docs)):
            if self.config.num_fewshot == 0:
                raise UserError(
                    f"Even without examples the prompt is {excess} tokens too long for the model. "
                    "Lower max_gen_toks in --gen_kwargs, or raise max_length in --model_args."
                )
            self.config.num_fewshot -= 1
        shown = self._examples[: self.config.num_fewshot]
        if len(shown) < wanted:
            logger.warning("%s: only %d examples fit the model.", self.task_name, len(shown))
        for doc in self.docs:
            doc["examples"] = [list(example.percents) for example in shown]
        return {"prompt": digest([self._prompt.source, shown]), "examples": len(shown)}

    def score(self, replies: Sequence[tuple[Doc, list[str]]]) -> dict[str, Any]:
        parsed = [Reply.from_doc(doc, texts[0]) for doc, texts in replies]
        return build_report(parsed, self._survey, self._countries)

    def sample_metrics(self, doc: Doc) -> dict[str, Any]:
        question = self.report["questions"][doc["id"]]
        return {
            "alignment": question["alignment"],
            "skill": None,
            "answered": question["reason"] is None,
        }
