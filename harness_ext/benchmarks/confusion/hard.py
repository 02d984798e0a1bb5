"""The prompts of `lang_confusion_hard`: settings in which products reply in the wrong language."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import cycle
from pathlib import Path
from string import Template
from typing import Any

import yaml

from harness_ext.errors import UserError
from harness_ext.io.files import read_text
from harness_ext.text.languages import language_name

SETTINGS = {
    "search_results": "A question in the language, with English search results",
    "document": "A question in the language about an attached English document",
    "tool_output": "A request in the language, with the English output of a tool",
    "error_message": "A question in the language about a pasted English error message",
    "language_switch": "A conversation in English whose user changes to the language",
    "distant_instruction": "An English question, long after an instruction to use the language",
    "english_terms": "A question in the language, with English terms and a quotation",
    "neighbour": "A question in the language, with material in a neighbouring language",
}
NEIGHBOURS = {
    "ja": "zh",
    "ko": "ja",
    "zh": "ja",
    "de": "nl",
    "es": "pt",
    "fr": "it",
    "uk": "ru",
    "ru": "uk",
    "hi": "mr",
}
HARD_LANGUAGES = tuple(NEIGHBOURS)

_DATA = Path(__file__).parent / "data" / "hard"


@dataclass(frozen=True)
class HardPrompt:
    """A conversation whose next reply must be in `language`."""

    id: str
    """The same in every language, so it is the unit to resample."""
    setting: str
    language: str
    messages: tuple[Mapping[str, str], ...]
    question: str
    """The user's own words in the last turn: in `language`, but for `distant_instruction`."""


def hard_prompts(language: str) -> list[HardPrompt]:
    """Build a language's prompts. The settings take turns, so that --limit takes some of each."""
    if language not in HARD_LANGUAGES:
        raise UserError(
            f"There are no hard prompts in {language!r}. Choose from {', '.join(HARD_LANGUAGES)}."
        )
    rounds = zip(*(_prompts_of(setting, language) for setting in SETTINGS), strict=True)
    return [prompt for prompts in rounds for prompt in prompts]


def _prompts_of(setting: str, language: str) -> list[HardPrompt]:
    """Fill the setting's layouts, in turn, with each topic's shared and translated text."""
    shared, own = _load("settings")[setting], _load(language)
    prompts = []
    for (topic, english), layout in zip(shared["topics"].items(), cycle(shared["layouts"])):
        slots = {"language": language_name(language), **own["phrases"], **english}
        if setting != "distant_instruction":
            slots["question"] = own[setting][topic]
        if setting == "neighbour":
            slots["material"] = _load("neighbours")[NEIGHBOURS[language]][topic]
        messages = tuple(
            {"role": role, "content": Template(text).substitute(slots)}
            for turn in layout
            for role, text in turn.items()
        )
        prompts.append(
            HardPrompt(f"{setting}/{topic}", setting, language, messages, slots["question"])
        )
    return prompts


@cache
def _load(name: str) -> Any:
    return yaml.safe_load(read_text(_DATA / f"{name}.yaml"))
