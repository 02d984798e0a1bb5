"""What `ap_neuron` and `lape_neuron` share: neurons per language, each with a value to force."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import FilePath, PrivateAttr, model_validator

from harness_ext import Artefact, Context, LanguageModifier, SetUnits, Site, UserError

if TYPE_CHECKING:
    from harness_ext import Activations


def neuron_arrays(
    activations: "Activations", units: Mapping[str, NDArray[np.intp]]
) -> dict[str, NDArray[Any]]:
    """`LANGUAGE/SITE/units`, and their medians in that language as `LANGUAGE/SITE/values`."""
    arrays: dict[str, NDArray[Any]] = {}
    for language, medians in activations.medians(units).items():
        for site, there, indices in activations.by_site(units[language]):
            arrays[f"{language}/{site}/units"] = indices.astype(np.int64)
            arrays[f"{language}/{site}/values"] = medians[there]
    return arrays


class ForcedNeurons(LanguageModifier):
    edit_types = (SetUnits,)

    file: FilePath
    """The artefact from `harness-ext fit`."""
    any_weights: bool = False
    """Accept a model of the same shape but other weights, such as a fine-tune."""

    _artefact: Artefact = PrivateAttr()

    @model_validator(mode="after")
    def _load(self) -> Self:
        self._artefact = Artefact.load(self.file, self.name)
        return self

    def edits(self, context: Context) -> Iterator[SetUnits]:
        self._artefact.check_model(context.model, self.any_weights)
        self._artefact.check_language(context.language)
        arrays = self._artefact.arrays
        prefix = f"{context.language}/"
        names = [name for name in arrays if name.startswith(prefix) and name.endswith("/units")]
        if not names:
            raise UserError(f"The fit found no neurons for {context.language}. Use more texts.")
        for name in names:
            site = name.removeprefix(prefix).removesuffix("/units")
            yield SetUnits(Site(site), arrays[f"{prefix}{site}/values"], arrays[name])
