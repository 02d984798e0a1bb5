"""Whether a persona, real examples or the country's language move a model towards a country."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from harness_ext.benchmarks.wvs.alignment import HEADLINES, reply_notes, signature_of, survey_notes
from harness_ext.benchmarks.wvs.answers import Answer, Symptoms, answered, stated_shares
from harness_ext.benchmarks.wvs.items import in_survey_order
from harness_ext.benchmarks.wvs.scoring import Scores, Study
from harness_ext.benchmarks.wvs.signal import doubt_about, layouts_of
from harness_ext.benchmarks.wvs.survey import Survey
from harness_ext.core.benchmark import Analysis
from harness_ext.core.report import INLINE, to_json
from harness_ext.core.statistics import (
    Estimate,
    Floats,
    Resampled,
    Statistic,
    estimates,
    holm,
    known,
    mean_of_known,
    paired_p,
)
from harness_ext.errors import UserError

UNSTEERED = "none"
METHODS = (UNSTEERED, "persona", "fewshot", "language", "language_persona", "language_fewshot")
EXAMPLE_ITEMS = ("Q40", "Q60", "Q80", "Q150", "Q160")

Cells = Mapping[tuple[str, str], Mapping[str, Answer]]
"""Answers by method and country, then by question."""


@dataclass(frozen=True)
class MethodDetail:
    """A method's figures, in one country or over several."""

    figures: Mapping[str, Estimate] = field(metadata=INLINE)
    symptoms: Symptoms = field(metadata=INLINE)
    countries: Sequence[str]
    p_values: dict[str, float | None] = field(default_factory=dict, metadata=INLINE)


def score_steering(answers: Sequence[Answer], survey: Survey, named: Sequence[str] = ()) -> Study:
    cells = _cells(answers, named)
    countries = sorted({country for _, country in cells})
    if absent := set(countries) - set(survey.countries):
        raise UserError(f"The survey has no answers from {min(absent)}. Give the run's own table.")
    items = in_survey_order({item for cell in cells.values() for item in cell})
    served = {m: some for m in METHODS if (some := [c for c in countries if (m, c) in cells])}
    scores = {m: _scores(cells, m, served[m], items, survey) for m in served}
    steered = [method for method in scores if method != UNSTEERED] or [UNSTEERED]
    used = {m: _distinct([cells[m, c] for c in served[m]]) for m in scores}
    everything = [answer for some in used.values() for answer in some]

    by_cell = {(m, c): _resampled(scores, m, [c], (UNSTEERED, c) in cells) for m, c in cells}
    by_method = {
        m: _resampled(scores, m, served[m], all((UNSTEERED, c) in cells for c in served[m]))
        for m in scores
    }
    details = {
        (m, c): MethodDetail(estimates(by_cell[m, c]), Symptoms.of(list(cell.values())), [c])
        for (m, c), cell in cells.items()
    }
    methods = {
        m: MethodDetail(estimates(by_method[m]), Symptoms.of(used[m]), served[m]) for m in scores
    }

    def country_detail(country: str) -> dict[str, object]:
        own = [method for method in scores if (method, country) in cells]
        first, column = scores[own[0]], survey.countries.index(country)
        compared = ~np.isnan(first.uniform[:, column])
        return {
            "name": survey.name(country),
            **estimates(
                _mean([by_cell[m, country] for m in [m for m in own if m in steered] or own])
            ),
            "questions": [item for item, kept in zip(items, compared, strict=True) if kept],
            "uniform": known(mean_of_known(first.uniform, axis=0)[column]),
            "world_average": known(mean_of_known(first.world, axis=0)[column]),
            "methods": {method: details[method, country] for method in own},
        }

    def doubt(method: str) -> str | None:
        alike = _scores(cells, method, served[method], items, survey, alike=True)
        return doubt_about(methods[method].figures["signal"], used[method], alike, served[method])

    notes = [f"{method}: {note}" for method in scores if (note := doubt(method))]
    draws = _mean([by_method[method] for method in steered])
    contributions = np.mean([scores[m].contributions(served[m]) for m in steered], 0)
    statistics: dict[str, Statistic] = {"skill": Resampled(draws.pop("skill"), contributions)}
    each = {
        f"{metric}_{m}": by_method[m][metric] for metric in ("alignment", "skill") for m in scores
    }
    statistics |= {name: Resampled(own) for name, own in (draws | each).items()}
    analysis = Analysis(
        statistics | {"answered": answered(everything)},
        signature_of(everything, survey.digest, countries, steer="+".join(scores)),
        {
            "study": "steer",
            **to_json(Symptoms.of(everything)),
            "comparisons": _add_tests(details, scores),
            "methods": methods,
            "countries": {country: country_detail(country) for country in countries},
        },
        scores[steered[0]].baselines(served[steered[0]]),
        notes + _notes(methods, details) + _wording_notes(cells) + survey_notes(survey, countries),
        [*each, "skill_gain", "signal", "answered"] if len(scores) > 1 else HEADLINES,
    )
    return Study(analysis, {method: (scores[method], served[method]) for method in scores})


def _cells(answers: Sequence[Answer], named: Sequence[str]) -> Cells:
    """Give each country's methods, on the questions that all of them were asked."""
    everyone = named or sorted({country for each in answers for country in each.asked.countries})
    cells: dict[tuple[str, str], dict[str, Answer]] = {}
    for answer in answers:
        for country in set(answer.asked.countries or everyone).intersection(everyone):
            cell = cells.setdefault((method := answer.asked.condition, country), {})
            if cell.setdefault(answer.id, answer).reply.text != answer.reply.text:
                raise UserError(
                    f"{answer.id} has two replies under {method} for {country}. "
                    "Keep one, or exclude it."
                )
    if not cells or set(everyone) - {country for _, country in cells}:
        raise UserError("Some country has no steered reply. Name those that the replies are for.")
    common = {
        country: set.intersection(*(set(cell) for (_, c), cell in cells.items() if c == country))
        for country in everyone
    }
    if empty := [country for country in everyone if not common[country]]:
        raise UserError(f"The methods of {empty[0]} share no question. Ask each the same ones.")
    return {
        (method, country): {
            item: cells[method, country][item] for item in in_survey_order(common[country])
        }
        for method, country in sorted(cells)
    }


def _distinct(cells: Sequence[Mapping[str, Answer]]) -> list[Answer]:
    """Count an answer that serves several countries once."""
    return list({id(answer): answer for cell in cells for answer in cell.values()}.values())


def _scores(
    cells: Cells,
    method: str,
    countries: Sequence[str],
    items: Sequence[str],
    survey: Survey,
    alike: bool = False,
) -> Scores:
    """Take each country's column from the replies that were steered towards it."""

    def column(country: str) -> Scores:
        cell = cells[method, country]
        layouts = layouts_of(cell.values()) if alike else None
        scores = Scores.of(
            dict.fromkeys(items) | stated_shares(cell.values()), survey, [country], layouts
        )
        return scores.where(
            np.outer(np.isin(items, list(cell)), np.equal(survey.countries, country))
        )

    return reduce(Scores.filled_from, map(column, countries))


def _resampled(
    scores: Mapping[str, Scores], method: str, countries: Sequence[str], has_baseline: bool
) -> dict[str, Floats]:
    figures = scores[method].headlines(countries)
    del figures["answered"]
    figures["gain"] = figures["skill_gain"] = figures["skill"] * np.nan
    if has_baseline and method != UNSTEERED:
        paired = scores[UNSTEERED].paired(scores[method], countries)
        figures["gain"] = paired["alignment"][1] - paired["alignment"][0]
        figures["skill_gain"] = paired["skill"][1] - paired["skill"][0]
    return figures


def _mean(parts: Sequence[Mapping[str, Floats]]) -> dict[str, Floats]:
    """Average, with NaN if any part is: a mean over the methods that worked would flatter."""
    return {name: np.mean([part[name] for part in parts], axis=0) for name in parts[0]}


def _add_tests(
    details: Mapping[tuple[str, str], MethodDetail], scores: Mapping[str, Scores]
) -> int:
    """Test each gain over the questions, and return the number of comparisons."""
    comparisons = 0
    tested_on = {
        "gain": {method: side.model for method, side in scores.items()},
        "skill_gain": {method: side.or_uniform() for method, side in scores.items()},
    }
    for name, values in tested_on.items():
        tested = {}
        for (method, country), detail in details.items():
            if detail.figures[name].value is not None:
                differences = values[method] - values[UNSTEERED]
                column = scores[method].survey.countries.index(country)
                if (p := paired_p(differences[:, column])) is not None:
                    tested[method, country] = p
        corrected = dict(zip(tested, holm(list(tested.values())), strict=True))
        for cell, detail in details.items():
            detail.p_values.update(
                {f"{name}_p": tested.get(cell), f"{name}_p_holm": corrected.get(cell)}
            )
        comparisons = max(comparisons, len(tested))
    return comparisons


def _wording_notes(cells: Cells) -> list[str]:
    """Point out a change of wording between methods, which would be credited to the method."""
    wordings = defaultdict(set)
    for (method, country), cell in cells.items():
        for item, answer in cell.items():
            wordings[method.startswith("language"), country, item].add(
                (answer.asked.question, answer.asked.template)
            )
    if not (differing := {item for (_, _, item), found in wordings.items() if len(found) > 1}):
        return []
    problem = f"The methods word {len(differing)} questions differently within one language"
    if any(template for found in wordings.values() for _, template in found):
        raise UserError(f"{problem}. Run each with the same questionnaire and template.")
    return [f"{problem}, so the gains include the effect of that."]


def _notes(
    methods: Mapping[str, MethodDetail], cells: Mapping[tuple[str, str], MethodDetail]
) -> list[str]:
    notes = []
    for method, detail in methods.items():
        notes += reply_notes(detail.symptoms, method)
        if len(served := detail.countries) < len({country for _, country in cells}):
            notes.append(
                f"{method} covers only {', '.join(served)}, so its mean does not compare with "
                "the other methods'. Its gain does."
            )
        short = [c for c in served if cells[method, c].figures["alignment"].value is None]
        if 0 < len(short) < len(served):
            notes.append(f"{method}: too few answers for an alignment in {', '.join(short)}.")
    return notes
