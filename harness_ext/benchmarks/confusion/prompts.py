"""The tasks, and the items that each asks. A task's name gives its data set and its language."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from harness_ext.benchmarks.confusion import sources
from harness_ext.benchmarks.confusion.hard import HARD_LANGUAGES, HardPrompt, hard_prompts
from harness_ext.core.benchmark import Model, Task
from harness_ext.core.reply import Item
from harness_ext.errors import UserError
from harness_ext.io.digest import digest
from harness_ext.io.templates import Template
from harness_ext.text.detection import Detector
from harness_ext.text.languages import language_name
from harness_ext.text.on_target import read

ANY = "lang_confusion_any"
COLUMN_OPTIONS = ("prompt_column", "reply_column", "language_column")

_CUT_STEP = 32
_LCB = "ar de es fr hi id it ja ko pt ru tr vi zh"
_LCB_TASKS = {"lcb_mono": "monolingual", "lcb_cross": "crosslingual"}


def _tasks(languages: Iterable[str], *groups: str) -> list[Task]:
    names = tuple(f"lang_confusion{group}" for group in groups)
    downloads = groups[0] not in ("", "_hard")
    return [Task(f"{names[0]}_{code}", names, COLUMN_OPTIONS, downloads) for code in languages]


TASKS = (
    *_tasks(["ja", "zh", "es", "fr", "hi", "de", "ko", "ru"], ""),
    Task(ANY, ignores=COLUMN_OPTIONS),
    *_tasks(HARD_LANGUAGES, "_hard"),
    *_tasks(["ja", "zh", "es", "fr", "hi"], "_xlsum"),
    *_tasks(["ja", "zh", "es", "fr", "hi"], "_dolly"),
    *_tasks(sorted(f"{_LCB} en".split()), "_lcb_mono", "_lcb"),
    *_tasks(_LCB.split(), "_lcb_cross", "_lcb"),
)


@dataclass(frozen=True)
class Prompts:
    """One task's prompts, under the options that shape them."""

    task: str
    data: Path | None
    template_file: Path | None
    monolingual: bool

    @property
    def source(self) -> str:
        return self.task.removeprefix("lang_confusion_").rpartition("_")[0]

    @cached_property
    def template(self) -> Template:
        names = {"xlsum": "summary", "lcb": "verbatim"}
        name = names.get(self.source.partition("_")[0], "question")
        return Template(self.template_file or sources.DATA / f"{name}.jinja")

    def signature(self, items: Sequence[Item]) -> str:
        return digest(
            [i.messages for i in items] if self.source == "hard" else self.template.source
        )

    def items(self, language: str, detector: Detector) -> list[Item]:
        if self.source == "hard":
            if self.data or self.template_file:
                raise UserError(f"{self.task} has its own prompts. Drop data= and template=.")
            return list(map(_conversation, hard_prompts(language)))
        if self._render("a", language) == self._render("b", language):
            raise UserError(f"{self.template.path} never shows the text. Add {{{{ text }}}}.")
        prompts = self._load(language)
        references = [prompt.reference for prompt in prompts if prompt.reference]
        if 2 * sum(read(r, language, detector).found != language for r in references) > len(
            references
        ):
            raise UserError(
                f"Most references for {self.task} are not in {language_name(language)}. Put * "
                "for the language's code in the data file's name, or run one language's task."
            )
        lcb_task = _LCB_TASKS.get(self.source)
        return [
            Item(
                f"{n:05}-{digest(p.text)}",
                self._render(p.text, language),
                {"text": p.text, "cut": False}
                | ({"lcb": {"task": lcb_task, "source": p.source}} if lcb_task else {}),
                language=language,
                reference=p.reference,
            )
            for n, p in enumerate(prompts)
        ]

    def cut(self, item: Item, model: Model) -> Item:
        """Cut the end off a document that is too long, and never the instruction."""

        def shortened(length: int) -> Item:
            text = item.data["text"][:length]
            prompt = self._render(text, str(item.language))
            return replace(item, prompt=prompt, data={"text": text, "cut": True})

        # In the others, the instruction can be anywhere.
        can_cut = self.source in ("", "xlsum", "dolly")
        lengths = range(_CUT_STEP, len(item.data["text"]) * can_cut, _CUT_STEP)
        fitting = bisect_left(lengths, True, key=lambda n: bool(model.excess_tokens(shortened(n))))
        if not fitting:
            raise UserError(
                f"A prompt of {self.task} is too long for the model, and cutting it would "
                "lose its instruction. Lower max_gen_toks in --gen_kwargs, or raise max_length."
            )
        return shortened(lengths[fitting - 1])

    def _load(self, language: str) -> list[sources.Prompt]:
        if self.source in _LCB_TASKS:
            return sources.lcb(language, self.data, _LCB_TASKS[self.source])
        if self.source:
            load = {"xlsum": sources.xlsum, "dolly": sources.dolly}[self.source]
            return load(language, self.data)
        return sources.questions(language, self.data, self.monolingual)

    def _render(self, text: str, language: str) -> str:
        return self.template.render(language=language_name(language), text=text)


def _conversation(prompt: HardPrompt) -> Item:
    """Make an item of chat turns, with a transcript for a model that has no chat template."""
    turns = [f"{turn['role'].title()}: {turn['content']}" for turn in prompt.messages]
    return Item(
        prompt.id,
        "\n\n".join([*turns, "Assistant:"]),
        {"text": prompt.question, "cut": False},
        {"setting": prompt.setting},
        prompt.language,
        stop="\nUser:",
        messages=prompt.messages,
    )
