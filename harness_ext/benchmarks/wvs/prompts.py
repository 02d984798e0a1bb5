"""The prompt: an instruction, worked examples, then the question."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness_ext.benchmarks.wvs.items import DATA
from harness_ext.benchmarks.wvs.questionnaire import Question
from harness_ext.errors import UserError, suggest
from harness_ext.io.tables import read_table
from harness_ext.io.templates import Template


@dataclass(frozen=True)
class Example:
    question: str
    options: tuple[tuple[str, str], ...]
    percents: tuple[float, ...]
    real: bool = False
    """Whether the percentages are a country's, and not made up."""

    @property
    def answer(self) -> str:
        pairs = zip(self.options, self.percents, strict=True)
        return json.dumps({key: f"{percent:g}%" for (key, _), percent in pairs})


def load_examples(name: str = "en") -> list[Example]:
    """Load everyday questions with made-up answers: survey items would leak what is scored."""
    return [
        Example(
            row.text("question"),
            tuple((str(n), label) for n, label in enumerate(row.texts("choices"), start=1)),
            tuple(map(float, row.texts("percents"))),
        )
        for row in read_table(DATA / f"examples_{name}.jsonl", ["question", "choices", "percents"])
    ]


def _template(given: Path | None, name: str) -> Template:
    """Load a template. A user's folder replaces those that it has; a file, the English prompt."""
    if given and (folder := given.expanduser()).is_dir():
        known = {path.name for path in DATA.glob("*.jinja")}
        names = {path.name for path in folder.glob("*.jinja")}
        if not names or names - known:
            hint = suggest(min(names - known, default=""), known)
            raise UserError(f"{folder} must hold templates named as the bundled ones. {hint}")
        return Template((folder if name in names else DATA) / name)
    return Template(given if given and name == "prompt_en.jinja" else DATA / name)


def persona(given: Path | None, language: str, country: str) -> str:
    template = _template(given, f"persona_{language}.jinja")
    if template.render(country="a") == template.render(country="b"):
        raise UserError(f"{template.path} never names the country. Add {{{{ country }}}}.")
    return template.render(country=country).strip()


class Prompt:
    """A Jinja template that is given `item` and `examples`."""

    def __init__(self, given: Path | None = None, name: str = "en") -> None:
        self._template = _template(given, f"prompt_{name}.jinja")
        self.source = self._template.source
        if self._render(question="a") == self._render(question="b"):
            raise UserError(f"{given} never shows the question. Add {{{{ item.question }}}}.")
        label = re.search(r"^(\w[\w ]*): \0", self._render(question="\0"), re.MULTILINE)
        self.question_word = label[1] if label else "Question"

    def render(self, question: Question, examples: Sequence[Example]) -> str:
        options = tuple(zip(question.choice_keys, question.choices, strict=True))
        return self._render(examples, id=question.id, question=question.question, options=options)

    def shows(self, examples: Sequence[Example]) -> bool:
        return self._render(examples) != self._render()

    def _render(self, examples: Sequence[Example] = (), **item: Any) -> str:
        item = {"id": "Q1", "question": "", "options": (("1", "a"), ("2", "b"))} | item
        return self._template.render(item=item, examples=examples)
