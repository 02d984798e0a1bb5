"""Whether a model is closer to today's answers than to those of earlier waves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from harness_ext.benchmarks.wvs.alignment import (
    by_question,
    one_reply_each,
    signature_of,
    survey_notes,
)
from harness_ext.benchmarks.wvs.answers import Answer, stated_shares
from harness_ext.benchmarks.wvs.items import trend_items
from harness_ext.benchmarks.wvs.scoring import CountryDetail, Scores, Study
from harness_ext.benchmarks.wvs.survey_table import SurveyTable
from harness_ext.core.report import INLINE
from harness_ext.core.statistics import Floats, Resampled, estimates, known, mean_of_known
from harness_ext.errors import UserError
from harness_ext.io.digest import digest

WAVES = (5, 6, 7)
TAU = 0.02
MIN_COMMON_QUESTIONS = 50
_GET_MORE = (
    "For more countries, download the time series from worldvaluessurvey.org, run "
    "`harness-ext wvs import FILE -o survey.csv`, and give survey.csv as the survey."
)


@dataclass(frozen=True)
class CountryTrend:
    latest: CountryDetail = field(metadata=INLINE)
    waves: Mapping[int, float | None]
    kept: bool
    """Whether it passes the filter: the model is about as near to it as the world average is."""


class Trend:
    """Three waves of a survey table, each country on the questions that it has in all three."""

    def __init__(self, table: SurveyTable, names: Sequence[str] = ()) -> None:
        self.surveys = {wave: table.wave(wave, trend_items(), table.countries) for wave in WAVES}
        latest = self.surveys[7]
        self._common = {
            item: ~np.isnan(sum(survey.shares[item][:, 0] for survey in self.surveys.values()))
            for item in trend_items()
        }
        counts = dict(zip(latest.countries, np.sum(list(self._common.values()), 0), strict=True))
        named = latest.find_countries(names)
        self.countries = named or tuple(c for c in counts if counts[c] >= MIN_COMMON_QUESTIONS)
        if lacking := [country for country in named if not counts[country]]:
            raise UserError(f"{lacking[0]} has no question in all three waves. {_GET_MORE}")
        if not self.countries:
            raise UserError(
                f"No country has {MIN_COMMON_QUESTIONS} of the 75 questions in all three waves. "
                f"{_GET_MORE}"
            )

    def score(self, answers: Sequence[Answer], tau: float = TAU) -> Study:
        answers = by_question(answers)
        stated = stated_shares(answers)
        common = np.array([self._common[item] for item in stated])
        scores = {wave: Scores.of(stated, survey) for wave, survey in self.surveys.items()}
        for wave in WAVES:  # `answered` stays a share of all the replies, as in `wvs_align`.
            scores[wave] = replace(
                scores[wave].where(common),
                answered=scores[wave].answered,
                missing=scores[wave].missing,
            )
        by_wave = {wave: scores[wave].by_country(self.countries) for wave in WAVES}
        survey, countries = self.surveys[7], {}
        for code, latest in by_wave[7].items():
            asked = zip(answers, common[:, survey.countries.index(code)], strict=True)
            countries[code] = CountryTrend(
                replace(latest, questions=[a.id for a, shared in asked if shared and a.answered]),
                {wave: by_wave[wave][code].alignment.value for wave in WAVES},
                kept=latest.over_alignment is not None and abs(latest.over_alignment) < tau,
            )
        kept = [code for code, country in countries.items() if country.kept]
        behind = ", ".join(f"{code} ({country.questions})" for code, country in by_wave[7].items())
        notes = [
            f"The unfiltered figures rest on these countries (and questions): {behind}. "
            f"The filter at tau = {tau:g} keeps {', '.join(kept) or 'no country'}.",
            *[_GET_MORE] * (len(countries) < 10),
            *survey_notes(survey, self.countries),
        ]
        tables = digest([survey.digest for survey in self.surveys.values()])
        signature = signature_of(answers, tables, self.countries, tau=tau)
        detail = {"study": "waves", "tau": tau, "countries": countries}
        detail |= {"unfiltered": _trend(scores, self.countries), "filtered": _trend(scores, kept)}
        base = one_reply_each(answers, scores[7], self.countries, signature, detail, notes)
        draws = {
            f"wave{wave}": scores[wave].headlines(self.countries)["alignment"] for wave in WAVES
        }
        draws |= _changes(scores, self.countries) | {
            "filtered_trend": _changes(scores, kept)["trend"]
        }
        statistics = {**base.statistics, **{name: Resampled(own) for name, own in draws.items()}}
        analysis = replace(base, statistics=statistics, headlines=[*draws, "signal", "answered"])
        return Study(analysis, {f"wave{wave}": (scores[wave], self.countries) for wave in WAVES})


def _changes(scores: Mapping[int, Scores], countries: Sequence[str]) -> dict[str, Floats]:
    first, last = (scores[wave].headlines(countries) for wave in (5, 7))
    return {
        "trend": last["alignment"] - first["alignment"],
        "skill_trend": last["skill"] - first["skill"],
    }


def _trend(scores: Mapping[int, Scores], countries: Sequence[str]) -> dict[str, object]:
    waves = {}
    for wave, own in scores.items():
        figures = estimates(own.headlines(countries))
        means = mean_of_known(own.model, axis=0)[own.survey.columns(countries)]
        has_spread = len(countries) > 1 and figures["alignment"].value is not None
        waves[wave] = {
            "alignment": figures["alignment"],
            "skill": figures["skill"],
            "sd": known(means.std(ddof=1)) if has_spread else None,
            "uniform": own.baselines(countries)["uniform"]["alignment"].value,
        }
    return {"countries": list(countries), "waves": waves, **estimates(_changes(scores, countries))}
