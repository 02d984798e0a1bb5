"""Language confusion's part of a leaderboard."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from harness_ext.benchmarks.confusion.verdicts import is_logged
from harness_ext.core.outcomes import Outcome
from harness_ext.core.page import Board, Case, Page, Term
from harness_ext.core.reply import Item, Json, Reply
from harness_ext.core.report import Figures, Report
from harness_ext.errors import UserError
from harness_ext.text.languages import language_name

_COLUMNS = (
    "usable",
    "nt_ratio",
    "degenerate",
    "echo",
    "unjudged",
    "rouge_l",
    "lpr",
    "wpr",
    "missing",
)
_SHARES = {
    "usable": "Usable",
    "nt_ratio": "Wrong language",
    "degenerate": "Degenerate",
    "echo": "Echo",
    "unjudged": "Unjudged",
    "lpr": "Line pass rate",
    "wpr": "Word pass rate",
    "scored": "Long enough",
    "detector_error": "Detector error",
}
_LCB = "It gets the prompts of the Language Confusion Benchmark (LCB, Marchisio et al. 2024)"
_SOURCES = {
    "": ("", "It is asked questions, each to be answered in a given language."),
    "any": ("", "It is asked questions, each to be answered in a given language."),
    "hard": (
        "hard prompts",
        "It gets conversations in which another language tempts it, such as a question with "
        "English search results.",
    ),
    "xlsum": ("summaries", "It summarises news articles from XL-Sum."),
    "dolly": ("instructions", "It follows instructions from Dolly."),
    "lcb": ("LCB", f"{_LCB}."),
    "lcb_mono": ("monolingual LCB", f"{_LCB} that are in the language wanted."),
    "lcb_cross": ("cross-lingual LCB", f"{_LCB} that ask in English for another language."),
}
_LCB_TASKS: Mapping[tuple[str, ...], str] = {
    ("monolingual",): "lcb_mono",
    ("crosslingual",): "lcb_cross",
}
_VERDICTS = {
    "usable": "Usable",
    "wrong_language": "Wrong language",
    "degenerate": "Degenerate",
    "echo": "Only repeats the question",
    "unjudged": "Too little text to judge",
}


class ConfusionPage(Page):
    script = Path(__file__).parent / "web/views.js"
    terms: ClassVar = {
        **{name: Term(title, is_share=True) for name, title in _SHARES.items()},
        "rouge_l": Term("ROUGE-L"),
    }
    signature_words: ClassVar = {
        "samples": "prompts",
        "detector": "language detector",
        "words": "English word list",
        "cut": "shortened documents",
        "expected": "source of the language wanted",
    }

    def upgrade(self, report: Report) -> Report:
        """Work out what pooling needs and 0.2.0 did not save: each mean's count, and the units."""
        if report.groups:
            return report
        figures, saved = report.figures, report.figures.saved
        arrived = saved["replies"] * (1 - saved.get("missing", 0))
        scored = arrived * (figures["scored"].value or 0)
        counts = {"lpr": scored, "wpr": scored * (figures["lpr"].value or 0)}
        estimates = {
            name: replace(own, count=round(counts.get(name, arrived)))
            for name, own in figures.estimates.items()
        }
        return replace(
            report,
            figures=replace(figures, estimates=estimates),
            units=[f"{place:05}" for place in range(len(figures.contributions or ()))],
            groups={
                "languages": {code: Figures.read(own) for code, own in saved["languages"].items()}
            },
        )

    def board(self, report: Report) -> Board:
        # Results from before version 3 of the method have no `unjudged`.
        has_unjudged = report.figures["unjudged"].value is not None
        columns = [name for name in _COLUMNS if name != "unjudged" or has_unjudged]
        return Board("confusion", "lang_confusion", columns, 20)

    def title(self, task: str, report: Report) -> str:
        if not task.startswith("lang_confusion"):
            return super().title(task, report)
        source, (first, *others) = _SOURCES[_source(task, report)][0], report.groups["languages"]
        title = "Language confusion" + ("" if others else f" in {_name(first)}")
        return f"{title}, {source}" if source else title

    def about(self, task: str, report: Report) -> str:
        is_a_table = report.signature.get("prompt") == "unknown"
        source = _source(task, report)
        how = _SOURCES[source][1] if source or not is_a_table else "Recorded replies are judged."
        return f"Does a model reply in the language that the user wants? {how}"

    def finding(self, report: Report) -> str:
        shares = {code: own["usable"].value for code, own in report.groups["languages"].items()}
        known = sorted((share, _name(code)) for code, share in shares.items() if share is not None)
        if len(known) < 2 or known[0][0] == known[-1][0]:
            return ""
        (low, worst), (high, best) = known[0], known[-1]
        return f"Usable replies range from {low:.0%} in {worst} to {high:.0%} in {best}."

    def scored_on(self, report: Report) -> Mapping[str, str]:
        return {k: v for k, v in super().scored_on(report).items() if k != "cut"}

    def item_key(self, item: Item) -> Hashable:
        """In LCB's files, each source of each of the two tasks numbers its prompts anew."""
        return item.data.get("place"), item.data.get("text"), item.data.get("lcb", {}).get("task")

    def cases(self, report: Report, found: Sequence[Case]) -> Sequence[Case]:
        def badness(case: Case) -> tuple[float, ...]:
            values = case.values
            return values.get("usable", 2), values.get("unjudged", 0), values.get("lpr", 1)

        return sorted(map(_described, found), key=badness)

    def redacted(self, reply: Reply) -> Reply:
        """Keep the conversations of a product's users out of reports. LCB's are public."""
        if not is_logged(item := reply.item) or "lcb" in item.data:
            return reply
        data = {**item.data, "text": "", "redacted": True}
        return Reply(replace(item, data=data), "", outcome=Outcome(reply.missing))

    def row(self, report: Report) -> Json:
        languages = {_name(code): own for code, own in report.groups["languages"].items()}
        groups = {"All": report.figures, **languages} if len(languages) > 1 else languages
        shown = ("usable", "nt_ratio", "degenerate", "rouge_l")
        return {
            "languages": {
                name: {
                    **{n: own[n].value for n in shown},
                    "intervals": {n: own[n].interval for n in shown},
                }
                for name, own in groups.items()
            }
        }


def _source(task: str, report: Report) -> str:
    name = task.removeprefix("lang_confusion").lstrip("_")
    if not name and "lcb" in (saved := report.figures.saved):  # A table of replies.
        held = tuple(own for own in ("monolingual", "crosslingual") if own in saved["lcb"])
        return _LCB_TASKS.get(held, "lcb")
    return next((own for own in (name, name.rpartition("_")[0]) if own in _SOURCES), "")


def _name(code: str) -> str:
    with suppress(UserError):
        return language_name(code)
    return code


def _described(case: Case) -> Case:
    """Add the question and the verdict. A log has only the metrics to tell the latter by."""
    record, values = case.records[0], case.values
    scored = record.get("values", {})
    if "verdict" in scored:
        verdict = _VERDICTS[scored["verdict"]]
        if scored["verdict"] == "wrong_language" and scored["found"]:
            verdict += f": {_name(scored['found'])}"
    else:
        signs = ("usable", "degenerate", "unjudged")
        verdict = next((_VERDICTS[name] for name in signs if values.get(name)), "")
        verdict = verdict or ("Wrong language" if values.get("nt_ratio") else "Not usable")
    if record.get("redacted"):
        case = replace(case, replies=(), expected="")
    lcb = record.get("lcb", {})
    source = {name: lcb[name] for name in ("task", "source") if lcb.get(name)}
    return replace(
        case,
        title=record.get("text", "")[:300],
        verdict=case.verdict or verdict,
        values={name: values[name] for name in _COLUMNS if name in values},
        groups={**case.groups, **source},
    )
