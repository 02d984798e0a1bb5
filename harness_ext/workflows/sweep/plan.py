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
    """Those that the target tasks ask for or, failing that, that the modifiers are set to."""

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
        return Setting(name or "none", shown, arguments, stack, [*map(cell, targets)], costs)

    prompting = None
    if with_prompting and all(map(_asks_for_prose_in_a_language, targets)):
        stack = [load_modifier("system_prompt", ask_language=True)]
        prompting = setting("plain prompting", _PROMPTING, _PROMPTING, stack)
    settings = [setting(n := c.entry["name"], c.entry, c.options, stacks[n]) for c in candidates]
    fixed = {m.language for s in settings for m in s.modifiers if isinstance(m, LanguageModifier)}
    languages = asked or sorted(filter(None, fixed))
    return SweepPlan(model, setting(None, {}, {}, []), prompting, settings, languages)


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
