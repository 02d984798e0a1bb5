"""The survey's items: which there are, and the WVS codes of their options."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from harness_ext.errors import UserError
from harness_ext.io.tables import read_table

DATA = Path(__file__).parent / "data"

_WAVE7_IDS = tuple(f"Q{number}" for number in range(1, 291))
# The survey shows these items' options in another order than that of their codes.
_SHOWN_ORDER = {"Q119": (1, 2, 3, 4, 0)} | {f"Q{n}": (2, 1, 0) for n in range(122, 130)}

# Whole topics, by first and last id: social values, well-being and trust in people; corruption
# and migration; ethics. The halves then have about as many ten-point scales.
_TRAIN_TOPICS = ((1, 41), (46, 63), (112, 130), (176, 198))

Split = Literal["train", "test"]


@cache
def item_column(column: str) -> dict[str, str]:
    """Read a column of the item list, for the items that have a value, in survey order."""
    rows = read_table(DATA / "items.csv", ["question"])
    return {row.text("question"): row.text(column) for row in rows if row.has(column)}


@cache
def item_codes() -> dict[str, tuple[int, ...]]:
    """Give every item's codes, in ascending order."""
    return {item: tuple(map(int, codes.split())) for item, codes in item_column("codes").items()}


@cache
def wave7_items() -> tuple[str, ...]:
    """List the 144 opinion questions of wave 7."""
    return tuple(item for item, flag in item_column("in_144").items() if flag == "1")


@cache
def trend_items() -> tuple[str, ...]:
    """List the 75 questions that waves 5 to 7 share."""
    return tuple(item for item, flag in item_column("in_75").items() if flag == "1")


def split_of(item: str) -> Split:
    """Name the half of the questions that an item is in."""
    in_train = any(first <= int(item[1:]) <= last for first, last in _TRAIN_TOPICS)
    return "train" if in_train else "test"


def in_survey_order(ids: Iterable[str]) -> list[str]:
    """Sort ids by number, so that Q2 comes before Q10."""
    return sorted(ids, key=lambda item: (len(item), item))


def check_items(names: Iterable[str], known: Iterable[str] = _WAVE7_IDS) -> frozenset[str]:
    """Give the ids of the questions that a user named, in any letter case."""
    ids = frozenset(name.strip().upper() for name in names)
    if unknown := sorted(ids.difference(known)):
        raise UserError(f"{unknown[0]!r} is not one of the questions. Use ids such as Q60.")
    return ids


def codes_of_keys(item: str, keys: Sequence[str]) -> tuple[int | None, ...] | None:
    """Find each option's WVS code from the key printed beside it, or None if they do not fit.

    Keys that are the item's codes stand for themselves, and the further codes of zero or less
    that WVS gives to non-answers have no place on the scale. Any other numbering, such as 1 to 3
    for Q122, labels the options in the survey's order.
    """
    codes = item_codes()[item]
    if len(set(keys)) < len(keys):
        return None
    by_key = {str(code): code for code in codes}
    non_answers = {str(code) for code in range(-9, 1)}
    if by_key.keys() <= set(keys) <= by_key.keys() | non_answers:
        return tuple(by_key.get(key) for key in keys)
    return _SHOWN_ORDER.get(item, codes) if len(keys) == len(codes) else None
