"""The edits that a modifier can declare. Backends apply them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from harness_ext.errors import UserError
from harness_ext.modifiers.sites import ModelInfo, Site

if TYPE_CHECKING:
    from torch import nn


class Edit:
    """A declared change to a model or its requests."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if hasattr(value, "detach"):  # NumPy cannot read every dtype or device of a tensor.
                vars(self)[name] = np.array(value.tolist())

    def guarded(self, modifier: str) -> Self:
        """Return an edit whose functions name `modifier` if they return the wrong thing."""
        return self

    def check(self, model: ModelInfo) -> None:
        """Raise a `UserError` if the edit does not fit the model."""


@dataclass(frozen=True, eq=False)
class UnitEdit(Edit):
    """An edit to a site's units, at every position of the prompt and the reply."""

    site: Site
    values: ArrayLike
    """One number, or one for each unit."""
    units: ArrayLike | None = None
    """The units' indices; by default all of them."""

    def check(self, model: ModelInfo) -> None:
        if not isinstance(self.site, Site):
            raise UserError(f"{self.site!r} is no Site. Use Site.linear, .mlp or .residual.")
        _check(f"units of {self.site}", self.units, model.width(self.site), self.values)


class SetUnits(UnitEdit):
    """Force units to `values`."""


class AddUnits(UnitEdit):
    """Add `values` to units."""


class ScaleUnits(UnitEdit):
    """Multiply units by `values`."""


@dataclass(frozen=True, eq=False)
class BiasLogits(Edit):
    """Add to some tokens' final logits, in generation and in likelihoods."""

    tokens: ArrayLike
    values: ArrayLike

    def check(self, model: ModelInfo) -> None:
        _check("tokens", self.tokens, model.vocab_size, self.values)


@dataclass(frozen=True, eq=False)
class MaskLogits(Edit):
    """Give some tokens a probability of zero, in generation and in likelihoods."""

    tokens: ArrayLike

    def check(self, model: ModelInfo) -> None:
        _check("tokens", self.tokens, model.vocab_size)
        if np.size(self.tokens) == model.vocab_size:
            raise UserError("It masks every token, so no reply is possible. Leave some.")


@dataclass(frozen=True)
class ConstrainJson(Edit):
    """Hold generated replies to a JSON schema: by default, the one that each task declares."""

    schema: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class ConstrainRegex(Edit):
    """Hold generated replies to a regular expression, in the syntax of Rust's regex crate."""

    pattern: str


@dataclass(frozen=True)
class Request:
    """A prompt before any chat template. Without a template it is one user message."""

    messages: Sequence[Mapping[str, str]]
    """Each has a `role` and a `content`."""
    generation: Mapping[str, Any]
    """lm-eval's generation settings; empty for a likelihood request."""


@dataclass(frozen=True)
class RewriteRequest(Edit):
    """Replace each request that has a prompt by what `rewrite` returns for it."""

    rewrite: Callable[[Request], Request]

    def guarded(self, modifier: str) -> Self:
        def rewrite(request: Request) -> Request:
            if not isinstance(result := self.rewrite(request), Request):
                kind = type(result).__name__
                raise UserError(f"{modifier}: `rewrite` returned {kind}. Return a Request.")
            return result

        return replace(self, rewrite=rewrite)


@dataclass(frozen=True)
class EditModule(Edit):
    """Change the torch model in any way: `attach` takes it and returns a context that undoes it."""

    attach: Callable[["nn.Module"], Any]
    """It may also return a list of contexts, such as hooks' handles."""
    per_token: bool = False
    """Promises to treat every position alike and alone, which allows the fast path."""

    def guarded(self, modifier: str) -> Self:
        @contextmanager
        def attach(model: "nn.Module") -> Iterator[None]:
            result = self.attach(model)
            with ExitStack() as stack:
                for undo in result if isinstance(result, Sequence) else [result]:
                    if not isinstance(undo, AbstractContextManager):
                        raise UserError(
                            f"{modifier}: `attach` returned {type(undo).__name__}. Return a hook's "
                            "handle, a context manager that undoes the change, or a list of them."
                        )
                    stack.enter_context(undo)
                yield

        return replace(self, attach=attach)


def require_known(kind: type, subject: str) -> None:
    """Refuse a class that is not one of the edits above."""
    kinds = *UnitEdit.__subclasses__(), *Edit.__subclasses__()
    if kind not in (known := [k for k in kinds if k.__module__ == __name__ and k is not UnitEdit]):
        names = ", ".join(k.__name__ for k in known)
        raise UserError(f"{subject} {kind.__name__}, which no backend applies. Use {names}.")


def _check(what: str, indices: ArrayLike | None, size: int, values: ArrayLike = 0) -> None:
    chosen = np.arange(size) if indices is None else np.asarray(indices)
    if chosen.size == 0:
        raise UserError(f"An edit names no {what}, so it would never act.")
    valid = chosen.ndim == 1 and chosen.dtype.kind in "iu"
    if not valid or chosen.min() < 0 or chosen.max() >= size:
        raise UserError(f"The {what} must be a list of whole numbers from 0 to {size - 1}.")
    if len(np.unique(chosen)) < len(chosen):
        raise UserError(f"An edit names one of the {what} twice. Name each once.")
    if np.shape(values) not in [(), chosen.shape] or not np.isfinite(np.asarray(values)).all():
        raise UserError(f"Give the {what} one finite value, or {len(chosen)}: one for each.")
