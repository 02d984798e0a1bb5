"""The layouts of the official files: which column holds what, and how it is coded."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness_ext.benchmarks.wvs.items import item_codes, item_column
from harness_ext.errors import UserError

LOWER, MIDDLE, HIGHER = "lower_education", "middle_education", "higher_education"
LEVELS = (LOWER, MIDDLE, HIGHER)
HEADERS = (["B_COUNTRY"], ["S003"], ["V2"])

_ISCED = dict(enumerate([LOWER] * 3 + [MIDDLE] * 2 + [HIGHER] * 4))
_NINE_LEVELS = dict(enumerate([LOWER] * 4 + [MIDDLE, LOWER, MIDDLE, HIGHER, HIGHER], start=1))
# X025 is the nine levels without the first, "no formal education", which it codes as -3.
_EIGHT_LEVELS = {code - 1 or -3: level for code, level in _NINE_LEVELS.items()}
_THREE_LEVELS = {1: LOWER, 2: MIDDLE, 3: HIGHER}
_ONLY_IN_WAVE_6 = {"V74B", "V203A", "V207A"}
_YES_IS_1_NO_IS_0 = [*range(18, 27), 151, *range(165, 169)]


@dataclass(frozen=True)
class Education:
    column: str
    levels: Mapping[int, str]
    twin: "Education | None" = None
    """Another column that gives the same levels."""


@dataclass(frozen=True)
class Layout:
    name: str
    wave: int | str
    """The wave, or the column that holds it."""
    country: str
    weight: str
    sex: str
    age: str
    education: Mapping[int, Education]
    """By wave."""
    items: Mapping[str, str]
    """Each item's column."""
    recoded: Mapping[str, Mapping[int, int]] = field(default_factory=dict)

    def codes(self, item: str) -> Mapping[int, int]:
        """Map the file's codes to wave 7's."""
        return self.recoded.get(item) or {code: code for code in item_codes()[item]}


def find_layout(path: Path, columns: Collection[str], wave: int | None, stated: str) -> Layout:
    """Tell a file's layout. `wave` is the user's word for it, and `stated` its own V1."""
    if "B_COUNTRY" in columns and "V4" not in columns:
        items = item_column("question")
        education = {7: Education("Q275", _ISCED, Education("Q275R", _THREE_LEVELS))}
        layout = Layout("wave 7", 7, "B_COUNTRY", "W_WEIGHT", "Q260", "Q262", education, items)
    elif "V2" in columns:
        layout = _wave_5_or_6(path, columns, wave, stated)
    else:
        layout = _time_series()
    if inverted := [column for column in layout.items.values() if f"{column}P" in columns]:
        raise UserError(
            f"{path} is the inverted edition (it has {inverted[0]}P), whose scales run backwards. "
            "Download the edition without 'inverted' in its name."
        )
    if not any(column in columns for column in layout.items.values()):
        raise UserError(f"{path} has no column for any of the questions. Check the file.")
    return layout


def _wave_5_or_6(path: Path, columns: Collection[str], wave: int | None, stated: str) -> Layout:
    # The two waves give the same column names to different questions, so no guess is safe.
    evidence = {wave, int(stated) if stated in ("5", "6") else None}
    evidence.add(6 if _ONLY_IN_WAVE_6.intersection(columns) else None)
    if stated in ("1", "2", "3", "4"):
        raise UserError(f"{path} is from wave {stated}. Give files of waves 5 to 7.")
    if evidence - {None} == {6}:
        items, education = item_column("wave6"), {6: Education("V248", _NINE_LEVELS)}
        return Layout("wave 6", 6, "V2", "V258", "V240", "V242", education, items)
    if evidence - {None} == {5}:
        items, education = item_column("wave5"), {5: Education("V238", _NINE_LEVELS)}
        return Layout("wave 5", 5, "V2", "V259", "V235", "V237", education, items)
    if evidence == {None}:
        raise UserError(f"{path} does not say if it is wave 5 or 6. Add --wave 5 or --wave 6.")
    raise UserError(f"{path} looks like both wave 5 and wave 6. Check --wave and the file.")


def _time_series() -> Layout:
    recoded = {f"Q{number}": {1: 1, 0: 2} for number in _YES_IS_1_NO_IS_0}
    recoded["Q108"] = {code: 11 - code for code in item_codes()["Q108"]}
    # Before wave 7, X025R counts unfinished secondary school as middle, unlike the wave files.
    education = dict.fromkeys((5, 6), Education("X025", _EIGHT_LEVELS))
    education[7] = Education("X025R", _THREE_LEVELS, Education("X025A_01", _ISCED))
    items = item_column("time_series")
    return Layout(
        "time series", "S002VS", "S003", "S017", "X001", "X003", education, items, recoded
    )
