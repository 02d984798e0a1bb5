"""Reading a folder of results into entries: one row's figures on one task."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from harness_ext.core.statistics import Estimate, share_estimate
from harness_ext.errors import UserError
from harness_ext.io.digest import comparable, digest
from harness_ext.io.files import read_text
from harness_ext.report.kinds import KINDS, Kind, kind_of
from harness_ext.report.rows import Row
from harness_ext.report.runs import OUR_TASKS

_NEWEST_FORMAT = 1


@dataclass(frozen=True)
class Entry:
    row: Row
    task: str
    kind: Kind
    signature: str
    date: float
    limited: bool
    figures: dict[str, Any]
    """A row of the table."""
    baselines: dict[str, dict[str, Any]]
    detail: dict[str, Any]
    """For the site's figures."""
    options: Mapping[str, Any]


def read_results(folders: Sequence[Path]) -> tuple[list[Entry], list[str]]:
    """The latest entry for each row, task and signature, and a line on each unusable file."""
    files = {}
    for folder in folders:
        if not folder.exists():
            raise UserError(f"{folder} does not exist. Name the folder that holds the results.")
        for path in [folder] if folder.is_file() else sorted(folder.rglob("*.json")):
            name = Path(path.name) if path == folder else path.relative_to(folder)
            if not any(part.startswith(".") for part in name.parts):
                files[path] = name.as_posix()
    entries, problems = [], []
    for path, shown in tqdm(files.items(), "Reading results", delay=2):
        try:
            entries += list(_entries(path))
        except (
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            ArithmeticError,
            RecursionError,
        ) as error:
            cause = "is in a newer format" if isinstance(error, _NewerFormat) else "is damaged"
            problems.append(f"{shown} {cause}, and is left out.")
    entries.sort(key=lambda entry: entry.date)
    return list(
        {(e.row.key, e.task, comparable(e.signature)): e for e in entries}.values()
    ), problems


class _NewerFormat(ValueError):
    pass


def _entries(path: Path) -> Iterator[Entry]:
    content = json.loads(read_text(path), parse_constant=lambda name: None)
    if isinstance(content, dict) and {"signature", "format"} <= content.keys():
        kind = kind_of(content)
        yield _entry(Row.rescored(path.stem), kind.task, content, path.stat().st_mtime, False, {})
    elif path.name.startswith("results_") or (
        isinstance(content, dict) and "lm_eval_version" in content
    ):
        yield from _of_a_run(content)


def _of_a_run(results: Mapping[str, Any]) -> Iterator[Entry]:
    row = Row.of_a_run(results)
    families: dict[str, dict[str, Any]] = defaultdict(dict)
    for task, config in results["configs"].items():
        if task.startswith(OUR_TASKS) and "options" in config["metadata"]:
            family = task.rpartition("_")[0] if task.startswith("lang_confusion") else task
            families[family][task] = config["metadata"]
    for family, tasks in families.items():
        counts = [results["n-samples"][task] for task in tasks]
        limited = any(count["effective"] < count["original"] for count in counts)
        (task, first), *others = tasks.items()
        report = (
            _pooled([tasks[task]["report"] for task in sorted(tasks)])
            if others
            else first["report"]
        )
        yield _entry(
            row, family if others else task, report, results["date"], limited, first["options"]
        )


def _entry(
    row: Row,
    task: str,
    report: Mapping[str, Any],
    date: float,
    limited: bool,
    options: Mapping[str, Any],
) -> Entry:
    if report["format"] > _NEWEST_FORMAT:
        raise _NewerFormat
    kind = kind_of(report)
    # A baseline's alignment is on the questions that the model answered.
    whole = {} if report.get("answered") == 1 else {"alignment": None}
    baselines = {
        name: kind.figures(fields | whole) for name, fields in report.get("baselines", {}).items()
    }
    figures, detail = kind.figures(report), kind.detail(report)
    detail["notes"] = list(map(str, report["notes"]))
    return Entry(
        row,
        task,
        kind,
        report["signature"],
        float(date),
        limited,
        figures,
        baselines,
        detail,
        options,
    )


def _pooled(reports: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The languages of one run of a confusion group, as one report."""
    counts = [round(r["replies"] * (1 - r.get("missing", 0))) for r in reports]
    total = sum(counts)
    pooled: dict[str, Any] = {"format": max(report["format"] for report in reports)}
    pooled["missing"] = 1 - total / sum(report["replies"] for report in reports)
    for metric in set(KINDS["confusion"].columns) - {"lpr", "wpr", "missing"}:
        if all(report[metric] is not None for report in reports):
            pooled[metric] = (
                sum(r[metric] * n for r, n in zip(reports, counts, strict=True)) / total
            )
    usable = (
        share_estimate(round(pooled["usable"] * total), total) if "usable" in pooled else Estimate()
    )
    languages = {code: figures for r in reports for code, figures in r["languages"].items()}
    signatures = [comparable(report["signature"]) for report in reports]
    shared = [
        part for part in signatures[0].split("|") if all(part in s.split("|") for s in signatures)
    ]
    return pooled | {
        **usable.as_fields("usable"),
        "signature": "|".join([*shared, f"languages:{'+'.join(languages)}-{digest(signatures)}"]),
        "contributions": [value for report in reports for value in report.get("contributions", [])],
        "languages": languages,
        "notes": [f"{'+'.join(r['languages'])}: {note}" for r in reports for note in r["notes"]],
    }
