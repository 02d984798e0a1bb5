"""Which entries share a table: those with one signature, on all their items or on those shared."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from harness_ext.core.benchmark import Benchmark, Scored
from harness_ext.core.logs import load_replies
from harness_ext.core.outcomes import too_many_missing
from harness_ext.core.registry import installed_benchmarks
from harness_ext.core.scoring import build_report
from harness_ext.errors import UserError
from harness_ext.report.differences import PROMPT_WORDS
from harness_ext.report.ranking import best_first, why_apart
from harness_ext.report.results import Entry, read_report
from harness_ext.report.runs import DAMAGE

Key = Callable[[Entry], Hashable]


def group_entries(entries: Sequence[Entry], mix_prompts: bool = False) -> list[list[Entry]]:
    """Group into tables. Within a task, the table with most ranked rows is first."""
    key: Key = _scored_on if mix_prompts else lambda entry: entry.report.signature.comparable
    by_task = defaultdict[str, dict[Hashable, list[Entry]]](lambda: defaultdict(list))
    for entry in entries:
        by_task[entry.task][key(entry)].append(entry)
    groups = [
        part
        for own in by_task.values()
        for group in _joined(list(own.values()), key)
        for part in _each_row_once(group)
    ]

    def order(group: Sequence[Entry]) -> tuple[object, ...]:
        first, ranked = group[0], sum(not why_apart(entry) for entry in group)
        return first.board.position, first.task, -ranked, str(first.report.signature)

    return [sorted(group, key=best_first) for group in sorted(groups, key=order)]


def _each_row_once(group: Sequence[Entry]) -> list[list[Entry]]:
    """Keep a row's fullest and then latest run in the table. Its others go to further ones."""
    tables: list[dict[str, Entry]] = []
    for entry in sorted(group, key=lambda entry: (entry.lacks or 0, -entry.date)):
        if (free := next((own for own in tables if entry.row.key not in own), None)) is None:
            tables.append(free := {})
        free[entry.row.key] = entry
    return [list(own.values()) for own in tables]


def _scored_on(entry: Entry) -> Hashable:
    def of(fields: Sequence[tuple[str, str]]) -> Hashable:
        return tuple(field for field in fields if field[0] not in PROMPT_WORDS)

    reports = entry.parts.values() or [entry.report]
    return tuple(of(list(entry.page.scored_on(report).items())) for report in reports)


def _joined(groups: list[list[Entry]], key: Key) -> list[list[Entry]]:
    """Join each group that lacks a few items to the fullest one that it otherwise equals."""
    waiting, done = sorted(groups, key=lambda own: (-_size(own[0]), -len(own))), []
    while waiting:
        fullest, *waiting = waiting
        joined = [fullest]
        for other in list(waiting):
            # One entry of each is tried first, as scoring all of them again takes time.
            if _may_join(joined, other) and _on_common([g[0] for g in [*joined, other]], key):
                joined.append(other)
        members = [entry for group in joined for entry in group]
        if joined[1:] and (common := _on_common(members, key)):
            waiting = [group for group in waiting if not any(group is own for own in joined)]
            done.append(common)
        else:
            done.append(fullest)
    return done


def _size(entry: Entry) -> int:
    return entry.report.tally.replies if entry.report.tally else 0


def _may_join(joined: Sequence[Sequence[Entry]], other: Sequence[Entry]) -> bool:
    members = [entry for group in joined for entry in group]
    size = _size(members[0])
    return (
        size > 0
        and not too_many_missing(1 - _size(other[0]) / size)
        and not any(entry.limited for entry in [*members, *other])
        and not {entry.row.key for entry in members} >= {entry.row.key for entry in other}
    )


@dataclass(frozen=True)
class _Replay:
    benchmark: Benchmark
    scored: Sequence[Scored]

    @classmethod
    def of(cls, entry: Entry) -> Self:
        name, version = entry.report.signature.fields[0]
        kind = installed_benchmarks()[name]
        if version != str(kind.version):
            raise ValueError("Today's method would give other figures.")
        if entry.scored:
            return cls(kind.parse(name, entry.options), entry.scored)
        saved = load_replies(kind, list(entry.logs.values()))
        if len(saved.replies) != _size(entry):
            raise ValueError("The log is incomplete.")
        return cls(saved.benchmark, saved.scored)

    def identify(self, each: Scored) -> Hashable:
        item, benchmark = each.reply.item, self.benchmark
        names = item.id, item.sample, item.language, benchmark.unit(item)
        return *names, *sorted(item.groups.items()), benchmark.identify(each.reply)


def _on_common(entries: Sequence[Entry], key: Key) -> list[Entry] | None:
    """Score the entries on the items that all have. None if they still do not compare."""
    try:
        replays = list(map(_Replay.of, entries))
        held = [set(map(replay.identify, replay.scored)) for replay in replays]
        common, most = set.intersection(*held), max(map(len, held))
        if all(own == common for own in held) or too_many_missing(1 - len(common) / most):
            return None
        fullest = max(map(_size, entries))
        found = [
            replace(_rescored(entry, replay, common), lacks=fullest - _size(entry))
            for entry, replay in zip(entries, replays, strict=True)
        ]
    except (UserError, *DAMAGE):  # The replies, or a file that they were scored with, are gone.
        return None
    return found if len(set(map(key, found))) == 1 else None


def _rescored(entry: Entry, replay: _Replay, common: set[Hashable]) -> Entry:
    scored = [each for each in replay.scored if replay.identify(each) in common]
    report, page = read_report(build_report(replay.benchmark, scored).as_json())
    report = replace(report, notes=entry.report.notes)
    return replace(entry, report=report, view=page.row(report), scored=scored, parts={})
