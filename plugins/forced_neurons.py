"""Storing and forcing each language's neurons, for `ap_neuron` and `lape_neuron`."""

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from harness_ext import Context, FittedModifier, SetUnits, Site, UserError

if TYPE_CHECKING:
    from harness_ext import Activations


def neuron_arrays(
    activations: "Activations", units: Mapping[str, NDArray[np.intp]]
) -> dict[str, NDArray[Any]]:
    """Return the units as `LANGUAGE/SITE/units`, and their medians as `LANGUAGE/SITE/values`."""
    arrays: dict[str, NDArray[Any]] = {}
    for language, medians in activations.medians(units).items():
        for site, in_site, indices in activations.by_site(units[language]):
            arrays[f"{language}/{site}/units"] = indices.astype(np.int64)
            arrays[f"{language}/{site}/values"] = medians[in_site]
    return arrays


class ForcedNeurons(FittedModifier):
    edit_types = (SetUnits,)

    def describe(self) -> dict[str, Any]:
        """Add each language's number of neurons in each layer, for the leaderboard."""
        record = self.artefact.record
        layers = max(sum(Site(name).kind == "residual" for name in record.widths), 1)
        counts = {language: [0] * layers for language in record.languages}
        for name, units in self.artefact.arrays.items():
            if found := re.fullmatch(r"([^/]+)/\D*(\d+).*/units", name):
                counts[found[1]][min(int(found[2]), layers - 1)] += len(units)
        return super().describe() | {"neurons": counts}

    def edits(self, context: Context) -> Iterator[SetUnits]:
        if not (arrays := self.arrays(context)):
            raise UserError(f"The fit found no neurons for {context.language}. Use more texts.")
        for site in sorted({name.rpartition("/")[0] for name in arrays}):
            yield SetUnits(Site(site), arrays[f"{site}/values"], arrays[f"{site}/units"])
