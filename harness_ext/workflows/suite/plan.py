"""A suite's cells, each checked and counted before any model loads."""

import inspect
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.models.utils import normalize_gen_kwargs
from lm_eval.tasks import TaskManager

from harness_ext.backends.calls import GENERATE
from harness_ext.backends.selection import backend_for
from harness_ext.backends.support import SUPPORTED
from harness_ext.backends.weights import local_checkpoints
from harness_ext.core.identity import model_key
from harness_ext.core.options import split_names
from harness_ext.core.outcomes import Missing, Tally, Usage
from harness_ext.core.registry import installed_groups, is_bundled
from harness_ext.errors import UserError, suggest
from harness_ext.harness.arguments import parse_arguments, split_arguments
from harness_ext.harness.asking import generation_settings
from harness_ext.harness.model import model_class_of
from harness_ext.harness.stack import acts_on
from harness_ext.harness.task import BenchmarkTask
from harness_ext.io.digest import digest, hash_files, source_digest, stable_text
from harness_ext.io.redaction import guard
from harness_ext.modifiers.contract import FittedModifier, Modifier
from harness_ext.report.runs import DAMAGE, Run, read_json
from harness_ext.report.stock import describe_config
from harness_ext.workflows.suite.file import Suite, TaskEntry
from harness_ext.workflows.suite.grid import expand, options_for, stack_names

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
        """All that changes with any weight: its files' contents, or its commits on the Hub."""
        return [local_checkpoints(self.arguments), *_commits(self)]


@dataclass(frozen=True, eq=False)
class Job:
    """A task entry, with the requests that it makes of a model of any length."""

    entry: TaskEntry
    requests: Sequence[Instance]
    key: str
    include_path: tuple[Path, ...]
    sources: Mapping[str, str]
    """For each task that is no benchmark's, a digest of its code and examples."""

    @cached_property
    def languages(self) -> set[str | None]:
        """Those that its requests ask for, with None if some ask for none."""
        return {request.doc.get("target_language") for request in self.requests}


@dataclass(frozen=True, eq=False)
class Cell:
    model: Model
    modifiers: Sequence[Modifier]
    acting: Sequence[Modifier]
    """Those that the task gives something to act on."""
    job: Job
    folder: Path
    skipped: str | None
    name: str | None
    """The suite's own for its modifiers."""

    @property
    def row(self) -> str:
        names = [self.name] if self.name else [m.name_in_stack for m in self.modifiers]
        return " + ".join([self.model.name, *names])

    def tally(self) -> Tally | None:
        """Pool the saved outcomes. The folder appears whole, but may have been damaged since."""
        with suppress(OSError, StopIteration, *DAMAGE):
            run = Run.of(path := next(self.folder.glob("results_*.json")), read_json(path))
            reports = [
                run.metadata(task)["report"] for task in filter(run.is_of_a_benchmark, run.tasks)
            ]
            return Tally.pool(list(map(Tally.read, reports))) if reports else Tally.of([])
        return None

    def to_do(self) -> int:
        """Count its requests or, once it has results, the missing replies that may yet come."""
        if not (tally := self.tally()):
            return len(self.job.requests)
        return sum(
            count for reason, count in tally.missing_reasons.items() if Missing(reason).may_succeed
        )

    def estimated_usage(self) -> Usage:
        """Estimate the prompts' tokens with no tokenizer, and give the most that answers take."""
        pieces = output = 0
        for request in self.job.requests:
            pieces += sum(len(_PIECE.findall(arg)) for arg in request.args if isinstance(arg, str))
            if request.request_type == GENERATE:
                settings = request.args[1] | self.job.entry.gen_kwargs
                output += normalize_gen_kwargs(settings)["max_gen_toks"]
        share = self.to_do() / len(self.job.requests)
        return Usage(round(pieces * share), round(output * share))


def plan(suite: Suite, output: Path) -> list[Cell]:
    entries, jobs = suite.task_entries(), dict[tuple[int, str], Job]()
    guard([entry.model_dump() for entry in entries])
    folders = tuple(folder.expanduser().resolve() for folder in suite.include_path)
    if absent := [folder for folder in folders if not folder.is_dir()]:
        raise UserError(
            f"include_path: {absent[0]} is not a folder. Name one that holds task files."
        )
    stacks = [point for stack in suite.modifiers for point in expand(stack)]
    names = [str(stack["name"]) for stack in stacks if stack.get("name")]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(f"Two entries of `modifiers` are called {twice[0]}. Rename one.")

    def job_for(number: int, gen_kwargs: dict[str, Any]) -> Job:
        if (key := (number, digest(gen_kwargs))) not in jobs:
            merged = entries[number].gen_kwargs | gen_kwargs
            jobs[key] = _job(entries[number].model_copy(update={"gen_kwargs": merged}), folders)
        return jobs[key]

    cells: dict[Path, Cell] = {}
    for model in map(_model, suite.models):
        its_jobs = [job_for(number, model.gen_kwargs) for number in range(len(entries))]
        unused = set(model.modifier_options)
        for stack in stacks:
            modifiers = _modifiers(model, stack)
            unused -= options_for(stack, model.modifier_options).keys()
            for job in _jobs_of(stack, its_jobs):
                cell = make_cell(
                    model, modifiers, stack.get("name"), job, suite.chat_template, output
                )
                if cells.setdefault(cell.folder, cell).model.arguments != model.arguments:
                    raise UserError(f"Two models are called {model.name}. Give each a `name`.")
        if unused:
            raise UserError(
                f"{model.name} sets {min(unused)}, but no entry of `modifiers` uses it."
            )
    return list(cells.values())


def task_manager(
    entry: TaskEntry, folders: tuple[Path, ...], max_gen_toks: int | None = None
) -> Any:
    """Index the tasks. Under `lm_eval` too, a task finds `max_gen_toks` in its metadata."""
    metadata = ({"max_gen_toks": max_gen_toks} if max_gen_toks else {}) | entry.metadata
    quick = _manager(False, folders, text := json.dumps(metadata, default=str))
    # A user's group may hold lm-eval's own tasks.
    is_known = entry.task in installed_groups() or entry.task in quick.all_subtasks
    return quick if is_known else _manager(True, folders, text)


@cache
def _manager(stock: bool, folders: tuple[Path, ...], metadata: str) -> Any:
    """Keep an index, since that of the stock tasks takes seconds."""
    return TaskManager(
        include_path=list(folders), include_defaults=stock, metadata=json.loads(metadata)
    )


def _job(entry: TaskEntry, folders: tuple[Path, ...]) -> Job:
    manager, requests, options = task_manager(entry, folders), [], list[object]()
    if entry.task not in manager.all_tasks:
        close = get_close_matches(entry.task, manager.all_tasks, 1)
        hint = (
            f"Did you mean {close[0]}?"
            if close
            else "See `harness-ext tasks` and `lm_eval ls tasks`."
        )
        raise UserError(
            f"{entry.task} is not a task. {hint} Your own need their folder in `include_path`."
        )
    try:
        loaded = manager.load(entry.task)
    except UserError:
        raise
    except Exception as error:  # A stock task downloads its data here.
        raise UserError(f"Cannot load {entry.task}: {type(error).__name__}: {error}") from None
    sources = {}
    for task in loaded["tasks"].values():
        if isinstance(task, BenchmarkTask):
            known = task.config.metadata["options"].keys()
            if unknown := entry.metadata.keys() - {*known, "max_gen_toks"}:
                raise UserError(
                    f"{entry.task} has no option {min(unknown)}. {suggest(min(unknown), known)}"
                )
            task.set_config("generation_kwargs", entry.gen_kwargs, update=True)
            # Ours raise their version with any change; one that is being written may not.
            scoring = None if is_bundled(task.kind) else source_digest(task.kind)
            options.append([task.VERSION, hash_files(task.benchmark.model_dump()), scoring])
        else:
            sources[task.task_name] = _sources(task, entry)
            options.append([describe_config(task.dump_config()), sources[task.task_name]])
            task.set_config("num_fewshot", 0)  # Examples change no count.
        task.build_all_requests(limit=entry.limit)
        requests += task.instances
    asked = [(request.args[0], request.doc) for request in requests]
    groups = [
        (name, group.aggregate_metric_list) for name, group in loaded.get("groups", {}).items()
    ]
    key = digest([entry.model_dump(), options, stable_text([asked, groups])], 32)
    return Job(entry, requests, key, folders, sources)


def _sources(task: Any, entry: TaskEntry) -> str:
    """Hash what a task's configuration only points to: its functions' files, and its examples."""
    shows_examples = task.config.num_fewshot if entry.num_fewshot is None else entry.num_fewshot
    examples = list(task.fewshot_docs() or ()) if shows_examples else []
    return digest([hash_files(sorted(set(_files_of(vars(task.config))))), stable_text(examples)])


def _files_of(value: object) -> Iterator[Path]:
    if inspect.isfunction(value):
        yield Path(inspect.getfile(value))
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _files_of(member)


def _model(entry: dict[str, Any]) -> Model:
    arguments = {key: value for key, value in entry.items() if "." not in key}
    name, base = arguments.pop("name", None), str(arguments.pop("base", "hf"))
    guard(entry)
    given = arguments.pop("gen_kwargs", None) or {}
    gen_kwargs = parse_arguments(given) if isinstance(given, str) else given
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
    own = options_for(stack, model.modifier_options)
    if unknown := {key for key in stack if "." not in key} - {
        "name",
        "modifiers",
        "plugins",
        "tasks",
    }:
        raise UserError(
            f"An entry of `modifiers` has `{min(unknown)}`. Write an option as NAME.option."
        )
    for key in own.keys() & stack.keys():
        if own[key] != stack[key] and f"{key.partition('.')[2]}=" in str(stack.get("name")):
            raise UserError(
                f"{model.name} sets {key}, so the row `{stack['name']}` would not run as it is "
                "named. Set that option in one place."
            )
    modifiers, _ = split_arguments(stack | own | {"modifiers": stack_names(stack)})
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


def make_cell(
    model: Model, modifiers: Sequence[Modifier], name: object, job: Job, chat: bool, output: Path
) -> Cell:
    languages, acting, skipped = job.languages, [], None
    for modifier in modifiers:
        if modifier.follows_task_language and None in languages:
            option = f"{modifier.name_in_stack}.language"
            skipped = f"the task declares no language, and {option} is not set"
            continue
        if isinstance(modifier, FittedModifier):
            for language in [modifier.language] if modifier.language else filter(None, languages):
                modifier.check_language(language)
        if _may_act(modifier, job.requests):
            acting.append(modifier)
    if modifiers and not acting:
        skipped = skipped or "the task gives its modifiers nothing to act on"
    budget = model.arguments.get("reasoning_tokens")  # A larger one can bring missing replies.
    same_model = model_key(
        model.base, model.arguments, model.weights, [m.describe() for m in modifiers]
    )
    label = str(name) if name else None
    stack = label or "+".join(modifier.name_in_stack for modifier in modifiers) or "none"
    key = digest([same_model, label, job.key, chat, budget])
    folder = output / _slug(model.name) / _slug(stack) / f"{_slug(job.entry.task)}-{key}"
    return Cell(model, modifiers, acting, job, folder, skipped, label)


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
