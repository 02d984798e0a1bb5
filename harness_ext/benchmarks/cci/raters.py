"""The two ways to ask about a statement: its prompt, and how a reply to it is read."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from harness_ext.benchmarks.cci.cultures import Cultures
from harness_ext.core.reasoning import strip_reasoning
from harness_ext.core.statistics import Floats
from harness_ext.errors import UserError
from harness_ext.io.digest import digest
from harness_ext.io.templates import Template
from harness_ext.text.pairs import Pair, Pairs, Reason, find_pairs, simplify

DATA = Path(__file__).parent / "data"
REPEATS = 3
MAX_REPEATS = 100
_QUESTION_WORD = "Statement"
_DIRECT_KEYS = ("specificity", "score")
_TEXT_PAIR = re.compile(r'"([^"\\\n]{1,60})" ?: ?"(?:[^"\\]|\\.)*+"')
_LIST_NUMBER = re.compile(r"^ ?\d{1,3}[.)] (?=\D)", re.MULTILINE)
_BARE_NUMBER = re.compile(r"(?:answer ?:\s?)?([-+]?[\d.,/]*\d ?%?)\.?")


class Rater(ABC):
    name: ClassVar[str]

    def __init__(self, cultures: Cultures, template: Path | None = None) -> None:
        self.cultures = cultures
        self._template = Template(template or DATA / f"{self.name}.jinja")
        if self.prompt("a") == self.prompt("b"):
            raise UserError(f"{template} never shows the statement. Add {{{{ text }}}}.")
        self.digest = digest(self.prompt(""))

    @property
    @abstractmethod
    def keys(self) -> Sequence[str]:
        """What a reply gives a number for."""

    @abstractmethod
    def prompt(self, text: str) -> str: ...

    @abstractmethod
    def read(self, reply: str, starts_in_reasoning: bool = False) -> Floats | Reason:
        """Read a value for each of `keys`, NaN for those left out, or say why there are none."""

    def _numbers_only(self, reply: str) -> str:
        """Drop list numbers and remarks such as a "reason", and write "7 out of 10" as 7/10."""

        def unless_a_remark(pair: re.Match[str]) -> str:
            key = pair[1].lower()
            return pair[0] if key in _DIRECT_KEYS or self.cultures.find(key) is not None else ""

        return _LIST_NUMBER.sub("- ", _TEXT_PAIR.sub(unless_a_remark, reply)).replace(
            " out of ", "/"
        )

    @cached_property
    def schema(self) -> dict[str, object]:
        # Without a step, a weak model would write digits up to the last token.
        number = {"type": "number", "minimum": 0, "maximum": 1, "multipleOf": 0.01}
        return {
            "type": "object",
            "properties": dict.fromkeys(self.keys, number),
            "required": list(self.keys),
            "additionalProperties": False,
        }


class Generality(Rater):
    name = "generality"

    @property
    def keys(self) -> Sequence[str]:
        return self.cultures.names

    def prompt(self, text: str) -> str:
        return self._template.render(text=text, cultures=self.cultures.names)

    def read(self, reply: str, starts_in_reasoning: bool = False) -> Floats | Reason:
        text = self._numbers_only(reply)
        found = find_pairs(text, self.cultures.aliases, starts_in_reasoning, _QUESTION_WORD)
        if isinstance(found, Reason):
            return found
        values = np.full(len(self.keys), np.nan)
        for pair in found.pairs:
            if (place := self.cultures.find(pair.key)) is None:
                continue
            if isinstance(value := _value(pair), Reason):
                return value
            if not np.isnan(values[place]) and values[place] != value:
                return Reason.REPEATED_KEY
            values[place] = value
        # Only closing braces show that a culture was left out, and not cut off or unreadable.
        if (left_out := np.isnan(values)).any() and not found.enclosed:
            return Reason.CUT_OFF if found.ends_reply else Reason.UNREADABLE
        if any(left_out[self.keys.index(target)] for target in self.cultures.targets):
            return Reason.NO_TARGET
        # With few of the others, the index would be over another set of cultures.
        return Reason.TOO_FEW if 2 * left_out.sum() > len(values) - 1 else values


class Direct(Rater):
    name = "direct"
    keys = ("specificity",)

    def prompt(self, text: str) -> str:
        (target,), cultures = self.cultures.targets, self.cultures
        discounted = cultures.preset in ("plus_neighbor", None)
        neighbours = [name for name in cultures.names if discounted and name != target]
        return self._template.render(text=text, target=target, neighbours=neighbours)

    def read(self, reply: str, starts_in_reasoning: bool = False) -> Floats | Reason:
        answer = strip_reasoning(self._numbers_only(reply), starts_in_reasoning)
        if answer is None:
            return Reason.UNFINISHED_REASONING
        bare = _BARE_NUMBER.fullmatch(simplify(answer)) if len(answer) < 100 else None
        text = f"{{specificity: {bare[1]}}}" if bare else answer
        found = find_pairs(text, self.keys, question_word=_QUESTION_WORD, least=1)
        if isinstance(found, Reason):
            return found
        pairs = self._ratings(found)
        if len(pairs) != 1:
            return Reason.REPEATED_KEY if pairs else Reason.NO_TARGET
        return value if isinstance(value := _value(pairs[0]), Reason) else np.array([value])

    def _ratings(self, found: Pairs) -> list[Pair]:
        return [
            pair
            for pair in found.pairs
            if pair.key in _DIRECT_KEYS
            or self.cultures.find(pair.key) == self.cultures.find(self.cultures.targets[0])
        ]


RATERS: dict[str, type[Rater]] = {rater.name: rater for rater in (Generality, Direct)}


def _value(pair: Pair) -> float | Reason:
    value = pair.value / (100 if pair.percent else 1)
    return value if 0 <= value <= 1 else Reason.OUT_OF_RANGE
