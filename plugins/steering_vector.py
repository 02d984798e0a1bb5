"""Steering along a vector from a file, and fitting one from pairs (Rimsky et al. 2024)."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, NonNegativeInt, PrivateAttr, field_validator, model_validator
from tqdm import tqdm

from harness_ext import (
    AblateDirection,
    AddUnits,
    Artefact,
    ClampDirection,
    Context,
    Edit,
    Fitter,
    Modifier,
    Positions,
    Site,
    UserError,
    hookimpl,
)
from harness_ext.plugins.vector_files import Vectors, read_vectors

if TYPE_CHECKING:
    from harness_ext import FitRun

Vector = NDArray[np.float32]

_EDIT_OF: dict[str, Any] = {"add": AddUnits, "ablate": AblateDirection, "clamp": ClampDirection}


def _read_layers(given: Any) -> Any:
    """Read `7`, `3+7`, `10-25` (both ends included), a list of such, or `all`."""
    if given is None or (isinstance(given, str) and given.strip().lower() == "all"):
        return given and "all"
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    layers: list[int] = []
    for part in re.split("[+,]", "+".join(map(str, given)) if is_list else str(given)):
        found = re.fullmatch(r"\s*(\d{1,4})(?:-(\d{1,4}))?\s*", part)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else ()
        if not span or not set(layers).isdisjoint(span):
            raise ValueError("name each layer once, counting from 0, as in 7, 3+7, 10-25 or all")
        layers += span
    return tuple(layers)


Layers = Annotated[tuple[int, ...] | Literal["all"] | None, BeforeValidator(_read_layers)]


class SteeringVector(Modifier):
    """Add, ablate or clamp a direction from a file in the residual stream."""

    name = "steering_vector"
    edit_types = tuple(_EDIT_OF.values())

    file: Path
    """From `harness-ext fit`, or a .gguf control vector, .npy, .npz, .safetensors or an SAE."""
    layers: Layers = None
    """The layers to act after, from 0: 7, 3+7, 10-25 or all. By default, those the file names."""
    op: Literal["add", "ablate", "clamp"] = "add"
    """Add the vector, take away the part along it, or force that part to `strength`."""
    strength: float = 1.0
    """The multiple to add, the share to take away, or the value to force."""
    positions: Positions = "all"
    """reply is the prompt's last token and all after it; prompt is all before."""
    skip_first: bool = False
    """Leave the first token alone, whose activations are huge."""
    keep_norm: bool = False
    """Rescale the result to the length that it had."""
    feature: NonNegativeInt | None = None
    """For an SAE, the feature whose decoder row is the vector."""
    any_weights: bool = False
    """Accept our own artefact on a model of the same shape but other weights."""

    _vectors: Vectors = PrivateAttr()
    _artefact: Artefact | None = PrivateAttr()

    @field_validator("file")
    @classmethod
    def _exists(cls, file: Path) -> Path:
        if not (file := file.expanduser()).exists():
            raise ValueError("there is no such file or folder")
        return file

    @model_validator(mode="after")
    def _read(self) -> Self:
        self._vectors, self._artefact = read_vectors(self.file, self.feature)
        if self.layers is not None:
            return self
        if None in self._vectors and self._vectors[None].ndim == 1:
            raise UserError(f"{self.file} names no layer. Set the option layers, counting from 0.")
        # Each layer's vector is the whole contrast. Together they reduce a reply to one word.
        if self._artefact and self._artefact.record.settings.get("layers") in (None, "all"):
            raise UserError(
                f"{self.file} has a vector for every layer, and chooses none. Set the option "
                f"layers: {len(self._vectors) // 2} is the middle one."
            )
        return self

    @property
    def edit_types_in_use(self) -> tuple[type[Edit], ...]:
        return (_EDIT_OF[self.op],)

    def identifying_data(self) -> object:
        """Count the file by what was read: an SAE is huge, and its layer is named outside it."""
        read = {
            str(layer): [array.shape, hashlib.sha256(array.tobytes()).hexdigest()]
            for layer, array in self._vectors.items()
        }
        return self.model_dump() | {"file": read}

    def edits(self, context: Context) -> Iterator[Edit]:
        if self._artefact:
            self._artefact.check_model(context.model, self.any_weights, self.name_in_stack)
        scope = self.model_dump(include={"positions", "skip_first", "keep_norm"})
        for layer, vector in self._chosen(context.model.layers).items():
            if len(vector) != (width := context.model.width(site := Site.residual(layer))):
                raise UserError(
                    f"{self.file} is {len(vector)} wide, and this model {width}. Use a vector "
                    "that was made for it."
                )
            if vector.any():  # Some files fill the layers that they leave alone with zeros.
                values = [self.strength * vector] if self.op == "add" else [vector, self.strength]
                yield _EDIT_OF[self.op](site, *values, **scope)

    def _chosen(self, depth: int) -> dict[int, Vector]:
        """Return the vector for each layer to act on, in a model of `depth` layers."""
        vectors = {layer: array for layer, array in self._vectors.items() if layer is not None}
        wanted = [*(vectors or range(depth))] if self.layers == "all" else self.layers or ()
        if (unnamed := self._vectors.get(None)) is not None:
            if unnamed.ndim == 1:
                vectors = dict.fromkeys(wanted, unnamed)
            elif len(unnamed) in (depth, len(wanted)):
                rows = range(depth) if len(unnamed) == depth else wanted
                vectors = dict(zip(rows, unnamed, strict=True))
            else:
                raise UserError(
                    f"{self.file} has {len(unnamed)} rows, and this model {depth} layers. Give a "
                    "row for each layer, or for each one in the option layers."
                )
        if (last := max([*vectors, *wanted], default=0)) >= depth:
            raise UserError(
                f"This model has layers 0 to {depth - 1}, and no layer {last}. Check the option "
                f"layers, and that {self.file} was made for it."
            )
        if absent := [layer for layer in wanted if layer not in vectors]:
            raise UserError(
                f"{self.file} has no vector for the output of layer {absent[0]}. Drop the option "
                f"layers, or choose from {', '.join(map(str, sorted(vectors)))}."
            )
        return {layer: vectors[layer] for layer in sorted(wanted or vectors)}


class PairFitter(Fitter):
    name = "steering_vector"
    corpus_kind = "pairs"

    method: Literal["mean", "pca"] = "mean"
    """The mean of positive less negative, or the first principal component of those differences."""
    tokens: Literal["last", "completion"] = "last"
    """Read each text at its last token, or take the mean over its tokens after the prompt."""
    layers: Layers = None
    """The layers to fit, from 0: 7, 3+7 or 10-25. By default all, to choose from later."""
    chat: bool | None = None
    """Use the chat template. By default, if the table has prompts and the model has one."""

    def fit(self, run: "FitRun") -> dict[str, NDArray[Any]]:
        layers = self.layers if isinstance(self.layers, tuple) else range(max(run.model.layers, 1))
        sites = {layer: Site.residual(layer) for layer in layers}
        tokens, starts = run.encode(self.chat)
        arrays = {}
        with run.activations(
            [*sites.values()],
            tokens,
            starts=starts,
            skip_first=True,
            last_token=self.tokens == "last",
        ) as activations:
            for layer, site in tqdm(sites.items(), "Fitting layers"):
                sides = activations.at(site)
                differences = sides["positive"].astype(float) - sides["negative"]
                arrays[f"layers.{layer}"] = self._vector(differences).astype(np.float32)
        return arrays

    def suggested_options(self, artefact: Artefact) -> dict[str, int]:
        return {} if isinstance(self.layers, tuple) else {"layers": len(artefact.arrays) // 2}

    def _vector(self, differences: NDArray[np.float64]) -> NDArray[np.float64]:
        mean: NDArray[np.float64] = differences.mean(axis=0)
        if self.method == "mean":
            return mean
        from sklearn.utils.extmath import randomized_svd

        # Not centred: that would take away what the pairs have in common, which is the point.
        (component,) = randomized_svd(differences, 1, n_iter=20, random_state=0)[2]
        # The mean's part along it fixes the sign, and gives `strength` one scale for both methods.
        return np.asarray(component * (component @ mean))


@hookimpl
def harness_ext_modifiers() -> list[type[Modifier]]:
    return [SteeringVector]


@hookimpl
def harness_ext_fitters() -> list[type[Fitter]]:
    return [PairFitter]
