"""Language neurons by language activation probability entropy (Tang et al. 2024)."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from harness_ext import Context, Fitter, Modifier, SetUnits, UserError, hookimpl
from harness_ext.plugins.forced_neurons import ForcedNeurons, neuron_arrays

if TYPE_CHECKING:
    from harness_ext import FitRun


class LapeNeuron(ForcedNeurons):
    """Force the MLP units that fire mostly in the target language."""

    name = "lape_neuron"

    value: Literal["median", "zero"] = "median"
    """Their median in that language, to steer towards it, or zero, to switch them off."""

    def edits(self, context: Context) -> Iterator[SetUnits]:
        for edit in super().edits(context):
            yield replace(edit, values=0.0) if self.value == "zero" else edit


class LapeFitter(Fitter):
    name = "lape_neuron"

    share: float = Field(0.01, gt=0, le=1)
    """The share of all MLP units to keep."""
    percentile: float = Field(95, ge=0, lt=100)
    """A unit belongs to each language whose firing rate is above this percentile of all rates."""

    def fit(self, run: "FitRun") -> dict[str, NDArray[Any]]:
        with run.activations(run.model.sites("mlp"), count_positive=True) as activations:
            rates = np.asarray(activations.positive_share)
            frequent = rates > np.percentile(rates, self.percentile)
            candidates = np.flatnonzero(frequent.any(axis=0))
            spread = rates[:, candidates] / rates[:, candidates].sum(axis=0)
            entropy = -(spread * np.log(np.where(spread > 0, spread, 1))).sum(axis=0)
            lowest_first = candidates[np.argsort(entropy.round(12), kind="stable")]
            kept = np.sort(lowest_first[: round(self.share * rates.shape[1])])
            if not kept.size:
                raise UserError("No unit qualifies. Raise share, or lower percentile.")
            units = {
                language: kept[frequent[index, kept]]
                for index, language in enumerate(activations.languages)
            }
            return neuron_arrays(activations, units)


@hookimpl
def harness_ext_modifiers() -> list[type[Modifier]]:
    return [LapeNeuron]


@hookimpl
def harness_ext_fitters() -> list[type[Fitter]]:
    return [LapeFitter]
