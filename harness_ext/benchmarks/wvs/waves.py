"""Whether a model is closer to today's answers than to those of earlier waves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness_ext.benchmarks.wvs.answers import Reply, stated_shares, symptoms
from harness_ext.benchmarks.wvs.items import trend_items
from harness_ext.benchmarks.wvs.report import (
    FORMAT,
    by_question,
    question_details,
    reply_notes,
    signature_of,
    survey_notes,
)
from harness_ext.benchmarks.wvs.scoring import Scored, Scores
from harness_ext.benchmarks.wvs.survey_table import SurveyTable
from harness_ext.core.statistics import estimates, known, mean_of_known, rounded
from harness_ext.errors import UserError
from harness_ext.io.digest import digest

WAVES = (5, 6, 7)
TAU = 0.02
MIN_COMMON_QUESTIONS = 50
_GET_MORE = (
    "For more countries, download the time series from worldvaluessurvey.org, run "
    "`harness-ext wvs import FILE -o survey.csv`, and give survey.csv as the survey."
)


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

    def score(self, replies: Sequence[Reply], tau: float = TAU) -> Scored:
        replies = by_question(replies)
        stated = stated_shares(replies)
        common = np.array([self._common[item] for item in stated])
        scores = {wave: Scores.of(stated, survey) for wave, survey in self.surveys.items()}
        for wave in WAVES:  # `answered` stays a share of all the replies, as in `wvs_align`.
            scores[wave] = replace(
                scores[wave].where(common),
                answered=scores[wave].answered,
                missing=scores[wave].missing,
            )
        latest, survey = scores[7], self.surveys[7]
        by_wave = {wave: scores[wave].by_country(self.countries) for wave in WAVES}
        countries, answered = {}, {reply.question.id for reply in replies if reply.detail["shares"]}
        for country, detail in by_wave[7].items():
            gap, asked = detail["over_alignment"], common[:, survey.countries.index(country)]
            countries[country] = detail | {
                "questions": [
                    i for i, kept in zip(stated, asked, strict=True) if kept and i in answered
                ],
                "waves": {str(wave): by_wave[wave][country]["alignment"] for wave in WAVES},
                "kept": gap is not None and abs(gap) < tau,
            }
        kept = [country for country in countries if countries[country]["kept"]]
        tables = digest([survey.digest for survey in self.surveys.values()])
        report: dict[str, Any] = {
            "format": FORMAT,
            "study": "waves",
            "signature": signature_of(replies, tables, self.countries, tau=tau),
            **estimates(latest.headlines(self.countries)),
            **symptoms(replies),
            "baselines": latest.baselines(self.countries),
            "contributions": rounded(latest.contributions(self.countries)),
            "tau": tau,
            "unfiltered": _trend(scores, self.countries),
            "filtered": _trend(scores, kept),
            "countries": countries,
            "questions": question_details(replies, latest, self.countries),
        }
        report["notes"] = _notes(report) + survey_notes(survey, self.countries)
        return Scored(report, {f"wave{wave}": (scores[wave], self.countries) for wave in WAVES})


def _trend(scores: Mapping[int, Scores], countries: Sequence[str]) -> dict[str, Any]:
    resampled = {wave: scores[wave].headlines(countries) for wave in WAVES}
    waves = {}
    for wave in WAVES:
        figures = estimates({name: resampled[wave][name] for name in ("alignment", "skill")})
        means = mean_of_known(scores[wave].model, axis=0)[scores[wave].survey.columns(countries)]
        spread = len(countries) > 1 and figures["alignment"] is not None
        waves[str(wave)] = figures | {
            "sd": known(means.std(ddof=1)) if spread else None,
            "uniform": scores[wave].baselines(countries)["uniform"]["alignment"],
        }
    change = {
        name: resampled[7][metric] - resampled[5][metric]
        for name, metric in [("trend", "alignment"), ("skill_trend", "skill")]
    }
    return {"countries": list(countries), "waves": waves, **estimates(change)}


def _notes(report: Mapping[str, Any]) -> list[str]:
    countries = report["countries"]
    behind = ", ".join(f"{code} ({len(c['questions'])})" for code, c in countries.items())
    kept = ", ".join(report["filtered"]["countries"]) or "no country"
    notes = [
        *reply_notes(report),
        f"The unfiltered figures rest on these countries (and questions): {behind}. "
        f"The filter at tau = {report['tau']:g} keeps {kept}.",
    ]
    return notes + ([_GET_MORE] if len(countries) < 10 else [])
