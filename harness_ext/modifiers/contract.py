"""The classes that a plugin subclasses."""

import hashlib
from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from numpy.typing import NDArray

from harness_ext.digest import digest
from harness_ext.errors import UserError
from harness_ext.modifiers.edits import Edit
from harness_ext.modifiers.sites import ModelInfo
from harness_ext.options import Options
from harness_ext.text.languages import language_code

if TYPE_CHECKING:
    from harness_ext.modifiers.fitting import FitRun


@dataclass(frozen=True)
class Context:
    """What a modifier is asked to make edits for."""

    _model: ModelInfo | None
    _language: str | None

    @property
    def model(self) -> ModelInfo:
        if self._model is None:
            raise UserError("This backend does not show its model to modifiers. Use base=hf.")
        return self._model

    @property
    def language(self) -> str:
        """The target language's code. Only a `LanguageModifier` has one."""
        if self._language is None:
            raise UserError("Only a subclass of LanguageModifier is given a language.")
        return self._language


class Modifier(Options):
    """A change to a model. Its fields are its options, and its docstring is its help."""

    name: ClassVar[str]
    edit_types: ClassVar[tuple[type[Edit], ...]]
    """The kinds of edit that it makes, so a backend can refuse it before the model loads."""

    @abstractmethod
    def edits(self, context: Context) -> Iterable[Edit]:
        """The edits, in order. They may depend only on the options, their files and `context`."""

    def describe(self) -> dict[str, Any]:
        """For the results file. In `identity`, a file counts by its contents, not its path."""
        contents = _hash_files(self.model_dump())
        return {
            "name": self.name,
            "identity": f"{self.name}-{digest(contents, 12)}",
            "options": self.model_dump(mode="json"),
        }

    def require(self, supported: Collection[type[Edit]], backend: str) -> None:
        if missing := [kind.__name__ for kind in self.edit_types if kind not in supported]:
            raise UserError(
                f"{self.name} needs {missing[0]}, which {backend} cannot apply. "
                "Use --model ext with a backend that `harness-ext plugins` lists for it."
            )

    def checked_edits(self, model: ModelInfo | None, task_language: str | None) -> list[Edit]:
        """The edits for requests in `task_language`, refused unless each can act on the model."""
        try:
            edits = list(self.edits(Context(model, self._target_language(task_language))))
            if not edits:
                raise UserError("It makes no edit, so the run would be the unmodified model's.")
            for edit in edits:
                if type(edit) not in self.edit_types:
                    raise UserError(f"Add {type(edit).__name__} to its edit_types.")
                if model:
                    edit.check(model)
        except UserError as error:
            raise UserError(f"{self.name}: {error}") from None
        return edits

    @property
    def follows_task_language(self) -> bool:
        return False

    def _target_language(self, task_language: str | None) -> str | None:
        return None


class LanguageModifier(Modifier):
    """A modifier whose edits depend on a target language, `context.language`."""

    language: str | None = None
    """The target language. By default, the one that the task declares for each request."""

    @property
    def follows_task_language(self) -> bool:
        return self.language is None

    def _target_language(self, task_language: str | None) -> str:
        if not (language := self.language or task_language):
            raise UserError(f"A request declares no target language. Set {self.name}.language.")
        return language_code(language)


class Fitter(Options):
    """Learns the artefact of the modifier with the same name. Its fields are its options."""

    name: ClassVar[str]

    @abstractmethod
    def fit(self, run: "FitRun") -> Mapping[str, NDArray[Any]]:
        """The arrays to store, by name."""


def _hash_files(value: object) -> object:
    if isinstance(value, dict):
        return {str(key): _hash_files(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_hash_files(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(_hash_files, value), key=str)
    if isinstance(value, Path) and value.is_dir():
        return {path.name: _hash_files(path) for path in value.iterdir()}
    if isinstance(value, Path) and value.is_file():
        with value.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return value
