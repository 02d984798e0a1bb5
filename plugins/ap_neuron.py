"""Language neurons by average precision (Kojima et al. 2024; Xie et al.)."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt

from harness_ext import Fitter, Modifier, UserError, hookimpl
from harness_ext.plugins.average_precision import average_precision
from harness_ext.plugins.forced_neurons import ForcedNeurons, neuron_arrays

if TYPE_CHECKING:
    from harness_ext import Activations, FitRun


class ApNeuron(ForcedNeurons):
    """Force the neurons that best tell the target language from others to their medians in it."""

    name = "ap_neuron"


class ApFitter(Fitter):
    name = "ap_neuron"

    k: PositiveInt = 1000
    """How many neurons to keep from each end of the ranking."""

    def fit(self, run: "FitRun") -> dict[str, NDArray[Any]]:
        sites = run.model.sites("linear")
        if 2 * self.k > (neurons := sum(map(run.model.width, sites))):
            raise UserError(f"The model has only {neurons} neurons. Set k to at most half that.")
        with run.activations(sites) as activations:
            return self.select(activations)

    def select(self, activations: "Activations") -> dict[str, NDArray[Any]]:
        scores = activations.score(lambda means: average_precision(means, activations.labels))
        units = {}
        for language, language_scores in zip(activations.languages, scores, strict=True):
            # Rounding makes equal scores equal, so that ties go by the neurons' order.
            best_first = np.argsort(-language_scores.round(12), kind="stable")
            units[language] = np.union1d(best_first[: self.k], best_first[-self.k :])
        return neuron_arrays(activations, units)


@hookimpl
def harness_ext_modifiers() -> list[type[Modifier]]:
    return [ApNeuron]


@hookimpl
def harness_ext_fitters() -> list[type[Fitter]]:
    return [ApFitter]
