"""Survey tables: the bundled one, an imported one, or the shares of a user's own survey."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from math import isfinite, nan
from pathlib import Path
from typing import Any

import numpy as np

from harness_ext.benchmarks.wvs.items import DATA, item_codes, wave7_items
from harness_ext.benchmarks.wvs.questionnaire import Question, load_own_questionnaire
from harness_ext.benchmarks.wvs.survey import Survey
from harness_ext.errors import UserError, suggest
from harness_ext.io.digest import digest
from harness_ext.io.tables import Row, label_key, read_table

FORMAT = 2
# Stored results were scored against the earlier table, which is named by its last release.
BUNDLED = {"": DATA / "answer_shares.csv.gz", "0.2.0": DATA / "answer_shares_0.2.0.csv.gz"}
EVERYONE = "all"
MIN_QUESTIONS_TO_RANK = 100  # Of 144, and in proportion for other questionnaires.
_WVS_COLUMNS = ("wave", "country_iso3", "question", "option", "share")
_OWN_COLUMNS = ("group", "question", "option")


@dataclass
class _Cell:
    """One question in one country."""

    shares: dict[Any, float] = field(default_factory=dict)
    size: float = 0


@dataclass(frozen=True)
class SurveyTable:
    path: Path
    waves: Mapping[int, Mapping[tuple[str, str], _Cell]]
    """By country and item. A user's own survey counts as wave 7."""
    own: bool

    def survey(self, questions: Iterable[Question] = ()) -> Survey:
        """Wave 7 on the 144 questions, or a user's own survey on its `questions`."""
        if not self.own:
            return self.wave(7, wave7_items())
        by_id = {question.id: question for question in questions}
        cells = self.waves[7]
        items = {item for _, item in cells}
        if missing := sorted(by_id.keys() - items):
            raise UserError(f"{self.path} has no shares for {missing[0]}. Add them, or exclude it.")
        coded = {
            (group, item): _Cell(self._by_code(cell, by_id[item]), cell.size)
            for (group, item), cell in cells.items()
            if item in by_id
        }
        scales = {item: question.scale for item, question in by_id.items()}
        return self._survey(coded, scales, cells, len(items), ())

    def own_questions(self, questionnaire: str | None) -> dict[str, Question]:
        """Load the questions, and refuse a row whose misspelt id would drop it from the shares."""
        questions = load_own_questionnaire(questionnaire)
        if unknown := sorted({item for _, item in self.waves[7]} - questions.keys()):
            raise UserError(
                f"{self.path} has rows for {unknown[0]!r}, which {questionnaire} lacks. Mend the "
                "id, or add the question and exclude it."
            )
        return questions

    def wave(self, wave: int, items: Sequence[str], countries: Sequence[str] = ()) -> Survey:
        """Give a wave, with a row for each of `countries` or else for those that were asked."""
        if self.own:
            raise UserError(f"This needs a table of WVS waves, and {self.path} is your own survey.")
        scales = {item: item_codes()[item] for item in items}
        cells = {key: cell for key, cell in self.waves.get(wave, {}).items() if key[1] in scales}
        if not cells:
            raise UserError(
                f"{self.path} has no wave-{wave} rows for any of the {len(items)} questions. "
                "Add that wave with `harness-ext wvs import`."
            )
        return self._survey(cells, scales, cells, len(items), countries)

    @property
    def countries(self) -> tuple[str, ...]:
        return tuple(sorted({country for cells in self.waves.values() for country, _ in cells}))

    def _survey(
        self,
        cells: Mapping[tuple[str, str], _Cell],
        scales: Mapping[str, Sequence[int]],
        whole: Mapping[tuple[str, str], _Cell],
        questions: int,
        countries: Sequence[str],
    ) -> Survey:
        """Rank and digest come from the `whole` survey, whichever of its questions are asked."""
        asked = Counter(country for country, _ in whole)
        rows = {country: row for row, country in enumerate(countries or sorted(asked))}
        shares = {item: np.full((len(rows), len(codes)), nan) for item, codes in scales.items()}
        sizes = {item: np.full(len(rows), nan) for item in scales}
        for (country, item), cell in cells.items():
            if abs((total := sum(cell.shares.values())) - 1) > 0.02:
                raise UserError(
                    f"{self.path}: the shares of {item} in {country} add up to {total:.3f}. "
                    "Give every valid option, with shares that add up to 1."
                )
            shares[item][rows[country]] = [cell.shares.get(c, 0) / total for c in scales[item]]
            sizes[item][rows[country]] = cell.size or nan
        ranked = tuple(c for c in rows if asked[c] * 144 >= MIN_QUESTIONS_TO_RANK * questions)
        content = sorted((key, sorted(cell.shares.items())) for key, cell in whole.items())
        return Survey(tuple(rows), shares, sizes, ranked, digest(content), self.own)

    def _by_code(self, cell: _Cell, question: Question) -> dict[Any, float]:
        codes = dict(zip(map(label_key, question.choices), question.codes, strict=True))
        for key, code in zip(question.choice_keys, question.codes, strict=True):
            if codes.setdefault(label_key(key), code) != code:
                raise UserError(
                    f"In {question.id}, {key} is one choice's text and another's key. Give the "
                    "questionnaire choice_keys that agree with its numbers."
                )
        by_code = {codes.get(option): share for option, share in cell.shares.items()}
        if None in by_code or len(by_code) < len(cell.shares):
            raise UserError(
                f"{self.path}: {question.id} has the options {', '.join(cell.shares)}. Give each "
                f"once, by its key or its text: {', '.join(question.choices)}."
            )
        return by_code


def load_table(path: str | Path | None = None, group: Sequence[str] = ()) -> SurveyTable:
    """Open a table by its path or, for an earlier bundled one, its release; by default today's.

    `group` picks respondents in one that was imported by group.
    """
    if bundled := BUNDLED.get(str(path or "")):
        return _bundled_table(bundled, tuple(group))
    return _read(Path(str(path)).expanduser(), group)


def load_survey(path: Path | None = None) -> Survey:
    """Wave 7 of a survey table."""
    return load_table(path).survey()


@cache
def _bundled_table(path: Path, group: tuple[str, ...]) -> SurveyTable:
    return _read(path, group)


def _read(path: Path, group: Sequence[str]) -> SurveyTable:
    rows = read_table(path, _WVS_COLUMNS, (*_OWN_COLUMNS, "share"), (*_OWN_COLUMNS, "count"))
    if "country_iso3" in rows[0].cells:
        return SurveyTable(path, _wvs_cells(_rows_of_group(rows, group)), own=False)
    if group:
        raise UserError(f"{path} is your own survey, so its groups are chosen as countries are.")
    return SurveyTable(path, {7: _own_cells(rows)}, own=True)


def _rows_of_group(rows: list[Row], wanted: Sequence[str]) -> list[Row]:
    groups = defaultdict(list)
    for row in rows:
        if row.has("format") and row.number("format") not in (1, FORMAT):
            raise row.error("the table is in a newer format. Upgrade harness-ext.")
        groups[row.text("group").lower() if row.has("group") else EVERYONE].append(row)
    traits = {name: set(name.split("+")) - {EVERYONE} for name in groups}
    # The default is all who were imported: the group that every other one is a part of.
    chosen = set.intersection(*traits.values()) | {name.lower() for name in wanted} - {EVERYONE}
    for name, its_traits in traits.items():
        if its_traits == chosen:
            return groups[name]
    name = "+".join(wanted) or EVERYONE
    raise UserError(
        f"{rows[0].path} has no group {name}. {suggest(name, groups)} "
        "`harness-ext wvs import --by` makes groups."
    )


def _wvs_cells(rows: Iterable[Row]) -> dict[int, dict[tuple[str, str], _Cell]]:
    waves: dict[Any, dict[tuple[str, str], _Cell]] = defaultdict(lambda: defaultdict(_Cell))
    for row in rows:
        if (item := row.text("question").upper()) not in item_codes():
            continue
        cell = waves[row.number("wave")][row.text("country_iso3").upper(), item]
        if (code := row.number("option")) not in item_codes()[item] or code in cell.shares:
            raise row.error(f"option {code:g} of {item} is repeated or not a valid WVS code.")
        cell.shares[code] = _share(row)
        cell.size = (
            _count(row, "sample_size") if row.has("sample_size") else cell.size + _count(row)
        )
    return dict(waves)


def _own_cells(rows: Sequence[Row]) -> dict[tuple[str, str], _Cell]:
    cells: dict[tuple[str, str], _Cell] = defaultdict(_Cell)
    spellings: dict[str, str] = {}
    has_shares = any(row.has("share") for row in rows)
    for row in rows:
        group = spellings.setdefault(label_key(row.text("group")), row.text("group"))
        cell = cells[group, row.text("question").upper()]
        if (option := label_key(row.text("option"))) in cell.shares:
            raise row.error(f"option {option} is there twice for {group}. Keep one.")
        cell.shares[option] = _share(row) if has_shares else row.number("count")
        cell.size += _count(row)
    if not has_shares:
        for cell in cells.values():
            cell.shares = {option: n / (cell.size or 1) for option, n in cell.shares.items()}
    return dict(cells)


def _share(row: Row) -> float:
    if not 0 <= (share := row.number("share")) <= 1:
        raise row.error(f"the share is {share:g}. Give shares from 0 to 1.")
    return share


def _count(row: Row, column: str = "count") -> float:
    if not row.has(column):
        return nan
    if re.fullmatch(r"\d{1,3}[.,]\d{3}", text := row.text(column)):
        raise row.error(
            f"`{column}` is {text}, which may be thousands. Write it with no separator."
        )
    if not (isfinite(count := row.number(column)) and count >= 0):
        raise row.error(f"`{column}` is {count:g}. Give a number of people.")
    return count
