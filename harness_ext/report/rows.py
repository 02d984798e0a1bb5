"""A leaderboard's rows: a model with its modifiers, and a label that tells it from the others."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from harness_ext.core.identity import model_key, shaping_replies
from harness_ext.core.reply import Json
from harness_ext.io.digest import digest
from harness_ext.io.model_args import without_secrets
from harness_ext.report.option_texts import OptionTexts

# Only these are ever shown: any other argument might hold a secret under a name we do not know.
_SHOWN = {
    "base",
    "revision",
    "dtype",
    "quantization",
    "load_in_4bit",
    "load_in_8bit",
    "enable_thinking",
}
_ON_BY_DEFAULT = {"code"}


@dataclass(frozen=True)
class Contender:
    key: str
    model: str
    """Equal for the rows of one model, whatever their modifiers."""
    name: str
    modifiers: tuple[str, ...] = ()
    settings: Mapping[str, str] = field(default_factory=dict)
    neurons: Mapping[str, Mapping[str, list[int]]] = field(default_factory=dict)
    """By modifier and language, the number in each layer."""
    arguments: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The model's. Only their names may be shown."""
    stack: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The same of its modifiers."""

    @classmethod
    def rescored(cls, name: str) -> Self:
        return cls(
            key := digest(["rescored", name], 16), key, name, settings={"replies": "rescored"}
        )

    @classmethod
    def of_a_run(cls, results: Json, texts: OptionTexts) -> Self:
        config = results["config"]
        given = config["model_args"] or {}
        if isinstance(given, str):
            given = dict(part.partition("=")[::2] for part in given.split(",") if part)
        base, modifiers = config.get("base") or config["model"], config.get("modifiers", [])
        arguments = {key: str(value) for key, value in shaping_replies(given).items()}
        name = results.get("model_name") or arguments.get("pretrained") or arguments.get("model")
        named = [config["modifiers_name"]] if "modifiers_name" in config else []
        settings = {
            key: value for key, value in (arguments | {"base": base}).items() if key in _SHOWN
        }
        by_name = _by_name_in_stack(modifiers)
        owners = Counter(option for modifier in modifiers for option in modifier["options"])
        options = {
            f"{owner}.{option}": value
            for owner, modifier in by_name.items()
            for option, value in without_secrets(modifier["options"]).items()
        }
        stack = defaultdict[str, str](str)
        for key, value in options.items():
            stack[option := key.rpartition(".")[2]] += repr(value)
            is_off = value is False and option not in _ON_BY_DEFAULT
            if not is_off and value not in (None, "", []):
                settings[key if owners[option] > 1 else option] = texts.value(option, value)
        stack["source code"] = str([modifier.get("source") for modifier in modifiers])
        return cls(
            # A results file knows the weights only by their name.
            model_key(base, arguments, [name, *named], modifiers),
            model_key(base, arguments, [name], []),
            str(name or config["model"]),
            tuple([texts.name(str(own), options) for own in named] or by_name),
            settings,
            {
                owner: {code: list(map(int, counts)) for code, counts in m["neurons"].items()}
                for owner, m in by_name.items()
                if "neurons" in m
            },
            arguments,
            stack,
        )


def _by_name_in_stack(modifiers: Iterable[Json]) -> dict[str, Json]:
    """Key modifiers by alias or name. Those built in Python have no alias, so repeats get `#2`."""
    named, seen = {}, Counter[str]()
    for modifier in modifiers:
        seen[name := str(modifier.get("alias", modifier["name"]))] += 1
        named[name if seen[name] == 1 else f"{name}#{seen[name]}"] = modifier
    return named


def label_rows(rows: Iterable[Contender]) -> dict[str, str]:
    """Label each key. A modified row's label starts with that of its model."""
    rows = list(rows)

    def settings(row: Contender, of_model: bool) -> dict[str, str]:
        own = {*_SHOWN, "replies"}
        return {key: value for key, value in row.settings.items() if (key in own) == of_model}

    models = _told_apart({r.model: _Named(r.name, settings(r, True), r.arguments) for r in rows})
    return _told_apart(
        {
            r.key: _Named(" + ".join([models[r.model], *r.modifiers]), settings(r, False), r.stack)
            for r in rows
        }
    )


class _Named(NamedTuple):
    name: str
    shown: Mapping[str, str]
    hidden: Mapping[str, str]


def _told_apart(named: Mapping[str, _Named]) -> dict[str, str]:
    """Give namesakes the settings in which they differ, or else those settings' names."""
    by_name: dict[str, dict[str, _Named]] = defaultdict(dict)
    for key, own in named.items():
        by_name[own.name][key] = own
    labels = {}
    for name, namesakes in by_name.items():
        shown = differing([own.shown for own in namesakes.values()])
        notes = {
            key: ", ".join(_setting(k, v) for k, v in own.shown.items() if k in shown)
            for key, own in namesakes.items()
        }
        for key, note in notes.items():
            if len(alike := [other for other in notes if notes[other] == note]) > 1:
                hidden = ", ".join(differing([namesakes[other].hidden for other in alike]))
                number = f"{hidden} #{alike.index(key) + 1}".strip()
                note = f"{note}, {number}" if note else number
            labels[key] = f"{name} ({note})" if note else name
    return labels


def _setting(key: str, value: str) -> str:
    return value if re.fullmatch(rf"{re.escape(key)} \w+", value) else f"{key}={value}"


def differing(settings: Sequence[Json]) -> list[str]:
    """Name the settings that are not the same in all."""
    names = dict.fromkeys(name for own in settings for name in own)
    return [n for n in names if any(own.get(n) != settings[0].get(n) for own in settings)]
