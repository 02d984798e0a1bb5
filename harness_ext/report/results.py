"""Reading folders of results into entries: one row's figures on one task."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from tqdm import tqdm

from harness_ext.core import record
from harness_ext.core.benchmark import Scored
from harness_ext.core.page import Board, Page
from harness_ext.core.registry import installed_benchmarks, installed_groups, installed_tasks
from harness_ext.core.reply import Json
from harness_ext.core.report import NewerFormat, Report
from harness_ext.core.signature import Signature
from harness_ext.errors import UserError
from harness_ext.report import manifest
from harness_ext.report.option_texts import OptionTexts
from harness_ext.report.public import Problem
from harness_ext.report.rows import Contender
from harness_ext.report.runs import DAMAGE, Run, read_json
from harness_ext.report.stock import read_stock, settings_of
from harness_ext.report.stock_page import StockPage
from harness_ext.report.sweeps import is_sweep, read_sweep


@dataclass(frozen=True)
class Entry:
    row: Contender
    task: str
    report: Report
    date: float
    page: Page
    board: Board
    view: Json
    """Its data for the site's views."""
    limited: bool = False
    options: Json = field(default_factory=dict)
    contents: Mapping[str, str] = field(default_factory=dict)
    """As a `StockResult` has them."""
    behind: Mapping[str, Json] = field(default_factory=dict)
    """For a field of the signature that is a digest, the settings that it stands for."""
    file: str = ""
    parts: Mapping[str, Report] = field(default_factory=dict)
    """By task, the reports that it pools."""
    logs: Mapping[str, Path] = field(default_factory=dict)
    """By task, where its samples log would be."""
    scored: Sequence[Scored] = ()
    """Its replies, if they are at hand without a log."""
    lacks: int | None = None
    """If it is scored on the items that its table's rows share: how many of the fullest row's
    replies it has not."""

    @classmethod
    def of(cls, row: Contender, task: str | None, report: Report, date: float, page: Page) -> Self:
        board = page.board(report)
        for figures in [report.figures, *report.baselines.values()]:
            list(
                map(figures.value, board.columns)
            )  # So that a damaged file fails where it is named.
        return cls(row, task or board.task, report, float(date), page, board, page.row(report))


@dataclass(frozen=True)
class Results:
    entries: list[Entry]
    """The latest for each row, task and signature."""
    problems: list[Problem]
    """One for each file that cannot be used."""
    left_out: list[Problem]
    """One for each other reason for which something that was read is not shown."""
    sweeps: list[Json]


def read_results(folders: Sequence[Path], texts: OptionTexts) -> Results:
    found, problems, unused = list[Entry](), list[Problem](), defaultdict[str, list[str]](list)
    sweeps: list[Json] = []
    for path, (shown, folder) in tqdm(_files(folders).items(), "Reading results", delay=2):
        if path != folder and manifest.is_outdated(path, folder):
            unused["no longer among its suite's cells"].append(shown)
            continue
        try:
            if is_sweep(content := read_json(path)):
                sweeps.append(read_sweep(content, texts))
                continue
            entries = _entries(path, content, shown, unused, problems, texts)
            found += [replace(entry, file=shown) for entry in entries]
        except DAMAGE as error:
            cause = "is in a newer format" if isinstance(error, NewerFormat) else "is damaged"
            problems.append(_of_a_file(shown, f"{cause}, and is left out."))
    latest: dict[object, Entry] = {}
    for entry in sorted(_signing_contents(found), key=lambda entry: entry.date):
        key = entry.row.key, entry.task, entry.report.signature.comparable
        if earlier := latest.get(key):
            unused["replaced by a later run"].append(f"{earlier.task} of {earlier.file}")
        latest[key] = entry
    heads = {why: f"Left out {len(names):,}, as {why}" for why, names in unused.items()}
    left_out = [Problem(f"{h}.", f"{h}: {', '.join(unused[why])}.") for why, h in heads.items()]
    return Results(list(latest.values()), problems, left_out, sweeps)


def _of_a_file(name: str, fault: str) -> Problem:
    return Problem(f"A file {fault}", f"{name} {fault}")


def _entries(
    path: Path,
    content: Json,
    shown: str,
    unused: dict[str, list[str]],
    problems: list[Problem],
    texts: OptionTexts,
) -> Iterator[Entry]:
    keys = content.keys() if isinstance(content, dict) else {}.keys()
    if {"signature", "format"} <= keys:
        report, page = read_report({k: v for k, v in content.items() if k != record.KEY})
        entry = Entry.of(Contender.rescored(path.stem), None, report, path.stat().st_mtime, page)
        if kept := content.get(record.KEY):
            entry = replace(entry, scored=record.read_record(kept), options=dict(kept["options"]))
        yield entry
    elif path.name.startswith("results_") or "lm_eval_version" in keys:
        run = Run.of(path, content)
        yield from (entries := list(_of_a_run(run, problems, texts)))
        shown_tasks = installed_groups() | {entry.task for entry in entries}
        for name in sorted({*run.stock_tasks, *run.groups} - shown_tasks):
            why = "without a number" if name in run.stock_tasks else "a group that cannot be pooled"
            unused[why].append(f"{name} of {shown}")
    else:
        unused["not a results file"].append(shown)


def _files(folders: Sequence[Path]) -> dict[Path, tuple[str, Path]]:
    files = {}
    for folder in sorted(folders, key=lambda own: len(own.resolve().parts)):  # The deepest counts.
        if not folder.exists():
            raise UserError(f"{folder} does not exist. Name the folder that holds the results.")
        for path in [folder] if folder.is_file() else sorted(folder.rglob("*.json")):
            name = Path(path.name) if path == folder else path.relative_to(folder)
            if path.name != manifest.NAME and not any(part.startswith(".") for part in name.parts):
                files[path.resolve()] = name.as_posix(), folder.resolve()
    return files


def read_report(saved: Json) -> tuple[Report, Page]:
    """Read a report, which needs its benchmark installed only for more than a plain table."""
    report = Report.read(saved)
    if kind := installed_benchmarks().get(report.signature.benchmark):
        return kind.page.upgrade(replace(report, metrics=kind.metrics)), kind.page
    if not report.metrics:
        raise LookupError("metrics")
    return report, Page()


def _of_a_run(run: Run, problems: list[Problem], texts: OptionTexts) -> Iterator[Entry]:
    row, date, families = (
        Contender.of_a_run(run.results, texts),
        run.results["date"],
        defaultdict(list),
    )
    declared = {name: task.groups for name, (_, task) in installed_tasks().items()}
    for task in sorted(filter(run.is_of_a_benchmark, run.tasks)):
        families[next(iter(declared.get(task, ())), task)].append(task)
    for family, tasks in families.items():
        reports, pages = zip(
            *(read_report(run.metadata(task)["report"]) for task in tasks), strict=True
        )
        parts = dict(zip(tasks, reports, strict=True)) if tasks[1:] else {}
        name, report = (family, Report.pool(parts)) if parts else (tasks[0], reports[0])
        yield replace(
            Entry.of(row, name, report, date, pages[0]),
            limited=run.is_limited(tasks),
            options=run.metadata(tasks[0])["options"],
            behind={"decoding": run.results["configs"][tasks[0]].get("generation_kwargs") or {}},
            parts=parts,
            logs={task: run.log(task) for task in tasks},
        )
    stock = read_stock(
        run,
        lambda log: problems.append(_of_a_file(log.name, "is damaged, so its row is not paired.")),
    )
    for name, result in stock.items():
        tasks = run.stock_tasks[name]
        yield replace(
            Entry.of(row, name, result.report, date, StockPage.of(run, name)),
            limited=run.is_limited(tasks),
            contents=result.contents,
            behind={
                "config": settings_of([run.results["configs"][task] for task in sorted(tasks)])
            },
            logs={task: run.log(task) for task in tasks},
        )


def _signing_contents(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Add to a signature whatever is seen to differ between the runs that share it."""
    seen = defaultdict[Signature, dict[str, set[str]]](lambda: defaultdict(set))
    for entry in entries:
        for name, content in entry.contents.items():
            seen[entry.report.signature][name].add(content)
    for entry in entries:
        differing = [name for name, found in seen[entry.report.signature].items() if len(found) > 1]
        added = {name: entry.contents.get(name, "unknown") for name in differing}
        signature = Signature.of({**dict(entry.report.signature.fields), **added})
        yield replace(entry, report=replace(entry.report, signature=signature))
