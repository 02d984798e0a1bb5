"""A leaderboard's rows: a model with its modifiers, and a label that tells it from the others."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Self

from harness_ext.io.digest import digest
from harness_ext.io.model_args import shaping_replies, without_secrets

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
_NOT_THE_MODEL = {
    *("modifiers", "plugins", "device", "parallelize", "trust_remote_code", "cache_dir"),
    *(
        "tensor_parallel_size",
        "pipeline_parallel_size",
        "data_parallel_size",
        "gpu_memory_utilization",
    ),
}


@dataclass(frozen=True)
class Row:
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
    def of_a_run(cls, results: Mapping[str, Any]) -> Self:
        config = results["config"]
        given = config["model_args"] or {}
        if isinstance(given, str):
            given = dict(part.partition("=")[::2] for part in given.split(",") if part)
        arguments = shaping_replies(given) | {"base": config.get("base") or config["model"]}
        arguments = {
            k: str(v) for k, v in arguments.items() if k not in _NOT_THE_MODEL and "." not in k
        }
        name = results.get("model_name") or arguments.get("pretrained") or arguments.get("model")
        modifiers, model = config.get("modifiers", []), digest([name, arguments], 16)
        settings = {key: value for key, value in arguments.items() if key in _SHOWN}
        for modifier in modifiers:
            for option, value in without_secrets(modifier["options"]).items():
                settings[option] = (
                    PurePath(value).name if option == "file" and value else str(value)
                )[:40]
        return cls(
            digest([model, [modifier["identity"] for modifier in modifiers]], 16),
            model,
            str(name or config["model"]),
            tuple(str(modifier["name"]) for modifier in modifiers),
            settings,
            {
                m["name"]: {code: list(map(int, counts)) for code, counts in m["neurons"].items()}
                for m in modifiers
                if "neurons" in m
            },
        )


def label_rows(rows: Iterable[Row]) -> dict[str, str]:
    """By key. Rows of one name get the settings in which they differ, or else a number."""
    by_name: dict[str, dict[str, Row]] = defaultdict(dict)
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
