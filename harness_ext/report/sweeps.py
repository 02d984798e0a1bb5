"""A sweep's saved result, as the site shows it: without the models' arguments."""

import re

from harness_ext.core.reply import Json
from harness_ext.core.report import Figures, NewerFormat
from harness_ext.core.statistics import Estimate
from harness_ext.report.option_texts import OptionTexts
from harness_ext.report.public import public_notes

FORMAT = 1


def is_sweep(content: object) -> bool:
    return isinstance(content, dict) and {"settings", "limits", "held_out"} <= content.keys()


def read_sweep(saved: Json, texts: OptionTexts) -> Json:
    if saved["format"] > FORMAT:
        raise NewerFormat
    unmodified, *settings = saved["settings"]
    rows = [unmodified, *filter(None, [saved["prompting"]]), *settings]
    named = filter(None, [*rows, saved["held_out"]])
    names = {str(row["name"]): texts.name(str(row["name"]), row["options"]) for row in named}
    reason = saved["reason"] or ""
    for name in sorted(names, key=len, reverse=True):
        reason = reason.replace(name, names[name])

    def shown(row: Json) -> Json:
        figures = Figures.read(row)
        is_baseline = row is unmodified or row is saved["prompting"]
        is_chosen = row["model_args"] == saved["model_args"]
        return {
            "name": "unmodified" if row is unmodified else names[str(row["name"])],
            "kind": "baseline" if is_baseline else "recommended" if is_chosen else "setting",
            "failed": bool(row["problem"]),
            "notes": public_notes(map(str, row["notes"])),
            **{name: _pair(figures[name]) for name in ("gain", "drift", "degenerate_change")},
            "costs": dict(map(_cost, row["costs"])),
        }

    return {
        "model": str(saved["model"]),
        "metrics": {str(tasks): str(name) for tasks, name in saved["metrics"].items()},
        "limits": {name: saved["limits"][name] for name in ("cost", "drift", "degenerate")},
        "rows": list(map(shown, rows)),
        "held_out": saved["held_out"] and shown(saved["held_out"]),
        "reason": re.sub(r"--max_(\w+)", r"limit on \1", reason) or None,
    }


def _cost(effect: Json) -> tuple[str, Json]:
    """Name a cost, and give how much worse its figure is than the unmodified model's."""
    change = Figures.read(effect)["relative_change"]
    name = f"{effect['task']}, {effect['metric']}".replace("_", " ")
    name += f" ({effect['language']})" if effect["language"] else ""
    return name, _pair(change, -1 if effect["higher_is_better"] else 1)


def _pair(estimate: Estimate, sign: int = 1) -> Json:
    return {
        "value": estimate.value and sign * estimate.value,
        "interval": estimate.interval and sorted(sign * end for end in estimate.interval),
    }
