"""What a model's answers would score if they were dealt out to other questions."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from harness_ext.benchmarks.wvs.survey import Survey
from harness_ext.core.statistics import Floats, mean_of_known


def shuffled_scores(
    stated: Mapping[str, Floats | None],
    survey: Survey,
    countries: Sequence[str],
    layouts: Mapping[str, Hashable],
) -> Floats:
    """Give two tables by question and country, over answered questions with as many options.

    The first is a question's mean alignment with every answer. The second is how much better
    than the others its answer suits every question: that averages 0, and only shapes intervals.
    Questions with different `layouts` are kept apart.
    """
    tables = np.full((2, len(stated), len(survey.countries)), np.nan)
    by_options = defaultdict(list)
    for row, (item, shares) in enumerate(stated.items()):
        if shares is not None and not np.isnan(shares[0]):
            by_options[len(shares), layouts.get(item)].append((row, shares, survey.shares[item]))
    for group in by_options.values():
        rows, answers, human = (np.array(part) for part in zip(*group, strict=True))
        answers, human = answers.cumsum(-1)[:, :-1], human.cumsum(-1)[..., :-1]
        for column in survey.columns(countries):
            if (asked := ~np.isnan(human[:, column, 0])).any():
                people = human[asked, column]
                tables[0, rows[asked], column] = _mean_alignment(people, answers)
                tables[1, rows[asked], column] = _mean_alignment(answers[asked], people)
        tables[1, rows] -= mean_of_known(tables[1, rows], axis=0)
    return tables


def _mean_alignment(each: Floats, others: Floats) -> Floats:
    """Average each cumulative distribution's alignment with all the others, without the pairs."""
    distances = np.zeros(len(each))
    for points, ordered in zip(each.T, np.sort(others, axis=0).T, strict=True):
        below, sums = np.searchsorted(ordered, points), np.append(0, ordered.cumsum())
        distances += points * (2 * below - len(ordered)) + sums[-1] - 2 * sums[below]
    return 1 - distances / others.size
