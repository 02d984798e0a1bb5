"""The site's data files: a small index, and what each view loads only when it is opened."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from harness_ext.core.reply import Json
from harness_ext.report.breakdowns import rounded
from harness_ext.report.data_files import deliver
from harness_ext.report.descriptions import Description, why_in_words
from harness_ext.report.gains import gains_of
from harness_ext.report.public import Problem
from harness_ext.report.ranking import Table
from harness_ext.report.results import Entry
from harness_ext.report.row_files import write_rows


@dataclass(frozen=True)
class Section:
    """A table with its words and its entries."""

    table: Table
    description: Description
    entries: Sequence[Entry]


def index_of(sections: Sequence[Section], labels: Mapping[str, str]) -> Json:
    """Give what the first page shows: each table's words, and each row's first figure."""
    rows = {entry.row.key: entry.row for section in sections for entry in section.entries}
    return {
        "boards": [_summary(section, labels) for section in sections],
        "models": [
            {
                "label": labels[key],
                "name": row.name,
                "model": row.model,
                "modifiers": row.modifiers,
                "settings": row.settings,
                "has_neurons": bool(row.neurons),
            }
            for key, row in rows.items()
        ],
    }


def _summary(section: Section, labels: Mapping[str, str]) -> Json:
    table, entries = section.table, section.entries
    gains = {labels[key]: rounded(gain) for key, gain in gains_of(entries).items()}
    findings = {labels[e.row.key]: e.page.finding(e.report) for e in entries if not table.ranked}
    rows = [
        {
            "label": row.label,
            "baseline": row.baseline,
            "value": row.values[table.columns[0]],
            "interval": row.interval,
            "rank": row.model_rank,
            "why": why_in_words(row.apart),
            "remarks": row.remarks,
            "gain": gains.get(row.label),
            "finding": findings.get(row.label),
        }
        for row in table.rows
    ]
    groups = entries[0].report.groups
    return {
        **{k: v for k, v in asdict(section.description).items() if k != "notes"},
        **{k: getattr(table, k) for k in ("task", "kind", "signature", "columns", "ranked")},
        "name": section.description.name,
        "has_breakdowns": any(len(own) > 1 for own in groups.values()),
        "scores": [{k: v for k, v in row.items() if v or k == "value"} for row in rows],
    }


def write_data(
    folder: Path, sections: Sequence[Section], labels: Mapping[str, str], replies: bool
) -> tuple[list[str], list[Problem]]:
    """Write the files of the tables and their views. Give their digests, and any problems."""
    entries = {
        f"cases-{number}-{place}": entry
        for number, section in enumerate(sections)
        for place, entry in enumerate(section.entries)
    }
    rows = write_rows(folder, entries, replies)

    def files() -> Iterator[tuple[str, object]]:
        everyone = entries.values()
        yield "neurons", {labels[e.row.key]: e.row.neurons for e in everyone if e.row.neurons}
        for number, section in enumerate(sections):
            breakdowns = {
                labels[entry.row.key]: rows[f"cases-{number}-{place}"].breakdowns
                for place, entry in enumerate(section.entries)
            }
            yield f"breakdowns-{number}", breakdowns
            yield f"table-{number}", _table(section, labels)
            yield f"board-{number}", _view_rows(section, labels)
            reports = [(entry.report, entry.options) for entry in section.entries]
            yield from section.entries[0].page.files(number, reports)

    digests = [*(row.digest for row in rows.values()), *(deliver(folder, *f) for f in files())]
    return digests, [row.problem for row in rows.values() if row.problem]


def _table(section: Section, labels: Mapping[str, str]) -> Json:
    own = {
        labels[entry.row.key]: {"place": place, "finding": entry.page.finding(entry.report)}
        for place, entry in enumerate(section.entries)
    }
    rows = [
        {**vars(row), "why": why_in_words(row.apart), **({} if row.baseline else own[row.label])}
        for row in section.table.rows
    ]
    return {"rows": rows, "notes": section.description.notes}


def _view_rows(section: Section, labels: Mapping[str, str]) -> list[Json]:
    notes = {row.label: row.notes for row in section.table.rows if not row.baseline}
    return [
        {
            **entry.view,
            "label": labels[entry.row.key],
            "model": entry.row.model,
            "modifiers": entry.row.modifiers,
            "notes": notes[labels[entry.row.key]],
            "place": place,
        }
        for place, entry in enumerate(section.entries)
    ]
