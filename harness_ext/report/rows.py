"""A leaderboard's rows: a model with its modifiers, and a label that tells it from the others."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Self

from harness_ext.core.identity import model_key, shaping_replies
from harness_ext.core.reply import Json
from harness_ext.io.digest import digest
from harness_ext.io.model_args import without_secrets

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

    @classmethod
    def rescored(cls, name: str) -> Self:
        return cls(
            key := digest(["rescored", name], 16), key, name, settings={"replies": "rescored"}
        )

    @classmethod
    def of_a_run(cls, results: Json) -> Self:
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
        for owner, modifier in by_name.items():
            for option, value in without_secrets(modifier["options"]).items():
                settings[f"{owner}.{option}" if owners[option] > 1 else option] = (
                    PurePath(value).name if option == "file" and value else str(value)
                )[:40]
        return cls(
            # A results file knows the weights only by their name.
            model_key(base, arguments, [name, *named], modifiers),
            model_key(base, arguments, [name], []),
            str(name or config["model"]),
            tuple(map(str, named or by_name)),
            settings,
            {
                owner: {code: list(map(int, counts)) for code, counts in m["neurons"].items()}
                for owner, m in by_name.items()
                if "neurons" in m
            },
        )


def _by_name_in_stack(modifiers: Iterable[Json]) -> dict[str, Json]:
    """Key modifiers by alias or name. Those built in Python have no alias, so repeats get `#2`."""
    named, seen = {}, Counter[str]()
    for modifier in modifiers:
        seen[name := str(modifier.get("alias", modifier["name"]))] += 1
        named[name if seen[name] == 1 else f"{name}#{seen[name]}"] = modifier
    return named


def label_rows(rows: Iterable[Contender]) -> dict[str, str]:
    """Label each key. Rows of one name get the settings in which they differ, or else a number."""
    by_name: dict[str, dict[str, Contender]] = defaultdict(dict)
    for row in rows:
        by_name[" + ".join([row.name, *row.modifiers])][row.key] = row
    labels = {}
    for name, namesakes in by_name.items():
        first, *others = (row.settings for row in namesakes.values())
        differing = {
            k for other in others for k in {*first, *other} if first.get(k) != other.get(k)
        }
        notes = [
            ", ".join(f"{key}={value}" for key, value in row.settings.items() if key in differing)
            for row in namesakes.values()
        ]
        for number, (key, note) in enumerate(zip(namesakes, notes, strict=True), start=1):
            note = f"{note} #{number}".strip() if notes.count(note) > 1 else note
            labels[key] = f"{name} ({note})" if note else name
    return labels
