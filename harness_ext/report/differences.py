"""How signatures differ, in words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from harness_ext.report.names import group_name
from harness_ext.report.results import Entry

PROMPT_WORDS = {
    "prompt": "prompt",
    "prompts": "prompt",
    "examples": "worked examples",
    "chat": "chat template",
    "system": "system instruction",
    "date": "date in the prompt",
    "tokens": "tokens for a reply",
    "decoding": "decoding",
    "settings": "way of asking",
    **{
        name: name.replace("_", " ")
        for name in ("top_k", "top_p", "min_p", "repetition_penalty", "no_repeat_ngram_size")
    },
}
"""The fields that say how a model was asked, and not on what it was scored."""
_WORDS = PROMPT_WORDS | {
    "samples": "items",
    "docs": "data",
    "config": "task configuration",
    "code_and_examples": "task code",
    "weights": "weighting of tasks",
    "options": "scoring options",
}
_DIGEST = re.compile(r"(?:^|-)[0-9a-f]{8}$")


@dataclass(frozen=True)
class Contrast:
    topics: Sequence[str]
    """What the entries differ in."""
    words: Sequence[str]
    """For each entry, what sets it apart. What is known only by a digest gets a letter."""


def contrast(entries: Sequence[Entry]) -> Contrast:
    fields = [dict(entry.report.signature.comparable.fields) for entry in entries]
    first = entries[0]
    nouns = {
        **_WORDS,
        **first.page.signature_words,
        first.report.signature.benchmark: "version of the method",
    }
    topics, words = [], [list[str]() for _ in entries]
    for name in dict.fromkeys(name for own in fields for name in own):
        # Of replies that were scored from a table, no setting is known. That is said once.
        values = {
            place: own.get(name, "none")
            for place, own in enumerate(fields)
            if name in own or name not in PROMPT_WORDS or own.get("prompt") != "unknown"
        }
        if len(distinct := list(dict.fromkeys(values.values()))) < 2:
            continue
        topics.append(noun := nouns.get(name, name.replace("_", " ")))
        for place, value in values.items():
            words[place].append(_describe(name, noun, value, distinct))
    return Contrast(list(dict.fromkeys(topics)), [", ".join(dict.fromkeys(own)) for own in words])


def _describe(name: str, noun: str, value: str, distinct: Sequence[str]) -> str:
    fixed = {"none": f"no {noun}", "no": f"no {noun}", "yes": noun, "unknown": f"{noun} unknown"}
    if value in fixed:
        return fixed[value]
    head = _DIGEST.sub("", value)
    alike = [other for other in distinct if _DIGEST.sub("", other) == head]
    letter = _letter(alike.index(value)) if alike[1:] else ""
    if not head:
        return f"{noun} {letter or 'on record'}"
    if head.isdigit() and not noun.startswith("version"):
        if letter and alike == list(distinct):
            return f"wording {letter} of the {noun}"
        described = f"{int(head):,} {noun}"
    else:
        described = f"{noun}: {' + '.join(group_name(name, part) for part in head.split('+'))}"
    return f"{described} ({letter})" if letter else described


def _letter(place: int) -> str:
    return chr(ord("A") + place) if place < 26 else str(place + 1)
