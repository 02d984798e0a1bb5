"""The edits that a modifier can declare. Backends apply them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from harness_ext.core.statistics import Floats
from harness_ext.errors import UserError
from harness_ext.modifiers.sites import ModelInfo, Site

if TYPE_CHECKING:
    from torch import Tensor, nn

Positions = Literal["all", "prompt", "reply"]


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
class SiteEdit(Edit):
    """An edit to the vector that the model computes at a site, for each token in its scope."""

    site: Site
    _: KW_ONLY
    positions: Positions = "all"
    """`reply` is the prompt's last token and all after it; `prompt` is all before."""
    skip_first: bool = False
    """Leave the sequence's first token alone, padding aside."""
    keep_norm: bool = False
    """Rescale the site's whole vector to the length that it had before this edit."""

    @property
    def is_scoped(self) -> bool:
        """Whether it leaves some tokens alone."""
        return self.positions != "all" or bool(self.skip_first)

    def reaches_reply(self, model: ModelInfo) -> bool:
        return self.positions != "prompt" or model.later_tokens_read(self.site)

    def check(self, model: ModelInfo) -> None:
        if not isinstance(self.site, Site):
            raise UserError(
                f"{self.site!r} is no Site. Use Site.linear, .mlp, .heads or .residual."
            )
        if self.positions not in get_args(Positions):
            raise UserError(f"`positions` is {self.positions!r}. Use all, prompt or reply.")


@dataclass(frozen=True, eq=False)
class UnitEdit(SiteEdit):
    """An edit to each of a site's units alone."""

    values: ArrayLike
    """One number, or one for each unit."""
    units: ArrayLike | None = None
    """The units' indices; by default all of them."""

    def check(self, model: ModelInfo) -> None:
        super().check(model)
        _check(f"units of {self.site}", self.units, model.width(self.site), self.values)


class SetUnits(UnitEdit):
    """Force units to `values`."""


class AddUnits(UnitEdit):
    """Add `values` to units."""


class ScaleUnits(UnitEdit):
    """Multiply units by `values`."""


class SubspaceEdit(SiteEdit):
    """An edit that reads along some directions and writes along others."""

    def factors(self) -> tuple[Floats, Floats, Floats]:
        """Return `write`, `read` and `offset` of the equal `LowRankEdit`, one row for each rank."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class LowRankEdit(SubspaceEdit):
    """Turn h into `h + (h @ read.T + offset) @ write`, as LEACE and LoReFT do."""

    write: ArrayLike
    """Of shape (rank, width)."""
    read: ArrayLike
    """Of shape (rank, width)."""
    offset: ArrayLike = 0
    """One number, or one for each rank."""

    def factors(self) -> tuple[Floats, Floats, Floats]:
        write, read, offset = (np.asarray(a, float) for a in (self.write, self.read, self.offset))
        return write, read, np.broadcast_to(offset, len(write))

    def check(self, model: ModelInfo) -> None:
        super().check(model)
        shape = (max([*np.shape(self.write)[:1], 1]), model.width(self.site))
        _check_numbers(f"`write` at {self.site}", self.write, shape)
        _check_numbers(f"`read` at {self.site}", self.read, shape)
        _check_numbers(f"`offset` at {self.site}", self.offset, (), shape[:1])


@dataclass(frozen=True, eq=False)
class DirectionEdit(SubspaceEdit):
    """An edit along one direction."""

    direction: ArrayLike
    """One number for each unit. Its length does not matter."""

    @property
    def unit_vector(self) -> Floats:
        """Return the direction at length 1, as a matrix of one row."""
        direction: Floats = np.asarray(self.direction, float)[None]
        return direction / float(np.linalg.norm(direction))

    def check(self, model: ModelInfo) -> None:
        super().check(model)
        _check_numbers(f"`direction` at {self.site}", self.direction, (model.width(self.site),))
        if not np.any(self.direction):
            raise UserError(f"The `direction` at {self.site} is all zeros. Give another.")


@dataclass(frozen=True, eq=False)
class AblateDirection(DirectionEdit):
    """Take away `strength` times the part of the vector that lies along `direction`."""

    strength: float = 1

    def factors(self) -> tuple[Floats, Floats, Floats]:
        return -self.strength * self.unit_vector, self.unit_vector, np.zeros(1)

    def check(self, model: ModelInfo) -> None:
        super().check(model)
        _check_numbers(f"`strength` at {self.site}", self.strength, ())


@dataclass(frozen=True, eq=False)
class ClampDirection(DirectionEdit):
    """Force the vector's projection on `direction`, taken at length 1, to `value`."""

    value: float

    def factors(self) -> tuple[Floats, Floats, Floats]:
        return self.unit_vector, -self.unit_vector, np.full(1, self.value, float)

    def check(self, model: ModelInfo) -> None:
        super().check(model)
        _check_numbers(f"`value` at {self.site}", self.value, ())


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
class ProcessLogits(Edit):
    """Replace the logits for each token of a reply, in generation and in likelihoods."""

    process: Callable[[Sequence[int], Sequence[int], "Tensor"], "Tensor"]
    """Takes one row's prompt, its reply so far and its logits, and depends on nothing else."""

    def guarded(self, modifier: str) -> Self:
        def process(prompt: Sequence[int], reply: Sequence[int], logits: "Tensor") -> "Tensor":
            result = self.process(prompt, reply, logits)
            if not isinstance(result, type(logits)) or result.shape != logits.shape:
                raise UserError(
                    f"{modifier}: `process` returned {getattr(result, 'shape', result)!s:.60}. "
                    "Return a tensor of the shape of the logits that it was given."
                )
            return result

        return replace(self, process=process)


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


SITE_EDITS = (SetUnits, AddUnits, ScaleUnits, LowRankEdit, AblateDirection, ClampDirection)
LOGIT_EDITS = (BiasLogits, MaskLogits, ProcessLogits)
CONSTRAINTS = (ConstrainJson, ConstrainRegex)
_KNOWN = (*SITE_EDITS, *LOGIT_EDITS, *CONSTRAINTS, RewriteRequest, EditModule)


def require_known(kind: type, subject: str) -> None:
    """Refuse a class that is not one of the edits above."""
    if kind not in _KNOWN:
        names = ", ".join(known.__name__ for known in _KNOWN)
        raise UserError(f"{subject} {kind.__name__}, which no backend applies. Use {names}.")


def _check_numbers(what: str, values: ArrayLike, *shapes: tuple[int, ...]) -> None:
    array = np.asarray(values)
    if array.shape not in shapes:
        wanted = " or ".join(f"of shape {shape}" if shape else "one number" for shape in shapes)
        raise UserError(f"The {what} has the shape {array.shape}. It must be {wanted}.")
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise UserError(f"The {what} must hold finite numbers only.")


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
