"""The classes that a plugin subclasses."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from numpy.typing import NDArray
from pydantic import FilePath, PrivateAttr, model_validator

from harness_ext.core.options import QUOTE_IT, Options
from harness_ext.errors import UserError
from harness_ext.io.digest import digest, hash_files, source_digest
from harness_ext.io.model_args import unquoted_readings, without_secrets
from harness_ext.modifiers.artefacts import Artefact
from harness_ext.modifiers.edits import Edit, SiteEdit, require_known
from harness_ext.modifiers.sites import ModelInfo
from harness_ext.text.languages import written_language

if TYPE_CHECKING:
    from harness_ext.workflows.fit.run import FitRun

CorpusKind = Literal["languages", "labels", "pairs"]

_TASK_LANGUAGES = "en ar de es fr hi id it ja ko pt ru tr vi zh".split()  # noqa: SIM905


@dataclass(frozen=True)
class Context:
    """Gives a modifier the model and the language to make edits for."""

    _model: ModelInfo | None
    _language: str | None

    @property
    def model(self) -> ModelInfo:
        if self._model is None:
            raise UserError(
                "This backend does not show its model to modifiers. Use base=hf or vllm."
            )
        return self._model

    @property
    def language(self) -> str:
        """Return the target language's code, with any script that was chosen, as in `sr-Latn`."""
        if self._language is None:
            raise UserError("Only a subclass of LanguageModifier is given a language.")
        return self._language


class Modifier(Options):
    """A change to a model. Its fields are its options, and its docstring is its help."""

    name: ClassVar[str]
    edit_types: ClassVar[tuple[type[Edit], ...]]
    """The kinds of edit that it makes, so a backend can refuse it before the model loads."""

    _alias: str | None = PrivateAttr(None)

    @property
    def name_in_stack(self) -> str:
        """Return the name under which the user sets its options: its alias, if it has one."""
        return self._alias or self.name

    @property
    def edit_types_in_use(self) -> tuple[type[Edit], ...]:
        """Return those of `edit_types` that it makes. Override it if options decide that."""
        return self.edit_types

    @abstractmethod
    def edits(self, context: Context) -> Iterable[Edit]:
        """Return the edits in order, based only on the options, their files and `context`."""

    def identifying_data(self) -> object:
        """Return the JSON-like data that shapes its edits. A file counts by contents, not path."""
        return hash_files(self.model_dump())

    def describe(self) -> dict[str, Any]:
        """Return the results file's entry."""
        return {
            "name": self.name,
            "identity": f"{self.name}-{digest(self.identifying_data(), 12)}",
            "source": source_digest(type(self)),
            "options": without_secrets(self.model_dump(mode="json")),
        } | ({"alias": self._alias} if self._alias else {})

    def require(self, supported: Collection[type[Edit]], backend: str) -> None:
        for kind in self.edit_types:
            require_known(kind, f"{self.name}: its edit_types has")
        if missing := [kind.__name__ for kind in self.edit_types_in_use if kind not in supported]:
            raise UserError(
                f"{self.name} needs {missing[0]}, which {backend} cannot apply. "
                "Use --model ext with a backend that `harness-ext plugins` lists for it."
            )

    def checked_edits(self, model: ModelInfo | None, task_language: str | None) -> list[Edit]:
        """Return the edits for `task_language`, and refuse any that cannot act on the model."""
        try:
            given = self.edits(Context(model, self._target_language(task_language)))
            if not isinstance(given, Iterable):
                raise UserError(f"`edits` returned {type(given).__name__}. Return a list of edits.")
            if not (edits := list(given)):
                raise UserError("It makes no edit, so the run would be the unmodified model's.")
            for edit in edits:
                require_known(type(edit), "Among its edits is an instance of")
                if type(edit) not in self.edit_types_in_use:
                    raise UserError(f"Add {type(edit).__name__} to its edit_types.")
                if model:
                    edit.check(model)
            if model and not any(
                edit.reaches_reply(model) if isinstance(edit, SiteEdit) else True for edit in edits
            ):
                raise UserError(
                    "It edits only the prompt, where no later token reads it, so the run would be "
                    "the unmodified model's. Choose an earlier layer, or other positions."
                )
        except UserError as error:
            raise UserError(f"{self.name_in_stack}: {error}") from None
        return [edit.guarded(self.name_in_stack) for edit in edits]

    @property
    def follows_task_language(self) -> bool:
        return False

    @property
    def likely_languages(self) -> Sequence[str | None]:
        """Return the languages that tasks may ask for, so a backend can prepare in advance."""
        return _TASK_LANGUAGES if self.follows_task_language else [None]

    def _target_language(self, task_language: str | None) -> str | None:
        return None


class LanguageModifier(Modifier):
    """A modifier whose edits depend on a target language, `context.language`."""

    language: str | None = None
    """The target language. By default, the one that the task declares for each request."""

    @property
    def needs_language(self) -> bool:
        """Return whether the edits depend on a language. Override it if options decide that."""
        return True

    @property
    def follows_task_language(self) -> bool:
        return self.needs_language and self.language is None

    def _target_language(self, task_language: str | None) -> str | None:
        if not self.needs_language:
            return None
        if not (language := self.language or task_language):
            raise UserError(
                f"A request declares no target language. Set {self.name_in_stack}.language."
            )
        return self._code_of(language)

    def _code_of(self, language: str) -> str:
        return written_language(language)


class FittedModifier(LanguageModifier):
    """A modifier whose fitter stores arrays for each language or other label, as `LABEL/NAME`."""

    file: FilePath
    """The artefact from `harness-ext fit`."""
    any_weights: bool = False
    """Accept a model of the same shape but other weights, such as a fine-tune."""

    _artefact: Artefact = PrivateAttr()

    @model_validator(mode="before")
    @classmethod
    def _restore_label(cls, options: Any) -> Any:
        """Find the label behind a `language` that was parsed on its way here, as `01` is to 1."""
        given = options.get("language", "") if isinstance(options, Mapping) else ""
        if isinstance(given, str) or not (file := Path(str(options.get("file")))).is_file():
            return options
        labels = [
            label
            for label in Artefact.load(file, cls.name).record.languages
            if any(
                isinstance(read, bool) == isinstance(given, bool)
                and (read == given or str(read) == str(given))  # NaN equals nothing.
                for read in unquoted_readings(label)
            )
        ]
        if len(meanings := [*labels, *["no label"] * (given is None)]) > 1:
            raise UserError(
                f"{cls.name}.language was read as {given}, which can mean "
                f"{' or '.join(meanings)}. {QUOTE_IT}"
            )
        return {**options, "language": labels[0]} if labels else options

    @model_validator(mode="after")
    def _load(self) -> Self:
        self._artefact = Artefact.load(self.file, self.name)
        return self

    @property
    def artefact(self) -> Artefact:
        return self._artefact

    @property
    def likely_languages(self) -> Sequence[str | None]:
        return self._artefact.record.languages if self.follows_task_language else [None]

    def check_language(self, language: str) -> None:
        """Refuse a language, or another label, that the artefact lacks."""
        self._artefact.check_language(self._code_of(language), self.name_in_stack)

    def _code_of(self, language: str) -> str:
        return (
            language if language in self._artefact.record.languages else written_language(language)
        )

    def arrays(self, context: Context) -> dict[str, NDArray[Any]]:
        """Check that the artefact fits the model, and return the language's arrays by name."""
        self._artefact.check_model(context.model, self.any_weights, self.name_in_stack)
        prefix = f"{self._artefact.check_language(context.language, self.name_in_stack)}/"
        arrays = self._artefact.arrays.items()
        return {name.removeprefix(prefix): a for name, a in arrays if name.startswith(prefix)}


class Fitter(Options):
    """Learns the artefact of the modifier with the same name. Its fields are its options."""

    name: ClassVar[str]
    corpus_kind: ClassVar[CorpusKind] = "languages"
    """What it reads: texts by language, texts under labels that stay as written, or pairs."""

    @abstractmethod
    def fit(self, run: "FitRun") -> Mapping[str, NDArray[Any]]:
        """Return the arrays to store, by name."""

    def suggested_options(self, artefact: Artefact) -> Mapping[str, object]:
        """Return the modifier's options, besides `file`, for the example that `fit` prints."""
        return {}
