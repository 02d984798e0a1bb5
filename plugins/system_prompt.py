"""Adding a system message to each request."""

from dataclasses import replace
from functools import partial
from typing import Self

from pydantic import FilePath, PrivateAttr, model_validator

from harness_ext import (
    Context,
    Edit,
    LanguageModifier,
    Modifier,
    Request,
    RewriteRequest,
    UserError,
    hookimpl,
    language_name,
    read_text,
)


class SystemPrompt(LanguageModifier):
    """Put a system message before each prompt, ahead of any that the task has."""

    name = "system_prompt"
    edit_types = (RewriteRequest,)

    text: str | None = None
    """The message. lm-eval splits its arguments on commas, so longer text needs `file`."""
    file: FilePath | None = None
    """A text file that holds the message."""
    ask_language: bool = False
    """End the message with a sentence that asks for replies in the target language."""

    _message: str = PrivateAttr()

    @model_validator(mode="after")
    def _read(self) -> Self:
        self._message = (read_text(self.file) if self.file else self.text or "").strip()
        if not (self._message or self.ask_language) or (self.text and self.file):
            raise UserError("Set either system_prompt.text or system_prompt.file to a message.")
        if self.language and not self.ask_language:
            raise UserError("system_prompt.language needs system_prompt.ask_language=true. Set it.")
        return self

    @property
    def needs_language(self) -> bool:
        return self.ask_language

    def edits(self, context: Context) -> list[Edit]:
        message = self._message
        if self.ask_language:
            message += f"\n\nAlways reply in {language_name(context.language)}."
        return [RewriteRequest(partial(self._prepend, message.strip()))]

    def _prepend(self, content: str, request: Request) -> Request:
        messages = list(request.messages)
        if messages[0]["role"] == "system":  # Many chat templates allow only one.
            content += "\n\n" + messages.pop(0)["content"]
        return replace(request, messages=[{"role": "system", "content": content}, *messages])


@hookimpl
def harness_ext_modifiers() -> list[type[Modifier]]:
    return [SystemPrompt]
