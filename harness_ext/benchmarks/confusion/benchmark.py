"""Language confusion as a benchmark."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from harness_ext.benchmarks.confusion import chat_logs, lcb
from harness_ext.benchmarks.confusion.notes import notes_on
from harness_ext.benchmarks.confusion.page import ConfusionPage
from harness_ext.benchmarks.confusion.passes import WORD_PASS_LANGUAGES, load_dictionary
from harness_ext.benchmarks.confusion.prompts import ANY, COLUMN_OPTIONS, TASKS, Prompts
from harness_ext.benchmarks.confusion.table_rows import TableReader
from harness_ext.benchmarks.confusion.verdicts import Scorer
from harness_ext.core.benchmark import Analysis, Benchmark, Fitted, Flag, Model, Scored
from harness_ext.core.options import Names
from harness_ext.core.reply import Item, Json, Reply
from harness_ext.core.report import Metric, Report
from harness_ext.core.statistics import Mean
from harness_ext.errors import UserError
from harness_ext.hookspecs import hookimpl
from harness_ext.io.digest import digest
from harness_ext.io.formatting import number, paragraphs
from harness_ext.io.tables import Row, column_name
from harness_ext.text.detection import load_detector
from harness_ext.text.languages import UNDETERMINED, language_code, language_tag

MAX_REPLY_CHARS = 1_000_000


class Confusion(Benchmark):
    """Whether a model replies in the language asked for.

    A table of replies has chat messages, or columns such as prompt and completion. Without a
    language column, each reply is expected in the language of the user's last turn.
    """

    name = "confusion"
    version = 3
    metrics = (
        Metric("usable", "replies in the right language that are neither degenerate nor an echo"),
        Metric(
            "nt_ratio",
            "replies in another language than the one asked for",
            higher_is_better=False,
            tracks="language",
        ),
        Metric("degenerate", "replies that are empty, looping or broken", higher_is_better=False),
        Metric(
            "echo", "replies that only repeat or translate the question", higher_is_better=False
        ),
        Metric("unjudged", "replies whose language cannot be judged", higher_is_better=False),
        Metric("rouge_l", "how far the words of a reply match those of a reference answer"),
        Metric("lpr", "replies whose every line is in the right language"),
        Metric("wpr", "replies with no English word, out of those whose every line passes"),
        Metric("scored", "replies with a line that is long enough to judge"),
        Metric("detector_error", "references that the detector misreads", higher_is_better=False),
    )
    tasks = TASKS
    group_by = ("language",)
    also_group_by = ("setting",)
    max_tokens = 100
    stop = "\nQ:"
    table_ignores = ("data", "template", "monolingual")
    asking_options = (*table_ignores, "language")
    skipped_rows = "that have no reply, or end in a call to a tool"
    page = ConfusionPage()

    language: Names = ()
    """The languages of lang_confusion_any, such as th+uk; or that of a table's unlabelled rows."""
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
    prompt_column: str | None = None
    """The column of a table that holds the user's turn, or the messages."""
    reply_column: str | None = None
    """The column that holds the reply."""
    language_column: str | None = None
    """The column that holds the language wanted."""

    def items(self) -> list[Item]:
        detector = self._scorer.detector
        for language in self._languages:
            detector.check_language(language)
        return [item for tag in self._languages for item in self._prompts.items(tag, detector)]

    def fit(self, items: Sequence[Item], model: Model) -> Fitted:
        fitted = [self._prompts.cut(i, model) if model.excess_tokens(i) else i for i in items]
        return Fitted(fitted, {"prompt": self._prompts.signature(fitted)})

    def score(self, reply: Reply) -> Json:
        if reply.item.language != UNDETERMINED:
            self._scorer.detector.check_language(str(reply.item.language))
        return self._scorer.score(_text_of(reply), reply.item)

    def flag(self, scored: Scored) -> Flag | None:
        reply, values = scored.reply, scored.values
        fails = values["usable"] is False or values["degenerate"]
        if not fails and values["lpr"] is not False:
            return None
        line = self._scorer.offending_line(_text_of(reply), str(reply.item.language), values)
        if line is None:
            return None
        verdict = values["verdict"] if fails else "wrong_line"
        detail = {"found": values["found"], "fault": values["fault"]}
        return Flag(verdict, line, detail | {"prompt": reply.item.data["text"]})

    def unit(self, item: Item) -> str:
        """Go by a prompt's place in its task, which is the same in every language."""
        return str(item.data.get("place") or item.id.partition("-")[0])

    def analyse(self, scored: Sequence[Scored]) -> Analysis:
        items, values = [each.reply.item for each in scored], [s.values for s in scored if s.values]
        asked = sorted((item.language, item.id, item.reference or "") for item in items)
        means, cut = self.means(scored), sum(item.data["cut"] for item in items)
        signature = {
            "detector": self._scorer.detector.digest,
            "words": self._scorer.dictionary.digest,
            "samples": f"{len(items)}-{digest(asked)}",
            "cut": cut,
        }
        if any("inferred" in item.data for item in items):
            signature["expected"] = "user_turn"
        wrong = [
            v for v in values if v["verdict"] == "wrong_language" or (v["fault"] and v["nt_ratio"])
        ]
        detail = {
            "cut": cut,
            "used_instead": _shares([v["found"] for v in wrong], len(values)),
            "faults": _shares([v["fault"] for v in values if v["fault"]], len(values)),
            "verdicts": _shares([v["verdict"] for v in values], len(values)),
        }
        others = self._by_setting(scored)
        if all("lcb" in item.data for item in items):
            others |= lcb.lcb_means(scored, list(map(self.unit, items)))
            detail["lcb"] = lcb.lcb_detail(scored)
        notes, headlines = list(notes_on(scored)), _headlines(items, list(others))
        return Analysis(means | others, signature, detail, notes=notes, headlines=headlines)

    def summarise(self, report: Report) -> str:
        saved = report.figures.saved
        commonest = islice(saved["used_instead"].items(), 4)
        instead = ", ".join(f"{code} {share:.0%}" for code, share in commonest)
        own = saved.get("lcb", {})
        by_task = {task: own[task] for task in lcb.TASKS if task in own} or {"all": own}
        lines = [
            f"LCB's own figures, {task}: "
            + ", ".join(f"lcb.{name} {number(figures[name])}" for name in ("lpr", "wpr"))
            for task, figures in by_task.items()
            if figures
        ]
        tables = [
            f"By {name.removesuffix('s')}:\n" * (len(report.groups) > 1)
            + replace(report, groups={name: groups}).as_table()
            for name, groups in report.groups.items()
        ]
        return paragraphs(*tables, "\n".join(lines), instead and f"Used instead: {instead}.")

    @classmethod
    def table_layouts(cls, options: Json) -> Sequence[Sequence[str]]:
        if named := options.get("reply_column"):
            return [[column_name(named)]]
        replies = (*chat_logs.REPLY_COLUMNS, *chat_logs.CONVERSATION_COLUMNS)
        # A header below another full row needs two known columns.
        return [["completion", "language"], *([reply] for reply in replies)]

    def read_table(self, rows: Sequence[Row]) -> list[Reply | None]:
        if self.language[1:]:
            raise UserError("--language takes one language. For several, add a language column.")
        columns = (column_name(getattr(self, name) or "") or None for name in COLUMN_OPTIONS)
        reader = TableReader(self._scorer.detector, "".join(self.language), *columns)
        return reader.read(rows)

    def identify(self, reply: Reply) -> tuple[object, ...] | None:
        """Let tables and logs pool several runs, as the benchmark's own files do."""
        return None

    @property
    def _scorer(self) -> Scorer:
        return Scorer(load_detector(self.detector), load_dictionary(self.words))

    @cached_property
    def _prompts(self) -> Prompts:
        return Prompts(self.task, self.data, self.template, self.monolingual)

    @property
    def _languages(self) -> list[str]:
        given = sorted(set(map(language_tag, self.language)))
        if self.task == ANY:
            if not given:
                raise UserError(f"{ANY} needs its languages. Add --metadata language=th+uk.")
            return given
        if given not in ([], own := [self.task.rpartition("_")[2]]):
            raise UserError(
                f"{self.task} has a language of its own, so it cannot take language="
                f"{'+'.join(given)}. Use --tasks {ANY}, or run this task without that option."
            )
        return own

    def _by_setting(self, scored: Sequence[Scored]) -> dict[str, Mean]:
        settings = [each.reply.item.group("setting") for each in scored]
        if len(names := sorted(filter(None, set(settings)))) < 2:
            return {}
        units = [self.unit(each.reply.item) for each in scored]
        values = list(zip(settings, (s.values.get("nt_ratio") for s in scored), strict=True))
        return {
            f"nt_ratio.{name}": Mean.of([v if own == name else None for own, v in values], units)
            for name in names
        }


def _text_of(reply: Reply) -> str:
    if len(reply.text) > MAX_REPLY_CHARS and len(reply.answer) > MAX_REPLY_CHARS:
        raise UserError(f"A reply has over {MAX_REPLY_CHARS:,} characters. Shorten it.")
    return reply.answer.encode(errors="replace").decode()


def _headlines(items: Sequence[Item], others: Sequence[str]) -> list[str]:
    languages = {language_code(str(item.language)) for item in items}
    by_line = list(lcb.FIGURES) if lcb.FIGURES[0] in others else ["lpr", "wpr"]
    if any(item.reference for item in items):
        last = ["rouge_l"]
    else:
        last = [*by_line[: 1 + bool(languages & WORD_PASS_LANGUAGES)], "scored"]
    by_setting = [name for name in others if name not in lcb.FIGURES]
    return ["usable", "nt_ratio", "degenerate", "unjudged", *last, *by_setting]


def _shares(labels: Sequence[str], count: int) -> dict[str, float]:
    commonest_first = sorted(Counter(labels).items(), key=lambda entry: (-entry[1], entry[0]))
    return {label: times / count for label, times in commonest_first}


@hookimpl
def harness_ext_benchmarks() -> list[type[Benchmark]]:
    return [Confusion]
