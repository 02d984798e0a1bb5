"""What a reader is told of a table: what it asks, what each column means, and why it is apart."""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from harness_ext.core.page import Term, in_words
from harness_ext.core.registry import installed_benchmarks
from harness_ext.io.digest import digest
from harness_ext.report.differences import contrast
from harness_ext.report.names import listed
from harness_ext.report.ranking import LIMITED, Table, baseline_label
from harness_ext.report.results import Entry

_MISSING = Term(
    "Missing",
    "the share of requests with no reply to score, as when a server fails. They are left out",
    higher_is_better=False,
    is_share=True,
)
_TIES = (
    "Possible ranks are those that the data cannot rule out, at p < 0.05 against each other model."
)


@dataclass(frozen=True)
class Description:
    id: str
    """Its name in an address, which stays as other rows and tables come and go."""
    title: str
    variant: str
    """What sets it apart from its task's other tables."""
    about: str
    apart: str
    """Why its task has several tables."""
    terms: Mapping[str, Term]
    remarks: Sequence[str]
    """What to know before comparing its rows."""
    key: Sequence[str]
    """What its ranks and baselines mean."""
    notes: Sequence[str]
    """The reports' warnings, each with the rows that it is about."""
    credit: str
    recorded: bool
    """Whether all its rows were scored from tables of replies, and not asked by the task."""

    @property
    def name(self) -> str:
        return f"{self.title} ({self.variant})" if self.variant else self.title


def describe_tables(
    groups: Sequence[Sequence[Entry]], tables: Sequence[Table]
) -> list[Description]:
    described, by_task = list[Description](), defaultdict(list)
    for group in groups:
        by_task[group[0].task].append(group[0])
    for group, table in zip(groups, tables, strict=True):
        first, peers = group[0], by_task[table.task]
        differences = contrast(peers)
        place = next(place for place, peer in enumerate(peers) if peer is first)
        variant = differences.words[place] or (f"table {place + 1}" if peers[1:] else "")
        apart = (
            f"This benchmark has {len(peers)} tables, which differ in "
            f"{_listed(differences.topics) or 'their runs'}. "
            "Compare scores only within one."
        )
        id = f"{table.task}-{digest(table.signature)}"
        taken = sum(other.id.startswith(id) for other in described)
        asked = [entry for entry in group if entry.report.signature.get("prompt") != "unknown"]
        shown = (asked or group)[0]
        described.append(
            Description(
                id + (f"-{taken + 1}" if taken else ""),
                shown.page.title(shown.task, shown.report)
                + ("" if asked else ", recorded replies"),
                variant,
                shown.page.about(shown.task, shown.report) or _docstring(first),
                apart if peers[1:] else "",
                terms_of(first, table.columns),
                _remarks(group),
                _key(first, table),
                _notes(table),
                first.page.credit,
                not asked,
            )
        )
    return described


def terms_of(entry: Entry, names: Iterable[str]) -> dict[str, Term]:
    metrics, terms = {metric.name: metric for metric in entry.report.metrics}, {}
    for name in names:
        term = entry.page.terms.get(name) or (_MISSING if name == "missing" else None)
        term = term or Term(in_words(name.replace(",", ", ")))
        if metric := metrics.get(name):
            direction = metric.higher_is_better if entry.board.ranked else term.higher_is_better
            term = replace(term, description=metric.description, higher_is_better=direction)
        terms[name] = term
    return terms


def why_in_words(apart: str | None) -> str:
    return "a partial run" if apart == LIMITED else apart or ""


def _listed(topics: Sequence[str]) -> str:
    return listed([f"the {topic}" for topic in topics])


def _docstring(entry: Entry) -> str:
    kind = installed_benchmarks().get(entry.report.signature.benchmark)
    first_paragraph = inspect.cleandoc((kind and kind.__doc__) or "").partition("\n\n")[0]
    return " ".join(first_paragraph.split())


def _remarks(group: Sequence[Entry]) -> list[str]:
    remarks = []
    if group[0].lacks is not None and (tally := group[0].report.tally):
        remarks.append(
            f"Some rows lack a few replies, so every row is scored on the {tally.replies:,} that "
            "all have. A score may therefore differ a little from the model's own report."
        )
    if topics := contrast(group).topics:
        remarks.append(
            f"These rows were not all asked alike: they differ in {_listed(topics)}, as stated "
            "beside each. A gap between two of them may come from that."
        )
    if all(entry.limited for entry in group):
        remarks.append("These runs asked only some of the items, so they are not ranked.")
    return remarks


def _key(first: Entry, table: Table) -> list[str]:
    meanings = {name: first.page.baselines.get(name, "") for name in first.report.baselines}
    return [
        *[_TIES] * any(row.model_tied_ranks for row in table.rows),
        *(
            f"{baseline_label(name)} is not a model{': ' * bool(meaning)}{meaning}."
            for name, meaning in meanings.items()
        ),
    ]


def _notes(table: Table) -> list[str]:
    models, about = [row for row in table.rows if not row.baseline], defaultdict(list)
    for row in models:
        for note in dict.fromkeys(row.notes):
            about[note].append(row.label)
    return [
        f"{'All models' if len(labels) == len(models) > 1 else listed(labels)}: {note}"
        for note, labels in about.items()
    ]
