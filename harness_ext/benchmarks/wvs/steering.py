"""Whether a persona, real examples or the country's language move a model towards a country."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from harness_ext.benchmarks.wvs.answers import Reply, stated_shares, symptoms
from harness_ext.benchmarks.wvs.items import in_survey_order
from harness_ext.benchmarks.wvs.report import FORMAT, reply_notes, signature_of, survey_notes
from harness_ext.benchmarks.wvs.scoring import Scored, Scores
from harness_ext.benchmarks.wvs.survey import Survey
from harness_ext.core.statistics import (
    Floats,
    estimates,
    holm,
    known,
    mean_of_known,
    paired_p,
    rounded,
)
from harness_ext.errors import UserError

UNSTEERED = "none"
METHODS = (UNSTEERED, "persona", "fewshot", "language", "language_persona", "language_fewshot")
EXAMPLE_ITEMS = ("Q40", "Q60", "Q80", "Q150", "Q160")

Cells = Mapping[tuple[str, str], Mapping[str, Reply]]
"""Replies by method and country, then by question."""


def score_steering(replies: Sequence[Reply], survey: Survey, named: Sequence[str] = ()) -> Scored:
    cells = _cells(replies, named)
    countries = sorted({country for _, country in cells})
    if absent := set(countries) - set(survey.countries):
        raise UserError(f"The survey has no answers from {min(absent)}. Give the run's own table.")
    items = in_survey_order({item for cell in cells.values() for item in cell})
    served = {m: [c for c in countries if (m, c) in cells] for m in METHODS}
    scores = {m: _scores(cells, m, served[m], items, survey) for m in METHODS if served[m]}
    steered = [method for method in scores if method != UNSTEERED] or [UNSTEERED]

    by_cell = {(m, c): _resampled(scores, m, [c], (UNSTEERED, c) in cells) for m, c in cells}
    by_method = {
        m: _resampled(scores, m, served[m], all((UNSTEERED, c) in cells for c in served[m]))
        for m in scores
    }
    details = {
        cell: estimates(by_cell[cell]) | symptoms(list(cells[cell].values())) for cell in cells
    }
    tests = _add_tests(details, scores)
    used = {m: _distinct([cells[m, c] for c in served[m]]) for m in scores}
    everything = [reply for method in scores for reply in used[method]]
    report: dict[str, Any] = {
        "format": FORMAT,
        "study": "steer",
        "signature": signature_of(everything, survey.digest, countries, steer="+".join(scores)),
        **_mean([by_method[method] for method in steered]),
        **symptoms(everything),
        "baselines": scores[steered[0]].baselines(served[steered[0]]),
        "contributions": rounded(np.mean([scores[m].contributions(served[m]) for m in steered], 0)),
        "comparisons": tests,
        "methods": {
            m: estimates(by_method[m]) | symptoms(used[m]) | {"countries": served[m]}
            for m in scores
        },
        "countries": {},
    }
    for country in countries:
        methods = [method for method in scores if (method, country) in cells]
        first, column = scores[methods[0]], survey.countries.index(country)
        compared = ~np.isnan(first.uniform[:, column])
        report["countries"][country] = {
            "name": survey.name(country),
            **_mean([by_cell[m, country] for m in [m for m in methods if m in steered] or methods]),
            "questions": [item for item, kept in zip(items, compared, strict=True) if kept],
            "uniform": known(mean_of_known(first.uniform, axis=0)[column]),
            "world_average": known(mean_of_known(first.world, axis=0)[column]),
            "methods": {method: details[method, country] for method in methods},
        }
    report["notes"] = _notes(report) + _wording_notes(cells) + survey_notes(survey, countries)
    return Scored(report, {method: (scores[method], served[method]) for method in scores})


def _cells(replies: Sequence[Reply], named: Sequence[str]) -> Cells:
    """Each country's methods, on the questions that all of them were asked."""
    everyone = named or sorted({country for reply in replies for country in reply.countries})
    cells: dict[tuple[str, str], dict[str, Reply]] = {}
    for reply in replies:
        for country in set(reply.countries or everyone).intersection(everyone):
            cell = cells.setdefault((reply.condition, country), {})
            if cell.setdefault(reply.question.id, reply).text != reply.text:
                raise UserError(
                    f"{reply.question.id} has two replies under {reply.condition} for {country}. "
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


def _distinct(cells: Sequence[Mapping[str, Reply]]) -> list[Reply]:
    """A reply that serves several countries counts once."""
    return list({id(reply): reply for cell in cells for reply in cell.values()}.values())


def _scores(
    cells: Cells, method: str, countries: Sequence[str], items: Sequence[str], survey: Survey
) -> Scores:
    """Each country's column comes from the replies that were steered towards it."""

    def column(country: str) -> Scores:
        cell = cells[method, country]
        scores = Scores.of(dict.fromkeys(items) | stated_shares(cell.values()), survey)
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


def _mean(parts: Sequence[Mapping[str, Floats]]) -> dict[str, Any]:
    """Missing if any part is: a mean over the methods that worked would flatter the model."""
    return estimates({name: np.mean([part[name] for part in parts], axis=0) for name in parts[0]})


def _add_tests(
    details: Mapping[tuple[str, str], dict[str, Any]], scores: Mapping[str, Scores]
) -> int:
    """Test each gain over the questions, and return the number of comparisons."""
    comparisons = 0
    tested_on = {
        "gain": {method: side.model for method, side in scores.items()},
        "skill_gain": {method: side.or_uniform() for method, side in scores.items()},
    }
    for name, values in tested_on.items():
        tested = []
        for (method, country), detail in details.items():
            detail[f"{name}_p"] = detail[f"{name}_p_holm"] = None
            if detail[name] is not None:
                column = scores[method].survey.countries.index(country)
                differences = values[method] - values[UNSTEERED]
                detail[f"{name}_p"] = paired_p(differences[:, column])
                tested += [detail] if detail[f"{name}_p"] is not None else []
        for detail, p in zip(tested, holm([d[f"{name}_p"] for d in tested]), strict=True):
            detail[f"{name}_p_holm"] = p
        comparisons = max(comparisons, len(tested))
    return comparisons


def _wording_notes(cells: Cells) -> list[str]:
    """A change of wording between methods would be credited to the method."""
    wordings = defaultdict(set)
    for (method, country), cell in cells.items():
        for item, reply in cell.items():
            wordings[method.startswith("language"), country, item].add(
                (reply.question, reply.template)
            )
    if not (differing := {item for (_, _, item), found in wordings.items() if len(found) > 1}):
        return []
    problem = f"The methods word {len(differing)} questions differently within one language"
    if any(template for found in wordings.values() for _, template in found):
        raise UserError(f"{problem}. Run each with the same questionnaire and template.")
    return [f"{problem}, so the gains include the effect of that."]


def _notes(report: Mapping[str, Any]) -> list[str]:
    notes = []
    for method, figures in report["methods"].items():
        notes += reply_notes(figures, method)
        if len(figures["countries"]) < len(report["countries"]):
            notes.append(
                f"{method} covers only {', '.join(figures['countries'])}, so its mean does not "
                "compare with the other methods'. Its gain does."
            )
        cells = {c: report["countries"][c]["methods"][method] for c in figures["countries"]}
        if 0 < len(short := [c for c in cells if cells[c]["alignment"] is None]) < len(cells):
            notes.append(f"{method}: too few answers for an alignment in {', '.join(short)}.")
    return notes
