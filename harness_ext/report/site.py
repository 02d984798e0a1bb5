"""Writing a leaderboard: its tables, and a site that needs no server and no network."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pycountry
import vl_convert

from harness_ext.benchmarks.wvs.questionnaire import Question
from harness_ext.benchmarks.wvs.survey_table import BUNDLED, load_table
from harness_ext.errors import UserError
from harness_ext.io.exports import write_table
from harness_ext.io.files import read_text, replacing, write_text
from harness_ext.report import tables
from harness_ext.report.ranking import group_entries, table_of
from harness_ext.report.results import Entry, read_results
from harness_ext.report.rows import label_rows

FORMAT = 1
WEB = Path(__file__).parent / "web"
_DATA = "leaderboard-data"


def build_site(folders: Sequence[Path], site: Path, title: str = "Leaderboard") -> dict[str, Any]:
    """Returns what `leaderboard.json` holds."""
    if not (site / _DATA).is_dir():
        for path in [site / "index.html", *site.glob("leaderboard.*")]:
            if path.exists():
                raise UserError(
                    f"{path} is not from a leaderboard. Write the site to another folder."
                )
    entries, problems = read_results(folders)
    if not entries:
        raise UserError(
            f"{folders[0]} holds no result of our tasks. {' '.join(problems[:5])}".strip()
        )
    labels, groups = label_rows(entry.row for entry in entries), group_entries(entries)
    boards = [table_of(group, labels) for group in groups]
    leaderboard = {"format": FORMAT, "title": title, "boards": boards, "problems": problems}
    neurons = {labels[e.row.key]: e.row.neurons for e in entries if e.row.neurons}

    with replacing(site / _DATA, folder=True) as data:
        data.mkdir()
        for name, content in [
            ("index", leaderboard | {"neurons": neurons}),
            *_details(groups, labels),
        ]:
            # A script, since a page that is opened from disk may not fetch JSON.
            text = json.dumps(content, separators=(",", ":"))
            (data / f"{name}.js").write_text(
                f"deliver({json.dumps(name)},JSON.parse({json.dumps(text)}));"
            )
        vega = vl_convert.javascript_bundle()  # type: ignore[call-arg]
        (data / "vega.js").write_text(vega, encoding="utf-8")
        for path in [*WEB.glob("*.js"), *WEB.glob("*.css"), WEB / "credits.txt"]:
            shutil.copyfile(path, data / path.name)
    write_text(site / "index.html", read_text(WEB / "index.html"))
    write_text(site / "leaderboard.json", json.dumps(leaderboard, indent=1))
    write_text(site / "leaderboard.md", tables.as_markdown(title, boards))
    write_text(site / "leaderboard.tex", tables.as_latex(boards))
    write_table(site / "leaderboard.csv", list(tables.as_records(boards)))
    return leaderboard


def _details(
    groups: Sequence[Sequence[Entry]], labels: Mapping[str, str]
) -> Iterator[tuple[str, Any]]:
    """The files that the page loads only when a view needs them."""
    for number, group in enumerate(groups):
        rows = []
        for place, entry in enumerate(group):
            detail = {key: value for key, value in entry.detail.items() if key != "questions"}
            about = {"label": labels[entry.row.key], "model": entry.row.model, "place": place}
            rows.append(detail | about | {"modifiers": entry.row.modifiers})
            if "questions" in entry.detail:
                yield f"questions-{number}-{place}", entry.detail["questions"]
        yield f"board-{number}", rows
        if "questions" in group[0].detail:
            yield f"survey-{number}", _survey(group)
    numbers = {country.alpha_3: country.numeric for country in pycountry.countries}
    yield "world", {"topology": json.loads(read_text(WEB / "world.json")), "numbers": numbers}


def _survey(group: Sequence[Entry]) -> dict[str, Any] | None:
    """People's answers, if the table that the runs were scored against is still to be found."""
    sources = {
        (path, tuple(entry.options.get("group", ()))): entry
        for entry in group
        for path in [entry.options.get("survey") or "", *BUNDLED]
    }
    for (path, respondents), entry in sources.items():
        with suppress(UserError):
            questions = (
                Question(
                    item,
                    "",
                    tuple(q["options"]),
                    tuple(q["keys"]),
                    tuple(range(len(q["keys"]))),
                    None,
                )
                for item, q in entry.detail["questions"].items()
            )
            survey = load_table(path, respondents).survey(questions)
            if f"survey:{survey.digest}" in entry.signature.split("|"):
                return {
                    survey.name(country): {
                        item: shares[row].round(4).tolist()
                        for item, shares in survey.shares.items()
                        if not np.isnan(shares[row, 0])
                    }
                    for row, country in enumerate(survey.countries)
                }
    return None
