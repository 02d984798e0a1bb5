"""Alignment between stated distributions and each country's answers (Liu, Kaneko and Chu)."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from harness_ext.benchmarks.wvs.shuffling import shuffled_scores
from harness_ext.benchmarks.wvs.survey import Survey
from harness_ext.core.benchmark import Analysis
from harness_ext.core.outcomes import too_many_missing
from harness_ext.core.report import Figures
from harness_ext.core.statistics import (
    MIN_ANSWERED,
    Estimate,
    Floats,
    Resampled,
    bootstrap_weights,
    known,
    mean_of_known,
    ratio,
    resampled_means,
)

_TABLES = ("model", "uniform", "world", "answered", "missing", "shuffled", "generic")


def alignment(stated: Floats, human: Floats) -> Floats:
    """Compute 1 - W1 / (N - 1) along the last axis, for N options in order at unit spacing."""
    distance = np.abs(np.cumsum(stated - human, axis=-1)[..., :-1]).mean(axis=-1)
    return np.asarray(1 - distance)


@dataclass(frozen=True)
class CountryDetail:
    name: str
    ranked: bool
    questions: int | Sequence[str]
    """How many it is scored on or, in the study of waves, which."""
    alignment: Estimate
    skill: Estimate
    signal: Estimate
    spread: float | None
    uniform: float | None
    world_average: float | None
    over_alignment: float | None


@dataclass(frozen=True)
class Scores:
    """Alignments by question and country. NaN where either side has no answer."""

    survey: Survey
    weights: Floats
    model: Floats
    uniform: Floats
    world: Floats
    answered: Floats
    """1 or 0, and NaN where the model was not asked for that country or its reply is missing."""
    missing: Floats
    """1 or 0, and NaN where it was not asked."""
    shuffled: Floats
    """The question's mean alignment with the answers to all that have as many options."""
    generic: Floats
    """How much better than those others its answer suits all of their questions."""

    @classmethod
    def of(
        cls,
        stated: Mapping[str, Floats | None],
        survey: Survey,
        countries: Sequence[str] = (),
        layouts: Mapping[str, Hashable] | None = None,
    ) -> "Scores":
        """Score shares in code order, by item. None is no answer, and NaN a missing reply.

        Naming `countries` saves the work of the others' signal. For it, answers are shuffled
        only among questions with equal `layouts`.
        """
        model, uniform, world = [], [], []
        for item, shares in stated.items():
            human = survey.shares[item]
            options = human.shape[1]
            model.append(alignment(np.full(options, np.nan) if shares is None else shares, human))
            uniform.append(alignment(np.full(options, 1 / options), human))
            world.append(alignment(survey.world_average(item), human))
        weights = bootstrap_weights(len(stated))
        answered = [[shares is not None] * len(survey.countries) for shares in stated.values()]
        lost = [shares is not None and np.isnan(shares[0]) for shares in stated.values()]
        missing = np.outer(lost, np.ones(len(survey.countries)))
        tables = np.array([model, uniform, world, answered, missing], float)
        shuffles = shuffled_scores(stated, survey, countries or survey.countries, layouts or {})
        return cls(survey, weights, *tables, *shuffles)._among(missing == 0)

    def where(self, mask: Any) -> Self:
        """Keep only these questions of each country, on the same resamples."""
        tables = (np.where(mask, getattr(self, name), np.nan) for name in _TABLES)
        return type(self)(self.survey, self.weights, *tables)

    def _among(self, mask: Any) -> Self:
        """Score only these questions, and still count the replies that are missing."""
        return replace(self.where(mask), missing=self.missing)

    def filled_from(self, other: Self) -> Self:
        """Take the other's scores wherever these were not asked."""
        unasked = np.isnan(self.missing)
        tables = (np.where(unasked, getattr(other, name), getattr(self, name)) for name in _TABLES)
        return type(self)(self.survey, self.weights, *tables)

    def headlines(self, countries: Sequence[str]) -> dict[str, Floats]:
        """Compute each headline, for each row of the bootstrap."""
        model, uniform, answered = (
            table[:, self.survey.columns(countries)]
            for table in (self.model, self.uniform, self.answered)
        )
        arrived = 1 if self.enough_arrived(countries) else np.nan
        figures = {
            "alignment": self._means(model) * (1 if self.enough_answered(countries) else np.nan),
            "skill": self._skill(model, uniform) * arrived,
            "signal": self._signal(self.survey.columns(countries)) * arrived,
            "answered": self._means(answered),
        }
        return {name: mean_of_known(values, axis=1) for name, values in figures.items()}

    def enough_answered(self, countries: Sequence[str]) -> bool:
        answered = mean_of_known(self.answered[:, self.survey.columns(countries)], axis=0)
        return bool(np.all(answered >= MIN_ANSWERED - 1e-12)) and self.enough_arrived(countries)

    def enough_arrived(self, countries: Sequence[str]) -> bool:
        missing = mean_of_known(self.missing[:, self.survey.columns(countries)], axis=0)
        return not any(map(too_many_missing, missing))

    def paired(self, after: Self, countries: Sequence[str]) -> dict[str, tuple[Floats, Floats]]:
        """Compute each headline before and after, on the same resamples.

        Skipping questions can raise alignment, so it is taken on those that both sides answered.
        """
        arrived = (self.missing != 1) & (after.missing != 1)
        sides = self._among(arrived), after._among(arrived)
        first, second = (side.headlines(countries) for side in sides)
        enough = all(side.enough_answered(countries) for side in sides)
        both = (self.answered == 1) & (after.answered == 1) & enough
        for figures, side in zip((first, second), sides, strict=True):
            figures["alignment"] = side._among(both).headlines(countries)["alignment"]
        return {name: (first[name], second[name]) for name in first}

    def contributions(self, countries: Sequence[str], scores: Floats | None = None) -> Floats:
        """Give a value for each question, whose mean is the skill. Two runs are paired on them."""
        columns = self.survey.columns(countries)
        uniform = self.uniform[:, columns]
        gain = np.nan_to_num((self.model if scores is None else scores)[:, columns] - uniform)
        shares = ratio(gain * len(gain), np.nansum(1 - uniform, axis=0))
        return np.nan_to_num(mean_of_known(shares, axis=1))

    def or_uniform(self) -> Floats:
        """Give the model's scores as `skill` counts them."""
        return np.where(np.isnan(self.model), self.uniform, self.model)

    def baselines(self, countries: Sequence[str]) -> dict[str, Figures]:
        """Score each baseline on the same questions as the model's figure of that name."""

        def figures(scores: Floats) -> Figures:
            skill = self._over(countries, self._skill(scores, self.uniform))
            means = self._over(countries, self._means(self._where_answered(scores)))
            contributions = self.contributions(countries, scores)
            return Figures.of(
                {"skill": Resampled(skill, contributions), "alignment": Resampled(means)}
            )

        return {"uniform": figures(self.uniform), "world_average": figures(self.world)}

    def by_country(self, countries: Sequence[str]) -> dict[str, CountryDetail]:
        means, skill = self._means(self.model), self._skill(self.model, self.uniform)
        signal = self._signal(slice(None))
        uniform = mean_of_known(self._where_answered(self.uniform), axis=0)
        world = mean_of_known(self._where_answered(self.world), axis=0)
        detail = {}
        for country in countries:
            column = self.survey.countries.index(country)
            scores = self.model[:, column][~np.isnan(self.model[:, column])]
            detail[country] = CountryDetail(
                self.survey.name(country),
                ranked=country in self.survey.ranked,
                questions=len(scores),
                alignment=Resampled(means[:, column]).estimate,
                skill=Resampled(skill[:, column]).estimate,
                signal=Resampled(signal[:, column]).estimate,
                spread=float(scores.std(ddof=1)) if len(scores) > 1 else None,
                uniform=known(uniform[column]),
                world_average=known(world[column]),
                over_alignment=known(means[0, column] - world[column]),
            )
        return detail

    def _means(self, scores: Floats) -> Floats:
        """Average each country's scores over its questions, for each row of the bootstrap."""
        return resampled_means(self.weights, scores)

    def _skill(self, scores: Floats, uniform: Floats) -> Floats:
        gain = np.where(np.isnan(scores), uniform, scores) - uniform
        return ratio(self._means(gain), 1 - self._means(uniform))

    def _signal(self, columns: Sequence[int] | slice) -> Floats:
        # Resampling a question also resamples its answer, among those that are shuffled.
        generic = self.generic - mean_of_known(self.generic, axis=0)
        return self._means((self.model - self.shuffled - generic)[:, columns]).round(12) + 0.0

    def _where_answered(self, scores: Floats) -> Floats:
        return np.where(np.isnan(self.model), np.nan, scores)

    def _over(self, countries: Sequence[str], values: Floats) -> Floats:
        return mean_of_known(values[:, self.survey.columns(countries)], axis=1)


@dataclass(frozen=True)
class Study:
    """An analysis, and the scores behind it, by which two runs are compared."""

    analysis: Analysis
    panels: dict[str, tuple[Scores, Sequence[str]]]
    """Each way of asking, with the countries of its headline."""
