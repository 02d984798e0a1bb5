"""The site's data files: a small index, and what each view loads only when it is opened."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

from tqdm import tqdm

from harness_ext.core.page import Case
from harness_ext.core.reply import Json
from harness_ext.errors import UserError
from harness_ext.report.breakdowns import breakdowns_of, rounded
from harness_ext.report.cases import read_cases
from harness_ext.report.descriptions import Description, terms_of, why_in_words
from harness_ext.report.gains import gains_of
from harness_ext.report.names import group_name
from harness_ext.report.ranking import Table
from harness_ext.report.results import Entry
from harness_ext.report.runs import DAMAGE

MAX_CASES = 5000
MAX_CHARACTERS = 4000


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


def files_of(
    sections: Sequence[Section], labels: Mapping[str, str], replies: bool, problems: list[str]
) -> Iterator[tuple[str, object]]:
    everyone = [entry for section in sections for entry in section.entries]
    yield "neurons", {labels[e.row.key]: e.row.neurons for e in everyone if e.row.neurons}
    progress = tqdm(total=len(everyone), desc="Writing the site", delay=2)
    for number, section in enumerate(sections):
        entries, breakdowns = section.entries, {}
        for place, entry in enumerate(entries):
            cases = _cases(entry, problems)
            breakdowns[labels[entry.row.key]] = breakdowns_of(entry, cases)
            yield f"cases-{number}-{place}", _shown_cases(entry, cases, replies)
            progress.update()
        yield f"breakdowns-{number}", breakdowns
        yield f"table-{number}", _table(section, labels)
        yield f"board-{number}", _view_rows(section, labels)
        yield from entries[0].page.files(number, [(e.report, e.options) for e in entries])
    progress.close()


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


def _cases(entry: Entry, problems: list[str]) -> Sequence[Case]:
    try:
        return entry.page.cases(entry.report, read_cases(entry))
    except (UserError, StopIteration, *DAMAGE):
        problems.append(f"The replies of {entry.task} in {entry.file} are damaged, and not shown.")
        return []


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
