"""Putting loose prompts to a model, as `harness-ext try` does with and without its modifiers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from lm_eval.api.instance import Instance

from harness_ext.backends.calls import GENERATE, ReplyRequest
from harness_ext.backends.markers import markers_of
from harness_ext.core.outcomes import Outcome
from harness_ext.core.reply import Item, Json, Reply
from harness_ext.errors import UserError
from harness_ext.harness import asking
from harness_ext.harness.arguments import parse_arguments, split_arguments
from harness_ext.harness.loading import load_ext
from harness_ext.harness.model import ExtLM
from harness_ext.io.logger import logger
from harness_ext.io.redaction import guard
from harness_ext.modifiers.contract import LanguageModifier
from harness_ext.text.degenerate import degeneracy
from harness_ext.text.detection import load_detector
from harness_ext.text.prose import prose

NEW_TOKENS = 100


@dataclass(frozen=True)
class Answer:
    text: str
    language: str | None
    """That of its prose, as the detector reads it."""
    degenerate: str | None
    missing: str | None
    """Why there is no reply."""

    @classmethod
    def of(cls, reply: Reply) -> Self:
        if reply.missing:
            return cls("", None, None, reply.missing.value)
        text = reply.answer
        return cls(text, load_detector().language(prose(text)), degeneracy(text), None)


@dataclass(frozen=True)
class Trial:
    prompt: str
    unmodified: Answer
    modified: Answer


def try_modifiers(
    model_args: str, prompts: Sequence[str], language: str | None, generation: Json, chat: bool
) -> list[Trial]:
    """Reply to each prompt twice. `language` stands in for the one that a task would declare."""
    guard(given := parse_arguments(model_args))
    modifiers, arguments = split_arguments(given)
    if not modifiers:
        raise UserError("There is nothing to try. Add modifiers=NAME to --model_args.")
    if not all(map(str.strip, prompts)):
        raise UserError("A prompt is empty. Give some text.")
    if not language and (following := [m for m in modifiers if m.follows_task_language]):
        raise UserError(f"{following[0].name_in_stack} needs a language. Add --language, as in ja.")
    for modifier in modifiers if language else ():
        if isinstance(modifier, LanguageModifier) and modifier.language not in (None, language):
            name = modifier.name_in_stack
            logger.warning("%s.language=%s overrides --language.", name, modifier.language)
    items = [Item(str(n), prompt, language=language) for n, prompt in enumerate(prompts)]
    lm = load_ext(arguments | {"modifiers": modifiers})
    try:
        modified = ask(lm, items, generation, chat)
        unmodified = ask(lm.with_modifiers([]), items, generation, chat)
    finally:
        lm.backend.close()
    return list(map(Trial, prompts, map(Answer.of, unmodified), map(Answer.of, modified)))


def requests_for(lm: ExtLM, items: Sequence[Item], generation: Json, chat: bool) -> list[Instance]:
    """Make a request of each item: with `chat`, through the model's template if it has one."""
    template = asking.own_chat_template(lm) if chat or asking.is_chat_api(lm) else None
    settings = asking.generation_settings(generation, NEW_TOKENS, "\nQ:", bool(template))
    return [
        ReplyRequest(
            GENERATE,
            item.as_record(),
            (asking.frame(template, item.prompt), dict(settings)),
            0,
            ("these prompts", number, 1),
        )
        for number, item in enumerate(items)
    ]


def ask(lm: ExtLM, items: Sequence[Item], generation: Json, chat: bool) -> list[Reply]:
    requests, opens = requests_for(lm, items, generation, chat), markers_of(lm.base).opens
    return [
        Reply(item, text, opens(request.args[0]), request.outcome or Outcome())
        for item, request, text in zip(items, requests, lm.generate_until(requests), strict=True)
    ]
