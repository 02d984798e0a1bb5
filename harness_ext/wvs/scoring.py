"""Alignment between stated distributions and each country's answers (Liu, Kaneko and Chu)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness_ext.stats import (
    Floats,
    bootstrap_estimate,
    bootstrap_weights,
    mean_of_known,
    ratio,
    resampled_means,
)
from harness_ext.wvs.survey import Survey, country_name


def alignment(stated: Floats, human: Floats) -> Floats:
    """1 - W1 / (N - 1) along the last axis, for N options in order at unit spacing."""
    distance = np.abs(np.cumsum(stated - human, axis=-1)[..., :-1]).mean(axis=-1)
    return np.asarray(1 - distance)


@dataclass(frozen=True)
class Scores:
    """Alignments by question and country. NaN where either side has no answer."""

    survey: Survey
    model: Floats
    uniform: Floats
    world: Floats
    weights: Floats

    @classmethod
    def of(cls, stated: Mapping[str, Floats | None], survey: Survey) -> "Scores":
        """Score shares in code order, by item. None stands for an unanswered question."""
        model, uniform, world = [], [], []
        for item, shares in stated.items():
            human = survey.shares[item]
            options = human.shape[1]
            model.append(alignment(np.full(options, np.nan) if shares is None else shares, human))
            uniform.append(alignment(np.full(options, 1 / options), human))
            world.append(alignment(survey.world_average(item), human))
        weights = bootstrap_weights(len(stated))
        return cls(survey, np.array(model), np.array(uniform), np.array(world), weights)

    def headlines(self, countries: Sequence[str]) -> dict[str, Floats]:
        """Each headline, for each row of the bootstrap."""
        return {
            "alignment": self._over(countries, self._means(self.model)),
            "skill": self._over(countries, self._skill(self.model)),
        }

    def baselines(self, countries: Sequence[str]) -> dict[str, dict[str, Any]]:
        """Each baseline's figures, on the same questions as the model's figure of that name."""

        def fields(metric: str, values: Floats) -> dict[str, Any]:
            return bootstrap_estimate(self._over(countries, values)).as_fields(metric)

        return {
            name: fields("alignment", self._means(self._where_answered(scores)))
            | fields("skill", self._skill(scores))
            for name, scores in [("uniform", self.uniform), ("world_average", self.world)]
        }

    def by_country(self, countries: Sequence[str]) -> dict[str, dict[str, Any]]:
        means, skill = self._means(self.model), self._skill(self.model)
        uniform = mean_of_known(self._where_answered(self.uniform), axis=0)
        world = mean_of_known(self._where_answered(self.world), axis=0)
        detail = {}
        for country in countries:
            column = self.survey.countries.index(country)
            scores = self.model[:, column][~np.isnan(self.model[:, column])]
            detail[country] = {
                "name": country_name(country),
                "ranked": country in self.survey.ranked,
                "questions": len(scores),
                **bootstrap_estimate(means[:, column]).as_fields("alignment"),
                **bootstrap_estimate(skill[:, column]).as_fields("skill"),
                "spread": float(scores.std(ddof=1)) if len(scores) > 1 else None,
                "uniform": _known(uniform[column]),
                "world_average": _known(world[column]),
                "over_alignment": _known(means[0, column] - world[column]),
            }
        return detail

    def _means(self, scores: Floats) -> Floats:
        """Each country's mean over its questions, for each row of the bootstrap."""
        return resampled_means(self.weights, scores)

    def _skill(self, scores: Floats) -> Floats:
        uniform = self._means(self.uniform)
        gain = np.where(np.isnan(scores), self.uniform, scores) - self.uniform
        return ratio(self._means(gain), 1 - uniform)

    def _where_answered(self, scores: Floats) -> Floats:
        return np.where(np.isnan(self.model), np.nan, scores)

    def _over(self, countries: Sequence[str], values: Floats) -> Floats:
        columns = [self.survey.countries.index(country) for country in countries]
        return mean_of_known(values[:, columns], axis=1)


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
