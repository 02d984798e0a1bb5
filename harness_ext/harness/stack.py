"""A stack of modifiers, and what it makes of each request."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any

from lm_eval.api.instance import Instance

from harness_ext.backends.calls import GENERATE, Call
from harness_ext.backends.chat_date import fixed_date
from harness_ext.backends.generic import GenericBackend
from harness_ext.errors import UserError
from harness_ext.harness.evaluation import current_evaluation
from harness_ext.io.digest import digest
from harness_ext.io.logger import logger
from harness_ext.modifiers.contract import Modifier
from harness_ext.modifiers.edits import ConstrainJson, ConstrainRegex, Edit, Request, RewriteRequest
from harness_ext.text.pairs import AFTER_PAIRS


class Stack:
    def __init__(self, modifiers: Sequence[Modifier], backend: GenericBackend) -> None:
        self.modifiers, self.backend = modifiers, backend
        self._follows_language = any(modifier.follows_task_language for modifier in modifiers)
        self._rewrites = any(RewriteRequest in m.edit_types_in_use for m in modifiers)
        self._edits: dict[str | None, list[list[Edit]]] = {}
        self._conversations: dict[str, tuple[list[dict[str, str]], bool]] = {}

    def language(self, instance: Instance) -> str | None:
        """Give the request's target language, if any modifier cares."""
        declared = _field(instance, "target_language") if self._follows_language else None
        return declared if isinstance(declared, str) else None

    def edits(self, language: str | None) -> list[Edit]:
        return [edit for edits in self._edits_by_modifier(language) for edit in edits]

    def check(self, instances: Iterable[Instance]) -> None:
        """Refuse a run in which a modifier cannot serve some request, or acts on none."""
        reached: list[dict[str, bool]] = [{} for _ in self.modifiers]
        for instance in instances:
            task = instance.task_name or "this call"
            by_modifier = self._edits_by_modifier(self.language(instance))
            for tasks, edits in zip(reached, by_modifier, strict=True):
                tasks[task] = tasks.get(task) or any(acts_on(edit, instance) for edit in edits)
        for modifier, tasks in zip(self.modifiers, reached, strict=True):
            if missed := ", ".join(task for task, acts in tasks.items() if not acts):
                problem = (
                    f"{modifier.name_in_stack} has nothing to act on in {missed}, whose requests "
                    "have no prompt, generated reply or answer schema for it."
                )
                if not any(tasks.values()):
                    raise UserError(f"{problem} Drop the modifier or choose another task.")
                logger.warning(problem)

    def call(self, instance: Instance) -> Call:
        edits = [edit for edit in self.edits(self.language(instance)) if acts_on(edit, instance)]
        schema = _schema(instance)
        constraints = [edit.schema or schema for edit in edits if isinstance(edit, ConstrainJson)]
        if len(constraints) > 1:
            raise UserError("Two modifiers constrain the reply to a JSON schema. Keep one.")
        rewrites = [edit for edit in edits if isinstance(edit, RewriteRequest)]
        args = self._rewrite(instance, rewrites) if rewrites else instance.args
        patterns = tuple(edit.pattern for edit in edits if isinstance(edit, ConstrainRegex))
        early_stop = getattr(instance, "early_stop", None if schema is None else AFTER_PAIRS)
        return Call(instance, args, next(iter(constraints), None), patterns, early_stop)

    def render(self, messages: list[dict[str, str]], add_generation_prompt: bool) -> Any:
        """Apply the chat template, and remember the messages behind the prompt for rewrites."""
        prompt = render_chat(self.backend.lm, messages, add_generation_prompt)
        if self._rewrites:
            self._conversations[digest(prompt, 32)] = (messages, add_generation_prompt)
        return prompt

    def _edits_by_modifier(self, language: str | None) -> list[list[Edit]]:
        if language not in self._edits:
            self._edits[language] = [
                modifier.checked_edits(self.backend.model_info, language)
                for modifier in self.modifiers
            ]
        return self._edits[language]

    def _rewrite(self, instance: Instance, edits: Sequence[RewriteRequest]) -> tuple[Any, ...]:
        prompt, second, *rest = instance.args
        conversation = self._conversations.get(digest(prompt, 32))
        if not conversation and (run := current_evaluation()) and run.uses_chat_template:
            raise UserError(
                f"The prompts of {instance.task_name} were not built through the chat template "
                "in this run, so they cannot be rewritten. Drop --cache_requests."
            )
        messages, opens_reply = conversation or ([{"role": "user", "content": prompt}], True)
        generates = instance.request_type == GENERATE
        request = Request(deepcopy(messages), deepcopy(second) if generates else {})
        for edit in edits:
            request = edit.rewrite(request)
        if (changed := [dict(message) for message in request.messages]) != messages:
            if conversation:
                rewritten = render_chat(self.backend.lm, changed, opens_reply)
            else:
                rewritten = "\n\n".join(message["content"] for message in changed)
            if rewritten == prompt:
                raise UserError(
                    "The model's chat template drops what a modifier added, such as a system "
                    "message. Put it in the user's message, or drop the modifier."
                )
            prompt = rewritten
        return prompt, dict(request.generation) if generates else second, *rest


def render_chat(lm: Any, messages: list[dict[str, str]], add_generation_prompt: bool) -> Any:
    with fixed_date():
        return lm.apply_chat_template(messages, add_generation_prompt)


def _field(instance: Instance, name: str) -> Any:
    return instance.doc.get(name) if isinstance(instance.doc, Mapping) else None


def _schema(instance: Instance) -> Mapping[str, Any] | None:
    schema = _field(instance, "answer_schema")
    return schema if instance.request_type == GENERATE and isinstance(schema, Mapping) else None


def acts_on(edit: Edit, instance: Instance) -> bool:
    if isinstance(edit, ConstrainJson):
        return instance.request_type == GENERATE and bool(edit.schema or _schema(instance))
    if isinstance(edit, ConstrainRegex):
        return bool(instance.request_type == GENERATE)
    if isinstance(edit, RewriteRequest) or getattr(edit, "positions", None) == "prompt":
        return instance.request_type != "loglikelihood_rolling" and bool(instance.args[0])
    return True
