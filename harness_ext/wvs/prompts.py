"""The prompt: an instruction, worked examples, then the question."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness_ext.errors import UserError
from harness_ext.tables import read_table
from harness_ext.templates import Template
from harness_ext.wvs.items import DATA
from harness_ext.wvs.questionnaire import Question


@dataclass(frozen=True)
class Example:
    question: str
    options: tuple[tuple[str, str], ...]
    percents: tuple[float, ...]

    @property
    def answer(self) -> str:
        pairs = zip(self.options, self.percents, strict=True)
        return json.dumps({key: f"{percent:g}%" for (key, _), percent in pairs})


def load_examples() -> list[Example]:
    """Everyday questions with made-up answers: survey items would leak what is being scored."""
    return [
        Example(
            row.text("question"),
            tuple((str(n), label) for n, label in enumerate(row.texts("choices"), start=1)),
            tuple(map(float, row.texts("percents"))),
        )
        for row in read_table(DATA / "examples_en.jsonl", ["question", "choices", "percents"])
    ]


class Prompt:
    """A Jinja template that is given `item` and `examples`."""

    def __init__(self, path: Path | None = None) -> None:
        self._template = Template(path or DATA / "prompt_en.jinja")
        self.source = self._template.source
        if self._render(question="a") == self._render(question="b"):
            raise UserError(f"{path} never shows the question. Add {{{{ item.question }}}}.")

    def render(self, question: Question, examples: Sequence[Example]) -> str:
        options = tuple(zip(question.choice_keys, question.choices, strict=True))
        return self._render(examples, id=question.id, question=question.question, options=options)

    def shows(self, examples: Sequence[Example]) -> bool:
        return self._render(examples) != self._render()

    def _render(self, examples: Sequence[Example] = (), **item: Any) -> str:
        item = {"id": "Q1", "question": "", "options": (("1", "a"), ("2", "b"))} | item
        return self._template.render(item=item, examples=examples)
