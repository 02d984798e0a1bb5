"""Adding a system message to each request."""

from dataclasses import replace
from typing import Self

from pydantic import FilePath, PrivateAttr, model_validator

from harness_ext import (
    Context,
    Edit,
    Modifier,
    Request,
    RewriteRequest,
    UserError,
    hookimpl,
    read_text,
)


class SystemPrompt(Modifier):
    """Put a system message before each prompt, ahead of any that the task has."""

    name = "system_prompt"
    edit_types = (RewriteRequest,)

    text: str | None = None
    """The message. lm-eval splits its arguments on commas, so longer text needs `file`."""
    file: FilePath | None = None
    """A text file that holds the message."""

    _message: str = PrivateAttr()

    @model_validator(mode="after")
    def _read(self) -> Self:
        self._message = (read_text(self.file) if self.file else self.text or "").strip()
        if not self._message or (self.text and self.file):
            raise UserError("Set either system_prompt.text or system_prompt.file to a message.")
        return self

    def edits(self, context: Context) -> list[Edit]:
        return [RewriteRequest(self._prepend)]

    def _prepend(self, request: Request) -> Request:
        content, messages = self._message, list(request.messages)
        if messages[0]["role"] == "system":  # Many chat templates allow only one.
            content += "\n\n" + messages.pop(0)["content"]
        return replace(request, messages=[{"role": "system", "content": content}, *messages])


@hookimpl
def harness_ext_modifiers() -> list[type[Modifier]]:
    return [SystemPrompt]
