"""Each row's file of items and replies. Large logs are read by several processes."""

import multiprocessing
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from harness_ext.core.page import Case
from harness_ext.core.reply import Json
from harness_ext.report.breakdowns import breakdowns_of
from harness_ext.report.cases import read_cases
from harness_ext.report.data_files import deliver
from harness_ext.report.descriptions import terms_of
from harness_ext.report.names import group_name
from harness_ext.report.public import Problem
from harness_ext.report.results import Entry
from harness_ext.report.runs import DAMAGE

MAX_CASES = 5000
MAX_CHARACTERS = 4000
_BYTES_PER_PROCESS = 50 * 2**20
_MAX_PROCESSES = 8


@dataclass(frozen=True)
class Written:
    digest: str
    breakdowns: Json
    problem: Problem | None


@dataclass(frozen=True)
class _Writer:
    folder: Path
    entries: Mapping[str, Entry]
    replies: bool

    def __call__(self, name: str) -> Written:
        entry, problem = self.entries[name], None
        try:
            cases = entry.page.cases(entry.report, read_cases(entry))
            shown = _shown_cases(entry, cases, self.replies)
        except (OSError, StopIteration, *DAMAGE):
            fault = "are damaged, and not shown."
            problem = Problem(
                f"A row's replies {fault}", f"The replies of {entry.task} in {entry.file} {fault}"
            )
            shown = _shown_cases(entry, cases := [], self.replies)
        return Written(deliver(self.folder, name, shown), breakdowns_of(entry, cases), problem)


_inherited: list[_Writer] = []


def write_rows(folder: Path, entries: Mapping[str, Entry], replies: bool) -> dict[str, Written]:
    """Write a data file for each entry, under its key."""

    def collect(written: Iterable[Written]) -> dict[str, Written]:
        progress = tqdm(written, "Reading replies", len(entries), delay=2)
        return dict(zip(entries, progress, strict=True))

    writer = _Writer(folder, entries, replies)
    logs = (log for entry in entries.values() for log in entry.logs.values() if log.exists())
    wanted = sum(log.stat().st_size for log in logs) // _BYTES_PER_PROCESS
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    if (processes := min(wanted, cores, _MAX_PROCESSES)) < 2:
        return collect(map(writer, entries))
    # Forked, so that the entries need not be sent.
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(processes, context, _inherited.append, (writer,)) as pool:
        return collect(pool.map(_write, entries))


def _write(name: str) -> Written:
    return _inherited[0](name)


def _shown_cases(entry: Entry, cases: Sequence[Case], replies: bool) -> Json:
    def shown(case: Case) -> Json:
        texts = {
            "title": case.title[:MAX_CHARACTERS],
            "prompt": _end_of(case.prompt),
            "expected": _end_of(case.expected),
            "replies": [(label, _end_of(text)) for label, text in case.replies],
        }
        return {
            "id": case.id,
            "verdict": case.verdict,
            "values": {name: round(value, 6) for name, value in case.values.items()},
            "groups": {name: group_name(name, str(code)) for name, code in case.groups.items()},
            **({key: text for key, text in texts.items() if text} if replies else {}),
        }

    kept = cases[:MAX_CASES]
    terms = terms_of(entry, dict.fromkeys(name for case in kept for name in case.values))
    return {
        "count": len(cases),
        "has_text": replies,
        "terms": {name: vars(term) for name, term in terms.items()},
        "cases": list(map(shown, kept)),
    }


def _end_of(text: str) -> str:
    """Keep the end of a long text, where a prompt has its question and a reply its answer."""
    return text if len(text) <= MAX_CHARACTERS else f"…{text[-MAX_CHARACTERS:]}"
