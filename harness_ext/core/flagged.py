"""The replies that a benchmark flags as failing: as a table, and a few for the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness_ext.core.benchmark import Flag, Scored
from harness_ext.core.logs import SavedRun
from harness_ext.io.exports import Record

SHOWN = 5
_EXCERPT = 100


@dataclass(frozen=True)
class Flagged:
    file: str
    line: int
    scored: Scored
    flag: Flag

    def as_record(self) -> Record:
        reply = self.scored.reply
        return [
            ("file", self.file),
            ("file_line", self.line),
            ("id", reply.item.id),
            *([("language", reply.item.language)] if reply.item.language else []),
            *reply.item.groups.items(),
            ("verdict", self.flag.verdict),
            ("line", self.flag.line),
            *self.flag.detail.items(),
            ("reply", reply.answer),
        ]


def flagged_replies(run: SavedRun) -> Iterator[Flagged]:
    for (path, line), scored in zip(run.places, run.scored, strict=True):
        if scored.values and (flag := run.benchmark.flag(scored)):
            yield Flagged(str(path), line, scored, flag)


def describe(some: Sequence[Flagged]) -> str:
    # repr keeps a model's control characters from acting on the terminal.
    return "\n".join(
        f"  {each.file}:{each.line}: {each.flag.verdict}: {each.flag.line[:_EXCERPT]!r}"
        for each in some
    )
