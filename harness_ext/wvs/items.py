"""The survey's items: which there are, and the WVS codes of their options."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from harness_ext.errors import UserError
from harness_ext.tables import read_table

DATA = Path(__file__).parent / "data"

# The survey shows these items' options in another order than that of their codes.
_SHOWN_ORDER = {"Q119": (1, 2, 3, 4, 0)} | {f"Q{n}": (2, 1, 0) for n in range(122, 130)}


@cache
def item_codes() -> dict[str, tuple[int, ...]]:
    """The 144 scored items in survey order, each with its codes in ascending order."""
    return {
        row.text("question"): tuple(map(int, row.text("codes").split()))
        for row in read_table(DATA / "items.csv", ["question", "codes", "in_144"])
        if row.number("in_144")
    }


def check_items(names: Iterable[str]) -> frozenset[str]:
    """The ids of the items that a user named, in any letter case."""
    ids = frozenset(name.strip().upper() for name in names)
    if unknown := sorted(ids - item_codes().keys()):
        raise UserError(f"{unknown[0]!r} is not one of the 144 questions. Use ids such as Q60.")
    return ids


def codes_of_keys(item: str, keys: Sequence[str]) -> tuple[int | None, ...] | None:
    """The WVS code of each option, from the keys printed beside them; None if they do not fit.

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
