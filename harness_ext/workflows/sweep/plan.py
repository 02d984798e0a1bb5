"""A sweep's cells: the unmodified model, plain prompting and each setting, on every task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness_ext.backends.calls import GENERATE
from harness_ext.errors import UserError
from harness_ext.io.model_args import without_secrets
from harness_ext.modifiers.contract import LanguageModifier, Modifier
from harness_ext.modifiers.registry import load_modifier
from harness_ext.workflows.suite.file import Suite
from harness_ext.workflows.suite.grid import options_for, stack_names
from harness_ext.workflows.suite.plan import Cell, Job, Model, make_cell, plan
from harness_ext.workflows.sweep.candidates import Candidate, as_model_args

_PROMPTING = {"modifiers": "system_prompt", "system_prompt.ask_language": True}


@dataclass(frozen=True, eq=False)
class Setting:
    name: str
    options: Mapping[str, Any]
    model_args: str
    modifiers: Sequence[Modifier]
    targets: Sequence[Cell]
    costs: Mapping[Cell, str | None]
    """Each with the language that was set for it, if the task declares none to follow."""
    notes: Sequence[str]

    @property
    def cells(self) -> list[Cell]:
        return [*self.targets, *self.costs]


@dataclass(frozen=True)
class SweepPlan:
    model: Model
    baseline: Setting
    prompting: Setting | None
    candidates: Sequence[Setting]
    languages: Sequence[str]
    """Those that the target tasks ask for, and so the drift prompts do."""

    @property
    def settings(self) -> list[Setting]:
        return [self.baseline, *filter(None, [self.prompting]), *self.candidates]


def plan_sweep(
    suite: Suite,
    candidates: Sequence[Candidate],
    cost_tasks: Sequence[str],
    cost_languages: Sequence[str],
    with_prompting: bool,
    output: Path,
) -> SweepPlan:
    """Plan the candidates on the suite's one model. Its tasks are targets, but for `cost_tasks`."""
    if len(suite.models) > 1:
        raise UserError("A sweep is of one model. Keep one in `models`.")
    planned = plan(suite.model_copy(update={"modifiers": [c.entry for c in candidates]}), output)
    model, jobs = planned[0].model, list(dict.fromkeys(cell.job for cell in planned))
    stacks = {cell.name: cell.modifiers for cell in planned}
    if not (targets := [job for job in jobs if job.entry.task not in cost_tasks]):
        raise UserError("There is no task to gain on. Give --tasks one that is no cost task.")
    if empty := next((c for c in planned if c.skipped and c.job in targets), None):
        raise UserError(f"{empty.name} cannot run on {empty.job.entry.task}: {empty.skipped}.")
    asked = sorted({language for job in targets for language in job.languages if language})

    def setting(name: str | None, entry: Any, options: Any, stack: Sequence[Modifier]) -> Setting:
        def cell(job: Job, language: str | None = None) -> Cell:
            modifiers = [_in_language(m, language) for m in stack] if language else stack
            label = f"{name} in {language}" if language else name
            return make_cell(model, modifiers, label, job, suite.chat_template, output)

        follows = any(modifier.follows_task_language for modifier in stack)
        costs = {
            cell(job, language): language
            for job in jobs
            if job not in targets
            for language in (
                cost_languages or asked if follows and None in job.languages else [None]
            )
        }
        shown, arguments = without_secrets(options), _model_args(model, entry)
        notes = [
            f"--cost_languages does not apply to {modifier.name_in_stack}, whose language is set."
            for modifier in stack
            if cost_languages and isinstance(modifier, LanguageModifier) and modifier.language
        ]
        return Setting(name or "none", shown, arguments, stack, [*map(cell, targets)], costs, notes)

    prompting = None
    if with_prompting and all(map(_asks_for_prose_in_a_language, targets)):
        stack = [load_modifier("system_prompt", ask_language=True)]
        prompting = setting("plain prompting", _PROMPTING, _PROMPTING, stack)
    settings = [setting(n := c.entry["name"], c.entry, c.options, stacks[n]) for c in candidates]
    _refuse_repeats(settings)
    if cost_languages and not any(any(each.costs.values()) for each in settings):
        raise UserError(
            "--cost_languages would change nothing: it is for a modifier with no NAME.language, "
            "on a cost task that declares no language. Drop it, or drop NAME.language."
        )
    return SweepPlan(model, setting(None, {}, {}, []), prompting, settings, asked)


def _refuse_repeats(settings: Sequence[Setting]) -> None:
    """Compare the options as the modifiers read them, since 1, 1.0 and `none` can be one value."""
    stacks = [[(m.name, m.model_dump()) for m in setting.modifiers] for setting in settings]
    for setting, stack in zip(settings, stacks, strict=True):
        if (first := settings[stacks.index(stack)]) is not setting:
            raise UserError(f"{first.name} and {setting.name} are one setting twice. Keep one.")


def _in_language(modifier: Modifier, language: str) -> Modifier:
    follows = modifier.follows_task_language
    return modifier.model_copy(update={"language": language}) if follows else modifier


def _asks_for_prose_in_a_language(job: Job) -> bool:
    return None not in job.languages and all(
        request.request_type == GENERATE and not request.doc.get("answer_schema")
        for request in job.requests
    )


def _model_args(model: Model, entry: Mapping[str, Any]) -> str:
    stack = {key: value for key, value in entry.items() if key != "name"}
    stack |= options_for(stack, model.modifier_options)
    stack["modifiers"] = "+".join(stack_names(stack)) or None
    base = None if model.base == "hf" else model.base
    return as_model_args({"base": base} | model.arguments | stack)
