"""Whether a model replies in the language asked for. A task's name ends in that language."""

from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from harness_ext.benchmarks.confusion import sources
from harness_ext.benchmarks.confusion.passes import WORD_PASS_LANGUAGES
from harness_ext.benchmarks.confusion.scoring import FORMAT, METHOD_VERSION, Reply, Scorer
from harness_ext.core.options import Options
from harness_ext.errors import UserError
from harness_ext.harness.task import Doc, ReplyTask
from harness_ext.io.digest import digest
from harness_ext.io.templates import Template
from harness_ext.text.languages import language_name

_CUT_STEP = 32


class ConfusionOptions(Options):
    data: Path | None = None
    template: Path | None = None
    detector: Path | None = None
    words: Path | None = None
    monolingual: bool = False


class Confusion(ReplyTask[ConfusionOptions]):
    VERSION = METHOD_VERSION
    NEW_TOKENS = 100
    PLAIN_STOP = "\nQ:"
    TEMPLATE: ClassVar[str] = "question.jinja"
    CAN_CUT: ClassVar[bool] = True
    options_type = ConfusionOptions

    @abstractmethod
    def load_items(self, language: str) -> list[sources.Item]: ...

    def load_docs(self) -> list[Doc]:
        language = self.config.task.rpartition("_")[2]
        self.config.num_fewshot = 0
        self._scorer = Scorer(self.options.detector, self.options.words)
        self._scorer.detector.check_language(language)
        self._template = Template(self.options.template or sources.DATA / self.TEMPLATE)
        self._language_name = language_name(language)
        if self._render("a") == self._render("b"):
            raise UserError(f"{self._template.path} never shows the text. Add {{{{ text }}}}.")
        items = self.load_items(language)
        references = [item.reference for item in items if item.reference]
        if 2 * sum(self._scorer.misreads(text, language) for text in references) > len(references):
            raise UserError(
                f"Most references for {self.config.task} are not in {self._language_name}. Put * "
                "for the language's code in the data file's name, or run one language's task."
            )
        self.headlines = {"usable": True, "nt_ratio": False, "degenerate": False}
        if references:
            self.headlines["rouge_l"] = True
        else:
            self.headlines |= {"lpr": True, "scored": True}
            self.headlines |= {"wpr": True} if language in WORD_PASS_LANGUAGES else {}
        self._texts = {f"{n:05}-{digest(item.text)}": item.text for n, item in enumerate(items)}
        return [
            {"format": FORMAT, "id": id, "reference": item.reference, "target_language": language}
            for id, item in zip(self._texts, items, strict=True)
        ]

    def doc_to_text(self, doc: Doc) -> str:
        return self._render(doc.get("text", self._texts[doc["id"]]))

    def _render(self, text: str) -> str:
        return self._template.render(language=self._language_name, text=text)

    def fit_prompts(self, asked: Sequence[Doc]) -> dict[str, Any]:
        """Cut the end off a document that is too long, and never the instruction."""
        for doc in asked:
            doc["text"] = whole = self._texts[doc["id"]]
            doc["cut"] = bool(self.excess_tokens(doc))
            if doc["cut"]:
                doc["text"] = whole[: self._length_that_fits(doc)]
        return {"prompt": digest(self._template.source)}

    def _length_that_fits(self, doc: Doc) -> int:
        def too_long(length: int) -> bool:
            return bool(self.excess_tokens(doc | {"text": doc["text"][:length]}))

        lengths = range(_CUT_STEP, len(doc["text"]), _CUT_STEP)
        fitting = bisect_left(lengths, True, key=too_long) if self.CAN_CUT else 0
        if not fitting:
            raise UserError(
                f"A prompt of {self.task_name} is too long for the model, and cutting it would "
                "lose its instruction. Lower max_gen_toks in --gen_kwargs, or raise max_length."
            )
        return lengths[fitting - 1]

    def score(self, replies: Sequence[tuple[Doc, Any]]) -> dict[str, Any]:
        parsed = [Reply.from_doc(doc, text) for doc, text in replies]
        scores = self._scorer.score_all(parsed)
        self._scores = {reply.id: score for reply, score in zip(parsed, scores, strict=True)}
        return self._scorer.report(parsed, scores)

    def sample_metrics(self, doc: Doc) -> dict[str, Any]:
        return {name: self._scores[doc["id"]][name] for name in self.headlines}


class Questions(Confusion):
    def load_items(self, language: str) -> list[sources.Item]:
        return sources.questions(language, self.options.data, self.options.monolingual)


class XlSum(Confusion):
    TEMPLATE = "summary.jinja"

    def load_items(self, language: str) -> list[sources.Item]:
        return sources.xlsum(language, self.options.data)


class Dolly(Confusion):
    def load_items(self, language: str) -> list[sources.Item]:
        return sources.dolly(language, self.options.data)


class Lcb(Confusion):
    TEMPLATE = "verbatim.jinja"
    CAN_CUT = False  # The instruction can be anywhere in the prompt.

    def load_items(self, language: str) -> list[sources.Item]:
        setting = "crosslingual" if "_cross_" in self.config.task else "monolingual"
        return sources.lcb(language, self.options.data, setting)
