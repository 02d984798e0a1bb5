"""A user's table of the ten mean answers."""

from collections.abc import Sequence

from harness_ext.benchmarks.map.projection import RANGES, variables
from harness_ext.core.reply import Item, Reply
from harness_ext.errors import UserError
from harness_ext.io.tables import Row


def read_means(rows: Sequence[Row]) -> list[Reply]:
    """Make a reply of each row, and refuse a table that lacks exactly one value for each item."""
    replies: dict[str, Reply] = {}
    for row in rows:
        name = row.text("id").upper()
        if (item := variables().get(name, name)) not in RANGES:
            raise row.error(f"{name!r} is not an item of the map. Use {', '.join(RANGES)}.")
        if item in replies:
            raise row.error(f"{item} is there twice. Keep one, or choose rows with --where.")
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


def is_mean(reply: Reply) -> bool:
    return "mean" in reply.item.data
