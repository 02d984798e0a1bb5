"""A suite's cells, each checked and counted before any model loads."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.models.utils import normalize_gen_kwargs
from lm_eval.tasks import TaskManager
from lm_eval.utils import simple_parse_args_string

from harness_ext.backends.calls import GENERATE
from harness_ext.backends.selection import backend_for
from harness_ext.backends.support import SUPPORTED
from harness_ext.backends.weights import local_checkpoints
from harness_ext.core.options import split_names
from harness_ext.core.outcomes import Missing
from harness_ext.errors import UserError, suggest
from harness_ext.harness.arguments import split_arguments
from harness_ext.harness.asking import generation_settings
from harness_ext.harness.model import model_class_of, source_digest
from harness_ext.harness.stack import acts_on
from harness_ext.harness.task import ReplyTask
from harness_ext.io.digest import digest
from harness_ext.io.model_args import shaping_replies
from harness_ext.io.redaction import guard
from harness_ext.modifiers.contract import FittedModifier, Modifier, hash_files
from harness_ext.report.runs import OUR_TASKS
from harness_ext.text.languages import language_code
from harness_ext.workflows.suite.file import Suite, TaskEntry

# About a token each: part of a Latin word, a few digits or marks, or another script's letters.
_PIECE = re.compile(
    r"[A-Za-z]{1,9}|\d{1,2}|[!-/:-@\[-`{-~]{1,2}|\n+|[\x80-\u1fff]{1,3}|[^\x00-\u1fff]"
)
_NAMING = ("peft", "lora_local_path", "delta", "pretrained", "model")


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    base: str
    arguments: dict[str, Any]
    gen_kwargs: dict[str, Any]
    """They go to every task, over the task's own."""
    modifier_options: dict[str, Any]
    """Such as its own artefact. Each goes to the stacks that have that modifier."""

    @cached_property
    def weights(self) -> list[object]:
        """What changes with any weight: its files' contents, or its commits on the Hub."""
        return [local_checkpoints(self.arguments), *_commits(self)]


@dataclass(frozen=True, eq=False)
class Job:
    """A task entry, with the requests that it makes of a model of any length."""

    entry: TaskEntry
    requests: Sequence[Instance]
    key: str


@dataclass(frozen=True, eq=False)
class Cell:
    model: Model
    modifiers: Sequence[Modifier]
    acting: Sequence[Modifier]
    """Those that the task gives something to act on."""
    job: Job
    folder: Path
    skipped: str | None

    @property
    def row(self) -> str:
        return " + ".join([self.model.name, *(modifier.name for modifier in self.modifiers)])

    def reports(self) -> list[dict[str, Any]] | None:
        """Read the saved reports. The folder appears whole, but may have been damaged since."""
        with suppress(OSError, ValueError, StopIteration, KeyError, TypeError):
            configs = json.loads(next(self.folder.glob("results_*.json")).read_bytes())["configs"]
            found = [config.get("metadata", {}).get("report") for config in configs.values()]
            return [report for report in found if isinstance(report, dict) and "missing" in report]
        return None

    def is_finished(self) -> bool:
        """Whether it has results, in which nothing is missing that asking again may bring."""
        reports = self.reports()
        return reports is not None and not any(
            Missing(reason).may_succeed
            for report in reports
            for reason in report["missing_reasons"]
        )

    def estimated_usage(self) -> dict[str, int]:
        """Estimate the prompts' tokens with no tokenizer, and give the most that answers take."""
        pieces = output = 0
        for request in self.job.requests:
            pieces += sum(len(_PIECE.findall(arg)) for arg in request.args if isinstance(arg, str))
            if request.request_type == GENERATE:
                settings = request.args[1] | self.job.entry.gen_kwargs
                output += normalize_gen_kwargs(settings)["max_gen_toks"]
        return {"input_tokens": pieces, "output_tokens": output}


def plan(suite: Suite, output: Path) -> list[Cell]:
    entries, jobs = suite.task_entries(), dict[tuple[int, str], Job]()
    guard([entry.model_dump() for entry in entries])

    def job_for(number: int, gen_kwargs: dict[str, Any]) -> Job:
        if (key := (number, digest(gen_kwargs))) not in jobs:
            merged = entries[number].gen_kwargs | gen_kwargs
            jobs[key] = _job(entries[number].model_copy(update={"gen_kwargs": merged}))
        return jobs[key]

    cells: dict[Path, Cell] = {}
    for model in map(_model, suite.models):
        its_jobs = [job_for(number, model.gen_kwargs) for number in range(len(entries))]
        unused = set(model.modifier_options)
        for stack in suite.modifiers:
            modifiers = _modifiers(model, stack)
            unused -= {key for key in unused for m in modifiers if key.startswith(f"{m.name}.")}
            for job in _jobs_of(stack, its_jobs):
                cell = _cell(model, modifiers, job, suite.chat_template, output)
                if cells.setdefault(cell.folder, cell).model.arguments != model.arguments:
                    raise UserError(f"Two models are called {model.name}. Give each a `name`.")
        if unused:
            raise UserError(
                f"{model.name} sets {min(unused)}, but no entry of `modifiers` uses it."
            )
    return list(cells.values())


def task_manager(entry: TaskEntry, max_gen_toks: int | None = None) -> Any:
    """Under `lm_eval` too, a task finds the model's `max_gen_toks` in its metadata."""
    metadata = ({"max_gen_toks": max_gen_toks} if max_gen_toks else {}) | entry.metadata
    return _manager(not entry.task.startswith(OUR_TASKS), json.dumps(metadata, default=str))


@cache
def _manager(stock: bool, metadata: str) -> Any:
    """Indexing the stock tasks takes seconds."""
    return TaskManager(include_defaults=stock, metadata=json.loads(metadata))


def _job(entry: TaskEntry) -> Job:
    manager, requests, options = task_manager(entry), [], []
    if entry.task not in manager.all_tasks:
        raise UserError(f"{entry.task} is not a task. {suggest(entry.task, manager.all_tasks)}")
    try:
        tasks = manager.load(entry.task)["tasks"].values()
    except UserError:
        raise
    except Exception as error:  # A stock task downloads its data here.
        raise UserError(f"Cannot load {entry.task}: {type(error).__name__}: {error}") from None
    for task in tasks:
        if isinstance(task, ReplyTask):
            task.options.parse(
                entry.task, {k: v for k, v in entry.metadata.items() if k != "max_gen_toks"}
            )
            task.set_config("generation_kwargs", entry.gen_kwargs, update=True)
            options.append([task.VERSION, hash_files(task.options.model_dump())])
        else:
            task.set_config("num_fewshot", 0)  # Examples change no count.
        task.build_all_requests(limit=entry.limit)
        requests += task.instances
    key = digest([entry.model_dump(), options, [request.args[0] for request in requests]], 32)
    return Job(entry, requests, key)


def _model(entry: dict[str, Any]) -> Model:
    arguments = {key: value for key, value in entry.items() if "." not in key}
    name, base = arguments.pop("name", None), str(arguments.pop("base", "hf"))
    guard(entry)
    given = arguments.pop("gen_kwargs", None) or {}
    gen_kwargs = simple_parse_args_string(given) if isinstance(given, str) else given
    if not isinstance(gen_kwargs, dict):
        raise UserError("A model's gen_kwargs are not a mapping. Write them as {name: value}.")
    generation_settings(gen_kwargs, 1, "", chat=True)
    if misplaced := arguments.keys() & {"modifiers", "model_args"}:
        raise UserError(
            f"A model has `{min(misplaced)}`. Give its arguments as keys of their own, and "
            "modifiers in the suite's `modifiers`."
        )
    split_arguments(arguments)
    if base in ("hf", "vllm") and not arguments.get("pretrained"):
        raise UserError(
            f"A model on {base} needs `pretrained`. For an API, set `base` and `model`."
        )
    for key in arguments.keys() & {*_NAMING, "revision", "subfolder"}:
        if not isinstance(arguments[key], str):
            raise UserError(
                f"A model's {key} is {arguments[key]}, which is not text. Put it in quotes."
            )
    name = name or next(filter(None, map(arguments.get, _NAMING)), None)
    options = {key: value for key, value in entry.items() if "." in key}
    return Model(str(name or base), base, arguments, gen_kwargs, options)


def _modifiers(model: Model, stack: dict[str, Any]) -> list[Modifier]:
    names = [name for name in split_names(stack.get("modifiers")) if name.lower() != "none"]
    own = {k: v for k, v in model.modifier_options.items() if k.partition(".")[0] in names}
    if unknown := {key for key in stack if "." not in key} - {"modifiers", "plugins", "tasks"}:
        raise UserError(
            f"An entry of `modifiers` has `{min(unknown)}`. Write an option as NAME.option."
        )
    modifiers, _ = split_arguments(stack | own | {"modifiers": names})
    supported = SUPPORTED[backend_for(model_class_of(model.base)).name]
    for modifier in modifiers:
        modifier.require(supported, model.base)
    return modifiers


def _jobs_of(stack: dict[str, Any], jobs: Sequence[Job]) -> list[Job]:
    named, known = split_names(stack.get("tasks")), [job.entry.task for job in jobs]
    if unknown := [name for name in named if name not in known]:
        raise UserError(
            f"{unknown[0]} is not among the suite's tasks. {suggest(unknown[0], known)}"
        )
    return [job for job in jobs if not named or job.entry.task in named]


def _cell(model: Model, modifiers: Sequence[Modifier], job: Job, chat: bool, output: Path) -> Cell:
    languages = {request.doc.get("target_language") for request in job.requests}
    acting, skipped = [], None
    for modifier in modifiers:
        if modifier.follows_task_language and None in languages:
            skipped = f"the task declares no language, and {modifier.name}.language is not set"
            continue
        if isinstance(modifier, FittedModifier):
            for language in [modifier.language] if modifier.language else languages:
                modifier.artefact.check_language(language_code(language))
        if _may_act(modifier, job.requests):
            acting.append(modifier)
    if modifiers and not acting:
        skipped = skipped or "the task gives its modifiers nothing to act on"
    budget = model.arguments.get("reasoning_tokens")  # A larger one can bring missing replies.
    identities = [(m.describe()["identity"], source_digest(type(m))) for m in modifiers]
    key = digest(
        [
            model.base,
            shaping_replies(model.arguments),
            model.weights,
            identities,
            job.key,
            chat,
            budget,
        ]
    )
    stack = "+".join(modifier.name for modifier in modifiers) or "none"
    folder = output / _slug(model.name) / _slug(stack) / f"{_slug(job.entry.task)}-{key}"
    return Cell(model, modifiers, acting, job, folder, skipped)


def _may_act(modifier: Modifier, requests: Sequence[Instance]) -> bool:
    with suppress(UserError):  # Its edits need the model, so they act inside it on any request.
        edits = modifier.checked_edits(None, requests[0].doc.get("target_language"))
        return any(acts_on(edit, request) for request in requests for edit in edits)
    return True


def _slug(name: str) -> str:
    return re.sub(r"[^\w.+-]+", "__", name).strip("._")[-100:] or "model"


def _commits(model: Model) -> Iterator[str]:
    """Check that the model exists, and yield the commit of each part that is on the Hub."""
    if model.base not in ("hf", "vllm") or model.arguments.keys() & {"gguf_file", "config_format"}:
        return
    from transformers.utils.hub import cached_file

    for key, file in [("pretrained", "config.json"), ("peft", "adapter_config.json")]:
        if not (name := model.arguments.get(key)):
            continue
        passed = ["revision", "token", "cache_dir", *(["subfolder"] * (key == "pretrained"))]
        given = {k: v for k, v in model.arguments.items() if k in passed}
        try:
            path = Path(str(cached_file(name, file, **given)))
        except (OSError, ValueError):
            path = None
        if not (path and path.is_file()):
            raise UserError(
                f"Cannot find the model {name}. Check its name, your access to it, and that "
                "huggingface.co is in reach."
            )
        yield from (folder.name for folder in path.parents if folder.parent.name == "snapshots")
