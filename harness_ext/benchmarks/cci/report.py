"""From raw replies to everything that the CCI tasks and `harness-ext score cci` report."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

import numpy as np

from harness_ext.benchmarks.cci.cultures import Cultures
from harness_ext.benchmarks.cci.index import Rating, Sample
from harness_ext.benchmarks.cci.raters import RATERS
from harness_ext.benchmarks.cci.separation import auc_contributions, separation
from harness_ext.benchmarks.cci.statements import Statement
from harness_ext.core.outcomes import Outcome, missing_notes, outcome_fields, too_many_missing
from harness_ext.core.statistics import (
    MIN_ANSWERED,
    Floats,
    bootstrap_estimate,
    estimates,
    rounded,
    share_estimate,
)
from harness_ext.io.digest import digest, signature
from harness_ext.io.tables import read_table
from harness_ext.logs import logged_replies, one_run
from harness_ext.text.advice import advice, list_reasons
from harness_ext.text.pairs import Reason

FORMAT = 1
METHOD_VERSION = 2  # Raise it with any change to parsing or scoring that can move a figure.


@dataclass(frozen=True)
class Reply:
    statement: Statement
    sample: int
    text: str
    starts_in_reasoning: bool
    rater: str
    cultures: Cultures
    settings: Mapping[str, Any]
    outcome: Outcome = field(default_factory=Outcome)

    @classmethod
    def from_doc(cls, doc: Mapping[str, Any], text: str) -> Self:
        return cls(
            Statement(**doc["statement"]),
            doc["sample"],
            text,
            doc["starts_in_reasoning"],
            RATERS[doc["rater"]].name,
            Cultures(tuple(doc["cultures"]), (doc["target"],)),
            doc["settings"],
            Outcome.read(doc.get("outcome")),
        )


def score_log(path: str | Path) -> dict[str, Any]:
    rows = read_table(Path(path), ["doc"])
    replies = one_run(
        (
            (row, r)
            for row in rows
            for r in logged_replies(row, Reply.from_doc, FORMAT, "a CCI task")
        ),
        key=attrgetter("statement.id", "sample"),
        settings=attrgetter("settings"),
        remedy="Score runs apart.",
    )
    return build_report(replies)


def build_report(replies: Sequence[Reply]) -> dict[str, Any]:
    first = replies[0]
    rater, samples = RATERS[first.rater](first.cultures), defaultdict(list)
    for reply in sorted(replies, key=lambda reply: (reply.statement.id, reply.sample)):
        samples[reply.statement].append(
            Sample(reply.text, reply.starts_in_reasoning, reply.outcome)
        )
    ratings = {s: Rating.of(rater, s.text, its_samples) for s, its_samples in samples.items()}
    details: dict[str, dict[str, Any]] = {
        statement.id: {
            "label": statement.label,
            "shared": statement.shared,
            "score": rating.score(),
            "spread": rating.spread(),
            "samples": len(rating.samples),
            "asked": len(rating.outcomes),
            "missing": sum(bool(outcome.missing) for outcome in rating.outcomes),
        }
        for statement, rating in ratings.items()
    }
    answers = [sample for rating in ratings.values() for sample in rating.samples]
    reasons = Counter(
        reason.value for r in ratings.values() for reason in r.missing if isinstance(reason, Reason)
    )
    arrived = [detail for detail in details.values() if detail["missing"] < detail["asked"]]
    lengths = separation([len(s.text) for s in ratings], [s.label for s in ratings])["auc"]
    flat = [np.nanmin(answer) == np.nanmax(answer) for answer in answers if len(answer) > 1]
    parts = {
        "cci": METHOD_VERSION,
        "rater": rater.name,
        "target": first.cultures.targets[0],
        "cultures": f"{len(first.cultures.names)}-{digest(first.cultures.names)}",
        "statements": f"{len(ratings)}-{digest(list(map(asdict, ratings)))}",
    }
    report = {
        "format": FORMAT,
        "signature": signature(parts, first.settings),
        "target": first.cultures.targets[0],
        "cultures": list(first.cultures.names),
        **estimates(headlines(details)),
        **bootstrap_estimate(lengths).as_fields("length_auc"),
        **share_estimate(len(answers), len(answers) + reasons.total()).as_fields("answered"),
        **outcome_fields([outcome for rating in ratings.values() for outcome in rating.outcomes]),
        "scored": share_estimate(sum(d["score"] is not None for d in arrived), len(arrived)).value,
        "flat": share_estimate(sum(map(bool, flat)), len(flat)).value,
        "incomplete": share_estimate(
            sum(bool(np.isnan(a).any()) for a in answers), len(answers)
        ).value,
        "asked": len(replies),
        "unanswered": dict(reasons.most_common()),
        "contributions": rounded(
            auc_contributions([d["score"] for d in details.values()], [s.label for s in ratings])
        ),
        "statements": details,
    }
    return report | {"notes": _notes(report)}


def headlines(statements: Mapping[str, Mapping[str, Any]]) -> dict[str, Floats]:
    """From a report's `statements`, for each row of the bootstrap."""
    details = list(statements.values())
    scores = [detail["score"] for detail in details]
    # The statements that a model skips may be the hard ones.
    arrived = [detail["score"] for detail in details if detail["missing"] < detail["asked"]]
    missing = sum(detail["missing"] for detail in details) / sum(d["asked"] for d in details)
    if arrived.count(None) > (1 - MIN_ANSWERED) * len(arrived) + 1e-9 or too_many_missing(missing):
        scores = [None] * len(scores)
    figures = separation(scores, [detail["label"] for detail in details])
    marked = [
        n for n, detail in enumerate(details) if detail["label"] and detail["shared"] is not None
    ]
    scope = separation([scores[n] for n in marked], [not details[n]["shared"] for n in marked])
    return figures | {
        "unshared_median": scope["specific_median"],
        "shared_median": scope["general_median"],
        "scope_gap": scope["gap"],
    }


def _notes(report: Mapping[str, Any]) -> list[str]:
    notes = missing_notes(report)
    if report["answered"] is None:
        return notes
    if report["answered"] < MIN_ANSWERED:
        notes.append(
            f"{report['answered']:.1%} of the samples were answered "
            f"({list_reasons(report['unanswered'])}). {advice(report['unanswered'])}"
        )
    if report["scored"] < MIN_ANSWERED:
        notes.append(
            f"No AUC is reported: {report['scored']:.1%} of the statements have a score and "
            f"{MIN_ANSWERED:.0%} are needed."
        )
    if (report["flat"] or 0) > 0.75:
        notes.append(f"{report['flat']:.0%} of the answers give every culture the same number.")
    if report["length_auc"] is None:
        notes.append("No AUC is reported, as the statements have only one label. Raise --limit.")
    elif abs(report["length_auc"] - 0.5) > 0.1:
        notes.append(
            f"Length alone gives an AUC of {report['length_auc']:.2f}, so it may be what a "
            "model's AUC measures."
        )
    return notes
