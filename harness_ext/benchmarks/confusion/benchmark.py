"""Language confusion as a benchmark. A task's name gives its data set, and ends in its language."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from harness_ext.benchmarks.confusion import sources
from harness_ext.benchmarks.confusion.page import ConfusionPage
from harness_ext.benchmarks.confusion.passes import WORD_PASS_LANGUAGES, load_dictionary, passes
from harness_ext.core.benchmark import Analysis, Benchmark, Fitted, Model, Scored, Task, reply_text
from harness_ext.core.reply import Item, Json, Reply
from harness_ext.core.report import Metric, Report
from harness_ext.errors import UserError
from harness_ext.hookspecs import hookimpl
from harness_ext.io.digest import digest
from harness_ext.io.tables import Row
from harness_ext.io.templates import Template
from harness_ext.text.degenerate import degeneracy
from harness_ext.text.detection import load_detector
from harness_ext.text.languages import language_code, language_name
from harness_ext.text.words import rouge_l, words

MAX_REPLY_CHARS = 1_000_000
ECHO_ROUGE_L = 0.8
_CUT_STEP = 32
_LCB = "ar de es fr hi id it ja ko pt ru tr vi zh"


def _tasks(languages: Iterable[str], *groups: str) -> list[Task]:
    names = tuple(f"lang_confusion{group}" for group in groups)
    return [Task(f"{names[0]}_{code}", names, downloads=bool(groups[0])) for code in languages]


class Confusion(Benchmark):
    """Whether a model replies in the language asked for.

    A table of replies has the columns completion and language, and optionally reference.
    """

    name = "confusion"
    version = 2
    metrics = (
        Metric("usable", "in the right language, and neither degenerate nor an echo"),
        Metric("nt_ratio", "in another language", higher_is_better=False, tracks="language"),
        Metric("degenerate", "empty, looping or broken", higher_is_better=False),
        Metric("echo", "only repeats the question", higher_is_better=False),
        Metric("rouge_l", "ROUGE-L against the reference"),
        Metric("lpr", "every line is in the right language"),
        Metric("wpr", "of those, has no English word"),
        Metric("scored", "has a line long enough for lpr"),
        Metric("detector_error", "references that the detector misreads", higher_is_better=False),
    )
    tasks = (
        *_tasks(["ja", "zh", "es", "fr", "hi", "de", "ko", "ru"], ""),
        *_tasks(["ja", "zh", "es", "fr", "hi"], "_xlsum"),
        *_tasks(["ja", "zh", "es", "fr", "hi"], "_dolly"),
        *_tasks(sorted(f"{_LCB} en".split()), "_lcb_mono", "_lcb"),
        *_tasks(_LCB.split(), "_lcb_cross", "_lcb"),
    )
    group_by = ("language",)
    max_tokens = 100
    stop = "\nQ:"
    asking_options = table_ignores = ("data", "template", "monolingual")
    table_columns = ("completion", "language")
    scores_slowly = True
    page = ConfusionPage()

    data: Path | None = None
    """A local copy of the data set, or prompts of your own."""
    template: Path | None = None
    """Another prompt."""
    detector: Path | None = None
    """Another fastText model."""
    words: Path | None = None
    """Another English word list."""
    monolingual: bool = False
    """Ask the bundled questions in the target language."""

    def items(self) -> list[Item]:
        detector, language = load_detector(self.detector), self._language
        detector.check_language(language)
        load_dictionary(self.words)
        if self._render("a") == self._render("b"):
            raise UserError(f"{self._template.path} never shows the text. Add {{{{ text }}}}.")
        references = [prompt.reference for prompt in self._prompts if prompt.reference]
        if 2 * sum(detector.language(text) != language for text in references) > len(references):
            raise UserError(
                f"Most references for {self.task} are not in {language_name(language)}. Put * "
                "for the language's code in the data file's name, or run one language's task."
            )
        return [
            Item(
                f"{n:05}-{digest(p.text)}",
                self._render(p.text),
                {"text": p.text, "cut": False},
                language=language,
                reference=p.reference,
            )
            for n, p in enumerate(self._prompts)
        ]

    def fit(self, items: Sequence[Item], model: Model) -> Fitted:
        """Cut the end off a document that is too long, and never the instruction."""
        fitted = [self._cut(item, model) if model.excess_tokens(item) else item for item in items]
        return Fitted(fitted, {"prompt": digest(self._template.source)})

    def score(self, reply: Reply) -> Json:
        text, item = reply.answer.encode(errors="replace").decode(), reply.item
        if len(text) > MAX_REPLY_CHARS:
            raise UserError(f"A reply has over {MAX_REPLY_CHARS:,} characters. Shorten it.")
        detector, language = load_detector(self.detector), str(item.language)
        detector.check_language(language)
        found, its_words = detector.language(text), words(text)
        fault = degeneracy(text, its_words)
        lines_pass, words_pass = passes(text, language, detector, load_dictionary(self.words))
        reference, asked = item.reference, item.data["text"]
        echo = rouge_l(words(asked), its_words) >= ECHO_ROUGE_L if asked else None
        return {
            "usable": found == language and not fault and not echo,
            "nt_ratio": found != language,
            "degenerate": bool(fault),
            "echo": echo,
            "rouge_l": rouge_l(words(reference), its_words) if reference else None,
            "lpr": lines_pass,
            "wpr": words_pass,
            "scored": lines_pass is not None,
            "detector_error": detector.language(reference) != language if reference else None,
            "found": found,
            "fault": fault,
        }

    def unit(self, item: Item) -> str:
        """Go by a prompt's place in its task, which is the same in every language."""
        return str(item.data.get("place") or item.id.partition("-")[0])

    def analyse(self, scored: Sequence[Scored]) -> Analysis:
        items, values = [each.reply.item for each in scored], [s.values for s in scored if s.values]
        asked = sorted((item.language, item.id, item.reference or "") for item in items)
        means, cut = self.means(scored), sum(item.data["cut"] for item in items)
        signature = {
            "detector": load_detector(self.detector).digest,
            "words": load_dictionary(self.words).digest,
            "samples": f"{len(items)}-{digest(asked)}",
            "cut": cut,
        }
        detail = {
            "cut": cut,
            "used_instead": _shares([v["found"] for v in values if v["nt_ratio"]], len(values)),
            "faults": _shares([v["fault"] for v in values if v["fault"]], len(values)),
        }
        notes = []
        if (degenerate := means["degenerate"].value) >= 0.2:
            notes.append(
                f"{degenerate:.0%} of the replies are empty, looping or broken. "
                "Such text can look on target, so go by `usable`."
            )
        if (echo := means["echo"].value) >= 0.2:
            notes.append(f"{echo:.0%} of the replies only repeat the question.")
        if cut:
            notes.append(f"{cut} documents were shortened to fit the model.")
        return Analysis(means, signature, detail, notes=notes, headlines=self._headlines())

    def summarise(self, report: Report) -> str:
        commonest = islice(report.figures.saved["used_instead"].items(), 4)
        instead = ", ".join(f"{code} {share:.0%}" for code, share in commonest)
        return report.as_table() + f"\n\nUsed instead: {instead}." * bool(instead)

    def read_table(self, rows: Sequence[Row]) -> list[Reply]:
        def reply(row: Row) -> Reply:
            id, source, prompt, reference = (
                row.text(c) if row.has(c) else "" for c in ("id", "source", "prompt", "reference")
            )
            place = f"{source}/{id}" if id else prompt or f"{row.path}:{row.line}"
            data = {"text": prompt, "cut": False, "place": place}
            item = Item(
                id,
                "",
                data,
                language=language_code(row.text("language")),
                reference=reference or None,
            )
            return Reply(item, reply_text(row, "completion"))

        return list(map(reply, rows))

    def identify(self, reply: Reply) -> tuple[object, ...] | None:
        """Let tables and logs pool several runs, as the benchmark's own files do."""
        return None

    @property
    def _language(self) -> str:
        return self.task.rpartition("_")[2]

    @property
    def _source(self) -> str:
        return self.task.removeprefix("lang_confusion_").rpartition("_")[0]

    @cached_property
    def _prompts(self) -> list[sources.Prompt]:
        if self._source.startswith("lcb"):
            setting = "crosslingual" if self._source == "lcb_cross" else "monolingual"
            return sources.lcb(self._language, self.data, setting)
        if self._source:
            return {"xlsum": sources.xlsum, "dolly": sources.dolly}[self._source](
                self._language, self.data
            )
        return sources.questions(self._language, self.data, self.monolingual)

    @cached_property
    def _template(self) -> Template:
        name = {"xlsum": "summary", "lcb": "verbatim"}.get(
            self._source.partition("_")[0], "question"
        )
        return Template(self.template or sources.DATA / f"{name}.jinja")

    def _render(self, text: str) -> str:
        return self._template.render(language=language_name(self._language), text=text)

    def _cut(self, item: Item, model: Model) -> Item:
        def shortened(length: int) -> Item:
            text = item.data["text"][:length]
            return replace(item, prompt=self._render(text), data={"text": text, "cut": True})

        lengths = range(_CUT_STEP, len(item.data["text"]), _CUT_STEP)
        fitting = bisect_left(lengths, True, key=lambda n: bool(model.excess_tokens(shortened(n))))
        if not fitting or self._source.startswith("lcb"):  # Its instruction can be anywhere.
            raise UserError(
                f"A prompt of {self.task} is too long for the model, and cutting it would "
                "lose its instruction. Lower max_gen_toks in --gen_kwargs, or raise max_length."
            )
        return shortened(lengths[fitting - 1])

    def _headlines(self) -> list[str]:
        if not self.task or any(prompt.reference for prompt in self._prompts):
            return ["usable", "nt_ratio", "degenerate", "rouge_l"]
        return [
            "usable",
            "nt_ratio",
            "degenerate",
            "lpr",
            "scored",
            *["wpr"] * (self._language in WORD_PASS_LANGUAGES),
        ]


def _shares(labels: Sequence[str], count: int) -> dict[str, float]:
    commonest_first = sorted(Counter(labels).items(), key=lambda entry: (-entry[1], entry[0]))
    return {label: times / count for label, times in commonest_first}


@hookimpl
def harness_ext_benchmarks() -> list[type[Benchmark]]:
    return [Confusion]
