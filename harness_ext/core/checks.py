"""Refusing a benchmark's mistakes that would otherwise give a plausible number."""

import re
import traceback
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path

from harness_ext.core.benchmark import Benchmark, Task
from harness_ext.core.outcomes import Tally
from harness_ext.core.reply import RESERVED_KEYS, Item, Json, Reply
from harness_ext.core.report import REPORT_KEYS, Metric
from harness_ext.errors import UserError, brief
from harness_ext.io.redaction import SECRET_NAME

MODEL_ARGUMENTS = {
    *("model", "pretrained", "base", "base_url", "dtype", "revision", "seed", "device", "peft"),
    *("tokenizer", "backend", "modifiers", "plugins", "timeout", "max_length", "chat_template"),
}
"""Common ones. lm-eval copies all of `--model_args` into the metadata that holds the options."""


def check_declaration(kind: type[Benchmark]) -> None:
    if not (isinstance(kind, type) and issubclass(kind, Benchmark)) or kind.__abstractmethods__:
        raise UserError(f"{kind!r} is not a subclass of Benchmark with `items` and `score`.")
    if not (
        hasattr(kind, "name") and getattr(kind, "metrics", None) and isinstance(kind.stop, str)
    ):
        raise UserError(f"Give {kind.__name__} a `name`, `metrics`, and any `stop` as one string.")
    for member, of in {
        "metrics": Metric,
        "tasks": Task,
        "group_by": str,
        "also_group_by": str,
        "asking_options": str,
    }.items():
        _require_tuple(member, getattr(kind, member), of)
    for task in kind.all_tasks():
        _require_tuple("groups", task.groups, str)
    for name in [kind.name, *(n for task in kind.all_tasks() for n in (task.name, *task.groups))]:
        if not re.fullmatch(r"\w+", name):
            raise UserError(f"Write {name!r} in letters, digits and underscores.")
    if unknown := set(kind.asking_options) - kind.model_fields.keys():
        raise UserError(f"asking_options has {min(unknown)}, which is no option. Mend it.")
    for name in kind.model_fields:
        if SECRET_NAME.search(name):
            raise UserError(
                f"The option {name} would be saved in logs. Read it from the environment."
            )
        if name in MODEL_ARGUMENTS:
            raise UserError(
                f"lm-eval would give the option {name} the model's own value. Rename it."
            )
    taken = {
        *REPORT_KEYS,
        *(f.name for f in fields(Tally)),
    }
    taken |= {f"{by}s" for by in (*kind.group_by, *kind.also_group_by)}
    for metric in kind.metrics:
        if metric.name in taken or metric.name.endswith(("_stderr", "_interval", "_count")):
            raise UserError(f"A report already has a key like the metric {metric.name}. Rename it.")
        taken.add(metric.name)


def checked_items(benchmark: Benchmark, items: Iterable[Item]) -> list[Item]:
    seen, checked = set(), list(items)
    for item in checked:
        problem, key = "", benchmark.identify(Reply(item, ""))
        if not (isinstance(item.data, Mapping) and _is_json(item.data)):
            problem = "has data that a log cannot hold. Use a dict of JSON values, with text keys"
        elif taken := RESERVED_KEYS.intersection(item.data):
            problem = f"has the key {min(taken)} in its data, which the log needs. Rename it"
        elif absent := [name for name in benchmark.group_by if item.group(name) is None]:
            problem = f"has no {absent[0]} among its groups. Add it, or mend group_by"
        elif item.messages and not _is_conversation(item.messages):
            problem = "has odd messages. Give each a role and content, and end with the user's"
        elif key and key in seen:
            problem = "is there twice. Give each its own id, or its own `sample`"
        if problem:
            raise UserError(f"{benchmark.name}: item {item.id} {problem}.")
        seen.add(key)
    if not checked:
        raise UserError(f"{benchmark.task} has no items. Check its options.")
    return checked


def checked_score(benchmark: Benchmark, reply: Reply) -> Json:
    """Call `score`, and say on which reply and where it fails."""
    try:
        values = benchmark.score(reply)
    except UserError:
        raise
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise UserError(
            f"{benchmark.name} cannot score the reply {reply.text[:40]!r} to item {reply.item.id} "
            f"({brief(error)}, at {Path(place.filename).name}:{place.lineno})."
        ) from error
    # One with an `analyse` of its own may compute a metric there.
    wanted = {m.name for m in benchmark.metrics if type(benchmark).analyse is Benchmark.analyse}
    if not isinstance(values, Mapping) or not wanted <= values.keys():
        raise UserError(
            f"{benchmark.name} scores item {reply.item.id} as {values!r:.80}. Return a dict with "
            "every metric, and None for one that does not apply."
        )
    return values


def _require_tuple(name: str, value: object, of: type) -> None:
    if not isinstance(value, tuple | list) or not all(isinstance(each, of) for each in value):
        raise UserError(f"`{name}` must be a tuple of {of.__name__}. Write one alone as (x,).")


def _is_conversation(messages: Sequence[Json]) -> bool:
    has_fields = all(isinstance(m, Mapping) and {"role", "content"} <= m.keys() for m in messages)
    return has_fields and messages[-1]["role"] == "user"


def _is_json(value: object) -> bool:
    if isinstance(value, Mapping):
        return all(isinstance(key, str) and _is_json(each) for key, each in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_json, value))
    return isinstance(value, str | int | float | None)
