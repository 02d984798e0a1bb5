"""Prompt templates: Jinja files, run in a sandbox."""

from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from harness_ext.errors import UserError
from harness_ext.io.files import read_text


class Template:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser()
        self.source = read_text(self.path)
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, undefined=jinja2.StrictUndefined
        )
        try:
            self._template = environment.from_string(self.source)
        except jinja2.TemplateSyntaxError as error:
            raise UserError(f"{self.path}, line {error.lineno}: {error.message}") from None

    def render(self, **variables: Any) -> str:
        try:
            return self._template.render(variables)
        except (jinja2.TemplateError, TypeError, ValueError) as error:
            names = " and ".join(variables)
            raise UserError(f"{self.path}: {error}. This template is given {names}.") from None
