"""The suite file."""

from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from harness_ext.core.options import Options
from harness_ext.errors import UserError
from harness_ext.io.files import read_text

MAX_CHARS = 1_000_000
_MAX_ALIASES = 30  # Nested ones multiply.


def _entries(key: str) -> BeforeValidator:
    """Read one entry as a list of one, and a bare name as `key: name`."""

    def expand(value: Any) -> list[Any]:
        entries = value if isinstance(value, list) else [value]
        return [entry if isinstance(entry, dict) else {key: entry} for entry in entries]

    return BeforeValidator(expand)


def _lower(entry: dict[Any, Any]) -> dict[str, Any]:
    return {str(key).lower(): value for key, value in entry.items()}


class TaskEntry(Options):
    task: str
    metadata: dict[str, Any] = Field(default_factory=dict)
    gen_kwargs: dict[str, Any] = Field(default_factory=dict)
    limit: PositiveInt | None = None
    num_fewshot: NonNegativeInt | None = None


class Suite(Options):
    models: Annotated[list[dict[str, Any]], _entries("pretrained"), Field(min_length=1)]
    modifiers: Annotated[list[dict[str, Any]], _entries("modifiers"), Field(min_length=1)] = Field(
        default_factory=lambda: [{"modifiers": "none"}]
    )
    tasks: Annotated[list[dict[str, Any]], _entries("task"), Field(min_length=1)]
    include_path: Annotated[
        tuple[Path, ...], BeforeValidator(lambda v: v if isinstance(v, list) else [v])
    ] = ()
    output: Path | None = None
    limit: PositiveInt | None = None
    chat_template: bool = True

    def task_entries(self) -> list[TaskEntry]:
        return [
            TaskEntry.parse("A task", {"limit": self.limit} | _lower(task)) for task in self.tasks
        ]

    @classmethod
    def load(cls, path: Path) -> Self:
        if len(text := read_text(path)) > MAX_CHARS:
            raise UserError(f"{path} is over the limit of {MAX_CHARS:,} characters. Split it.")
        try:
            if sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)) > _MAX_ALIASES:
                raise UserError(f"{path} has over {_MAX_ALIASES} aliases. Write some of them out.")
            fields = yaml.load(text, _Loader)
        except yaml.MarkedYAMLError as error:
            # The error's own text quotes the line, which can hold a key.
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise UserError(f"{path}, line {line}: {error.problem}. Mend the YAML.") from None
        except UserError:
            raise
        except Exception:  # PyYAML lets Python's own errors through, as for `!!int x`.
            raise UserError(
                f"{path} is not plain YAML. Check the file, and drop any tags."
            ) from None
        if not isinstance(fields, dict):
            raise UserError(f"{path} is not a suite. Give it `models:` and `tasks:`.")
        return cls.parse(path.name, _lower(fields))


class _Loader(yaml.SafeLoader):
    # A revision can look like a date.
    yaml_constructors = yaml.SafeLoader.yaml_constructors | {
        "tag:yaml.org,2002:timestamp": yaml.SafeLoader.construct_yaml_str
    }

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        """PyYAML would keep the last of two equal keys, and drop part of the suite."""
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value).lower()) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{name} is there twice", key.start_mark)
            seen.add(name)
        return super().construct_mapping(node, deep)
