"""Saved replies: lm-eval's samples logs, which say how they were scored, and users' tables."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from harness_ext.core.benchmark import Benchmark, Scored
from harness_ext.core.registry import benchmark_named, installed_tasks
from harness_ext.core.reply import Json, Reply
from harness_ext.core.report import Report
from harness_ext.core.scoring import build_report, score_replies
from harness_ext.errors import UserError
from harness_ext.io.files import read_text
from harness_ext.io.tables import Row, read_table

FORMAT = 1
STAMP = r"\d{4}-\d\d-\d\dT[\d.-]+"
LOG_NAME = re.compile(rf"samples_(?P<task>.+)_(?P<stamp>{STAMP})")
_RESULTS = re.compile(rf"results_{STAMP}\.json")


@dataclass(frozen=True)
class SavedRun:
    benchmark: Benchmark
    replies: list[Reply]
    skipped: int
    notes: list[str]
    places: list[tuple[Path, int]]
    """The file and line of each reply."""

    @cached_property
    def scored(self) -> list[Scored]:
        return score_replies(self.benchmark, self.replies)

    def report(self) -> Report:
        report = build_report(self.benchmark, self.scored)
        figures = replace(report.figures, detail={**report.figures.saved, "skipped": self.skipped})
        return replace(report, figures=figures, notes=[*report.notes, *self.notes])


def doc_of(benchmark: Benchmark, records: Sequence[Json]) -> dict[str, object]:
    """Lay out one id's requests as a doc of the samples log."""
    options = benchmark.model_dump(mode="json", exclude_defaults=True)
    head = {
        "format": FORMAT,
        "id": records[0]["id"],
        "run": {"benchmark": benchmark.name, "options": options},
    }
    return {**head, **(records[0] if len(records) == 1 else {"asks": list(records)})}


def is_logged_sample(row: Row) -> bool:
    return isinstance(row.cells.get("doc"), dict) and "resps" in row.cells


def load_replies(
    kind: type[Benchmark],
    paths: Iterable[str | Path],
    options: Json | None = None,
    where: Json | None = None,
) -> SavedRun:
    """Read logs or tables. `options` override those that a log was scored with."""
    layouts = kind.table_layouts(options or {})
    remedy = f"Add one, or see `harness-ext score {kind.name} --help`."
    if "reply_column" in kind.model_fields:
        remedy = "Name the column of the replies with --reply_column."
    files = list(map(Path, paths))
    if wrong := next((p for p in files if p.is_dir() or _RESULTS.fullmatch(p.name)), None):
        raise UserError(f"{wrong} holds no replies itself. Give the run's samples_*.jsonl file.")
    rows = [row for path in files for row in read_table(path, *layouts, remedy=remedy)]
    for column, value in (where or {}).items():
        if not any(column.lower() in row.cells for row in rows):
            raise UserError(f"{rows[0].path} has no column {column}. Check --where.")
        rows = [row for row in rows if str(row.cells.get(column.lower())).strip() == value]
        if not rows:
            raise UserError(f"No row has {column}={value}. Check the value.")
    logged, tabled = ([r for r in rows if is_logged_sample(r) == side] for side in (True, False))
    notes = list(_pooled_columns(tabled))
    benchmark = _with_logged_options(kind, logged, options or {}, notes)
    read = [(row, reply) for row in logged for reply in _logged(kind, row)]
    of_tables = list(zip(tabled, benchmark.read_table(tabled) if tabled else [], strict=True))
    read += [(row, reply) for row, reply in of_tables if reply]
    if skipped := sum(reply is None for _, reply in of_tables):
        notes.append(f"Skipped {skipped} rows {kind.skipped_rows}.")
    chosen = set(map(id, benchmark.select([reply for _, reply in read]))) if read else set()
    if not (replies := _one_run(benchmark, (pair for pair in read if id(pair[1]) in chosen))):
        raise UserError(
            f"{rows[0].path} has no reply left to score, only rows {kind.skipped_rows}."
        )
    places = {id(reply): (row.path, row.line) for row, reply in read}
    return SavedRun(benchmark, replies, skipped, notes, [places[id(reply)] for reply in replies])


def benchmark_of(log: Path, task: str) -> type[Benchmark]:
    """Find the benchmark that wrote a samples log."""
    row = read_table(log, ["doc"])[0]
    if is_logged_sample(row) and (run := recorded_run(row)):
        return benchmark_named(run["benchmark"])
    if task not in (tasks := installed_tasks()):
        raise UserError(f"{log} needs its results file beside it. Give the run's folder.")
    return tasks[task][0]


def recorded_run(row: Row) -> Json | None:
    """Find a log's benchmark and options: in the log or, for an older one, its results file."""
    if (
        isinstance(run := row.cells["doc"].get("run"), dict)
        and {"benchmark", "options"} <= run.keys()
    ):
        return run
    if name := LOG_NAME.fullmatch(row.path.stem):
        for path in row.path.parent.glob(f"*_{name['stamp']}.json"):
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                metadata = json.loads(read_text(path))["configs"][name["task"]]["metadata"]
                benchmark = metadata["report"]["signature"].partition(":")[0]
                return {"benchmark": benchmark, "options": metadata["options"]}
    return None


def _with_logged_options(
    kind: type[Benchmark], rows: Sequence[Row], given: Json, notes: list[str]
) -> Benchmark:
    firsts = {row.path: row for row in reversed(rows)}
    if firsts and (fixed := sorted(given.keys() & set(kind.asking_options))):
        raise UserError(f"{rows[0].path} records its own prompts. Leave --{fixed[0]} out.")
    runs = []
    for path, row in firsts.items():
        if not (run := recorded_run(row)):
            notes.append(f"{path.name} does not record its options. Give any that the run had.")
        elif run["benchmark"] != kind.name:
            raise row.error(f"this is not a sample of {kind.name}. Use `score {run['benchmark']}`.")
        else:
            runs.append({k: v for k, v in run["options"].items() if k in kind.model_fields})
    logged = [kind.parse(kind.name, run) for run in runs]
    differing = [
        n for n in kind.model_fields if any(getattr(b, n) != getattr(logged[0], n) for b in logged)
    ]
    unsettled = set(differing) - set(kind.asking_options)
    notes += [
        f"The logs differ in their option {n}, so it is not set."
        for n in sorted(unsettled - given.keys())
    ]
    shared = {k: v for k, v in runs[0].items() if k not in unsettled} if runs else {}
    benchmark = kind.parse(kind.name, {**shared, **given})
    if changed := [n for n in given if logged and getattr(benchmark, n) != getattr(logged[0], n)]:
        notes.append(f"The run had another {' and '.join(changed)}, so its own report differs.")
    for name in benchmark.model_fields_set - {*given, *kind.asking_options}:
        path = getattr(benchmark, name)
        if isinstance(path, Path) and path.suffix[1:].isalpha() and not path.expanduser().exists():
            raise UserError(f"The run's {name}, {path}, is not here. Give it with --{name}.")
    return benchmark


def _logged(kind: type[Benchmark], row: Row) -> list[Reply]:
    doc = row.cells["doc"]
    if doc.get("format", FORMAT) != FORMAT:
        raise row.error("the log is in a newer format. Upgrade harness-ext.")
    try:
        results = (repeats[0] for repeats in row.cells["resps"])
        return [
            Reply.read(
                {"id": doc["id"], **record},
                list(islice(results, len(record.get("continuations", "1")))),
            )
            for record in doc.get("asks", [doc])
        ]
    except (LookupError, TypeError, ValueError, AttributeError):
        raise row.error(
            f"this is not a sample of {kind.name}. Give the samples log of one."
        ) from None


def _one_run(benchmark: Benchmark, replies: Iterable[tuple[Row, Reply]]) -> list[Reply]:
    """Keep each reply once, and refuse two different ones to one request."""
    # A group's tasks have a log each, and may share ids.
    by_log = benchmark.has_groups()
    runs: dict[object, dict[object, Reply]] = defaultdict(dict)
    for place, (row, reply) in enumerate(replies):
        if (key := benchmark.identify(reply)) is None:
            runs[None][place] = reply
            continue
        log = LOG_NAME.fullmatch(row.path.stem) if by_log else None
        kept = runs[log["task"] if log else by_log and (row.path, row.cells.get("task"))]
        if (kept.setdefault(key, reply).text, kept[key].logprobs) != (reply.text, reply.logprobs):
            raise row.error(f"a second reply to {key[0]}. Keep one, or score runs apart.")
        if reply.settings != next(iter(kept.values())).settings:
            raise row.error("this reply is from a run with other settings. Score runs apart.")
    return [reply for kept in runs.values() for reply in kept.values()]


def _pooled_columns(rows: Sequence[Row]) -> Iterator[str]:
    for column in ("model", "task"):
        values = {str(row.cells[column]).strip() for row in rows if row.has(column)}
        if len(values) > 1:
            yield (
                f"Rows of {len(values)} values of `{column}` are pooled. "
                f"To score one, add --where {column}={repr(min(values))[1:-1]}."
            )
