"""How signatures differ, in words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from harness_ext.io.digest import digest
from harness_ext.report.names import group_name, letter, listed
from harness_ext.report.results import Entry
from harness_ext.report.rows import differing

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
    fields = list(map(_fields, entries))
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
        noun, heads = nouns.get(name, name.replace("_", " ")), set(map(_head, distinct))
        readable = {place: _head(value) for place, value in values.items()}
        if len(heads) == 1 and min(heads).isdigit():  # As many items, but not the same ones.
            noun = f"version of the {noun}"
            values = {place: value.rpartition("-")[2] for place, value in values.items()}
        topics.append(noun)
        causes: dict[str, str] = {}
        for place, value in values.items():
            said = _describe(name, noun, value, list(dict.fromkeys(values.values())))
            if (head := readable[place]) not in causes:
                alike = {values[p]: entries[p] for p in values if readable[p] == head}
                causes[head] = _cause(name, list(alike.values())) if len(alike) > 1 else ""
            if cause := causes[head]:
                opened = f"{said[:-1]}; " if said.endswith(")") else f"{said} ("
                said = f"{opened}differs in {cause})"
            words[place].append(said)
    return Contrast(list(dict.fromkeys(topics)), [", ".join(dict.fromkeys(own)) for own in words])


def _cause(name: str, entries: Sequence[Entry]) -> str:
    """Name what lies behind unlike digests, if the results tell. Values may be private."""
    known = [entry.behind[name] for entry in entries if name in entry.behind]
    said = entries[0].page.difference(name, [entry.report for entry in entries])
    return said or listed(differing(known))


def _fields(entry: Entry) -> dict[str, str]:
    """Give the signature's fields. For pooled tasks, spell out what one digest stands for."""
    fields = dict(entry.report.signature.comparable.fields)
    if not entry.parts:
        return fields
    pooled, members = fields.popitem()
    parts = [dict(part.signature.comparable.fields) for part in entry.parts.values()]
    for name in parts[0]:
        values = [part.get(name, "") for part in parts]
        if all(re.fullmatch(r"\d+-\w{8}", value) for value in values):
            fields[name] = f"{sum(int(_head(value)) for value in values)}-{digest(values)}"
        fields.setdefault(name, digest(values))
    return fields | {pooled: _head(members)}


def _head(value: str) -> str:
    """Give the part of a value that can be read."""
    return _DIGEST.sub("", value)


def _describe(name: str, noun: str, value: str, distinct: Sequence[str]) -> str:
    fixed = {"none": f"no {noun}", "no": f"no {noun}", "yes": noun, "unknown": f"{noun} unknown"}
    if value in fixed:
        return fixed[value]
    head = _head(value)
    alike = [other for other in distinct if _head(other) == head]
    mark = letter(alike.index(value)) if alike[1:] else ""
    if noun.startswith("version of"):
        return noun.replace("version", f"version {head or mark}")
    if not head:
        return f"{noun} {mark or 'on record'}"
    if head.isdigit():
        described = f"{int(head):,} {noun}"
    else:
        described = f"{noun}: {' + '.join(group_name(name, part) for part in head.split('+'))}"
    return f"{described} ({mark})" if mark else described
