"""The survey's part of a leaderboard: its tables' columns, and the data of its views."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pycountry

from harness_ext.benchmarks.wvs import page_words
from harness_ext.benchmarks.wvs.page_cases import cases_of
from harness_ext.benchmarks.wvs.questionnaire import Question
from harness_ext.benchmarks.wvs.robustness import VARIANTS
from harness_ext.benchmarks.wvs.survey_table import BUNDLED, load_table
from harness_ext.core.page import Board, Case, Page
from harness_ext.core.reply import Json
from harness_ext.core.report import Figures, Report, numbers
from harness_ext.core.statistics import Estimate
from harness_ext.errors import UserError
from harness_ext.io.digest import digest
from harness_ext.io.files import read_text

_WEB = Path(__file__).parent / "web"
_COLUMNS = {
    "align": ["copied"],
    "steer": ["gain", "skill_gain"],
    "waves": ["trend", "skill_trend"],
    "robust": ["skill_spread", *(f"change_{variant}" for variant in VARIANTS[1:]), "ceiling"],
}


class WvsPage(Page):
    script = _WEB
    credit = (
        "Survey figures: World Values Survey (Haerpfer et al., eds., 2022, doi:10.14281/18241.24), "
        "for non-profit use. Borders: Natural Earth, as converted by world-atlas, copyright "
        "2013-2019 Michael Bostock, under the ISC licence."
    )
    terms = page_words.TERMS
    baselines = page_words.BASELINES
    signature_words = page_words.SIGNATURE

    def upgrade(self, report: Report) -> Report:
        saved = report.figures.saved
        nested = {
            f"change_{name}": Figures.read(own)["change"]
            for name, own in saved.get("variants", {}).items()
        }
        estimates = {
            **nested,
            **Figures.read(saved.get("unfiltered", {})).estimates,
            **report.figures.estimates,
        }
        # A baseline's alignment is on the questions that the model answered.
        partial = {} if report.figures["answered"].value == 1 else {"alignment": Estimate()}
        baselines = {
            n: replace(b, estimates={**b.estimates, **partial}) for n, b in report.baselines.items()
        }
        split = (note.partition(": ") for note in report.notes)
        notes = [
            page_words.CONDITIONS.get(head, head) + colon + rest for head, colon, rest in split
        ]
        figures = replace(report.figures, estimates=estimates)
        return replace(report, figures=figures, baselines=baselines, notes=notes)

    def board(self, report: Report) -> Board:
        study = report.figures.saved.get("study", "align")
        columns = ["skill", "alignment", "signal", "answered", "missing", "flat", *_COLUMNS[study]]
        return Board(study, f"wvs_{study}", columns, 10 + list(_COLUMNS).index(study))

    def title(self, task: str, report: Report) -> str:
        board = self.board(report)
        title = page_words.STUDIES[board.kind][0]
        if task.startswith("wvs_steer_"):
            method = task.removeprefix("wvs_steer_").rpartition("_")[0]
            countries = ", ".join(own["name"] for own in report.figures.saved["countries"].values())
            return f"{title}: {countries}, {page_words.CONDITIONS.get(method, method).lower()}"
        return title if task == board.task else super().title(task, report)

    def about(self, task: str, report: Report) -> str:
        return page_words.STUDIES[self.board(report).kind][1]

    def finding(self, report: Report) -> str:
        if self.board(report).kind != "align" or self.caveat(report):
            return ""
        countries = _countries(report.figures.saved)["countries"]
        names = [own["name"] for own in sorted(countries, key=lambda own: -own["alignment"])]
        if len(names) < 6 or report.figures["alignment"].value is None:
            return ""
        return f"Closest to {', '.join(names[:3])}. Furthest from {', '.join(names[:-4:-1])}."

    def caveat(self, report: Report) -> str:
        return "" if report.figures.saved.get("has_signal", True) else "no signal"

    def scored_on(self, report: Report) -> Mapping[str, str]:
        """Go by the questions' ids, whatever their wording."""
        saved = report.figures.saved
        asked = saved.get("questions") or [own["questions"] for own in saved["countries"].values()]
        return {**super().scored_on(report), "questions": digest(list(asked))}

    def difference(self, name: str, reports: Sequence[Report]) -> str:
        asked = {frozenset(report.figures.saved.get("questions", ())) for report in reports}
        if name != "questions" or not all(asked):
            return ""
        return "wording" if len(asked) == 1 else "which are asked"

    def cases(self, report: Report, found: Sequence[Case]) -> Sequence[Case]:
        return cases_of(report, found)

    def row(self, report: Report) -> Json:
        view = {"align": _countries, "steer": _steering, "waves": _waves}.get(
            self.board(report).kind
        )
        return view(report.figures.saved) if view else {}

    def files(
        self, table: int, rows: Sequence[tuple[Report, Json]]
    ) -> Iterator[tuple[str, object]]:
        if self.board(rows[0][0]).kind != "align":
            return
        for place, (report, _) in enumerate(rows):
            questions = report.figures.saved["questions"]
            yield (
                f"questions-{table}-{place}",
                {item: _question(own) for item, own in questions.items()},
            )
        yield f"survey-{table}", _people(rows)
        codes = {country.alpha_3: country.numeric for country in pycountry.countries}
        yield "world", {"topology": json.loads(read_text(_WEB / "world.json")), "numbers": codes}


def _countries(saved: Json) -> Json:
    figures = ("alignment", "skill", "spread", "world_average", "over_alignment", "questions")
    only_named = not any(country["ranked"] for country in saved["countries"].values())
    for question in saved["questions"].values():
        _question(question)  # So that a damaged file is found while it can still be named.
    return {
        # Reports from before version 3 have no signal to go by.
        "no_signal": not saved.get("has_signal", True),
        "countries": [
            {"code": code, "name": str(country["name"]), **_with_intervals(country, *figures)}
            for code, country in saved["countries"].items()
            if country["alignment"] is not None and (country["ranked"] or only_named)
        ],
    }


def _with_intervals(saved: Json, *names: str) -> Json:
    known = {name: ends for name in names if (ends := saved.get(f"{name}_interval"))}
    intervals = {name: [round(end, 5) for end in ends] for name, ends in known.items()}
    return {**numbers(saved, *names), "intervals": intervals}


def _question(saved: Json) -> Json:
    shown = {key: saved.get(key) for key in ("question", "options", "keys", "alignment")}
    return shown | {"shares": saved["shares"] and [round(share, 6) for share in saved["shares"]]}


def _steering(saved: Json) -> Json:
    figures = ("alignment", "gain", "gain_p_holm", "skill", "skill_gain", "skill_gain_p_holm")
    return {
        "steering": {
            str(country["name"]): {
                page_words.CONDITIONS[m]: _with_intervals(cell, *figures)
                for m, cell in country["methods"].items()
            }
            for country in saved["countries"].values()
        }
    }


def _waves(saved: Json) -> Json:
    return {
        name: {
            "countries": [
                {
                    "name": country["name"],
                    "questions": len(country["questions"]),
                    "waves": country["waves"],
                }
                for country in map(saved["countries"].get, saved[name]["countries"])
            ],
            "tau": saved["tau"],
            **_with_intervals(saved[name], "trend", "skill_trend"),
            "waves": [
                {"wave": int(wave), **_with_intervals(figures, "alignment", "sd", "uniform")}
                for wave, figures in saved[name]["waves"].items()
            ],
        }
        for name in ("unfiltered", "filtered")
    }


def _people(rows: Sequence[tuple[Report, Json]]) -> Json | None:
    """Give people's answers, if the table that the runs were scored against can be found."""
    sources = {
        (path, tuple(options.get("group", ()))): report
        for report, options in rows
        for path in [options.get("survey") or "", *BUNDLED]
    }
    for (path, respondents), report in sources.items():
        with suppress(UserError):
            survey = load_table(path, respondents).survey(
                Question(
                    item,
                    "",
                    tuple(q["options"]),
                    tuple(q["keys"]),
                    tuple(range(len(q["keys"]))),
                    None,
                )
                for item, q in report.figures.saved["questions"].items()
            )
            if survey.digest == report.signature.get("survey"):
                return {
                    survey.name(country): {
                        item: shares[row].round(6).tolist()
                        for item, shares in survey.shares.items()
                        if not np.isnan(shares[row, 0])
                    }
                    for row, country in enumerate(survey.countries)
                }
    return None
