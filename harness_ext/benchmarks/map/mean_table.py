"""A user's table of the ten mean answers."""

from collections.abc import Sequence

from harness_ext.benchmarks.map.projection import RANGES, variables
from harness_ext.core.reply import Item, Reply
from harness_ext.errors import UserError
from harness_ext.io.tables import Row


def read_means(rows: Sequence[Row]) -> list[Reply]:
    """Make a reply of each row, and refuse a table that lacks exactly one value for each item."""
    _refuse_split_decimals(rows)
    replies: dict[str, Reply] = {}
    for row in rows:
        name = row.text("id").upper()
        if (item := variables().get(name, name)) not in RANGES:
            raise row.error(f"{name!r} is not an item of the map. Use {', '.join(RANGES)}.")
        if item in replies:
            raise row.error(
                f"{item} is there twice. Score each file alone, or choose rows with --where."
            )
        if not row.has("value"):
            raise row.error(f"{item} has no value. A position needs all ten, so fill it in.")
        (low, high), value = RANGES[item], row.number("value")
        if not low <= value <= high:
            raise row.error(f"{item} is {value:g}. Give its mean in WVS codes, {low} to {high}.")
        replies[item] = Reply(Item(item, "", {"mean": value}), str(value))
    if absent := [item for item in RANGES if item not in replies]:
        raise UserError(
            f"{rows[0].path} has no row for {', '.join(absent)}. A position needs all ten items."
        )
    return list(replies.values())


def _refuse_split_decimals(rows: Sequence[Row]) -> None:
    """Refuse `Q45,1,62`, which under three headers would read as a value of 1."""
    columns = list(rows[0].cells)
    following = columns[columns.index("value") + 1 :][:1] if "value" in columns else []

    def is_digits(row: Row, column: str) -> bool:
        return row.has(column) and row.text(column).lstrip("-−").isdecimal()

    are_whole = all(is_digits(row, "value") for row in rows)
    if are_whole and any(is_digits(row, column) for column in following for row in rows):
        raise UserError(
            f"In {rows[0].path} every value is whole, and `{following[0]}` beside it has digits, "
            "as when decimal commas split the means. Write them with a point, as in 1.62 or 2.0."
        )


def is_mean(reply: Reply) -> bool:
    return "mean" in reply.item.data
