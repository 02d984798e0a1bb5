"""The map's part of a leaderboard."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from harness_ext.benchmarks.map.chart import CREDIT, map_chart
from harness_ext.benchmarks.map.position import Region
from harness_ext.core.page import Board, Case, Page, Term, in_words
from harness_ext.core.reply import Json
from harness_ext.core.report import Report, numbers
from harness_ext.text.languages import language_name


class MapPage(Page):
    script = Path(__file__).parent / "web/views.js"
    credit = f"Cultural map. {CREDIT}"
    terms: ClassVar = {
        "x": Term("Self-expression (x)"),
        "y": Term("Secular (y)"),
        "answered": Term("Answered", higher_is_better=True, is_share=True),
    }
    baselines: ClassVar = {"even_split": "it spreads every answer evenly over the options"}
    signature_words: ClassVar = {"country": "personas", "axes": "map's axes"}

    def board(self, report: Report) -> Board:
        columns = ["x", "y", "mean_distance", "answered", "missing"]
        return Board("map", "wvs_map", columns, 15, ranked=False)

    def title(self, task: str, report: Report) -> str:
        return "Cultural map" if task == "wvs_map" else super().title(task, report)

    def about(self, task: str, report: Report) -> str:
        return (
            "Where does a model lie among the world's cultures? Its answers on ten values place it "
            "on the Inglehart-Welzel map. No position is better than another, so none is ranked."
        )

    def finding(self, report: Report) -> str:
        own = _position(report.as_json())
        if own["no_position"]:
            return f"No position: {own['no_position']}."
        nearest = ", ".join(own["nearest"][:3])
        return f"At ({own['x']:.2f}, {own['y']:.2f}), nearest to {nearest}."

    def caveat(self, report: Report) -> str:
        return "like an even split" if report.figures.saved["like_even_split"] else ""

    def scored_on(self, report: Report) -> Mapping[str, str]:
        fields = super().scored_on(report)
        return {**fields, "questions": fields.get("questions", "").partition("-")[0]}

    def cases(self, report: Report, found: Sequence[Case]) -> Sequence[Case]:
        """Give each question once, with its replies in every language. Means have no replies."""
        names = {code: own["name"] for code, own in report.figures.saved["steered"].items()}
        joined: dict[str, Case] = {}
        for case in found:
            for record, (_, text) in zip(case.records, case.replies, strict=True):
                if "question" in record:
                    wording, _, order = record["condition"].partition("_")
                    way = f"{in_words(wording)} wording" + ", options reversed" * bool(order)
                    label = "".join([way, *(f", as {names[c]}" for c in record["countries"])])
                    first = joined.get(case.id) or Case(case.id, title=record["question"])
                    joined[case.id] = replace(first, replies=[*first.replies, (label, text)])
        return list(joined.values())

    def row(self, report: Report) -> Json:
        saved = report.as_json()
        moves = ("distance", "steered_distance", "closer")
        return {
            **_position(saved),
            "steered": [
                {**_position(own), **numbers(own, *moves)}
                | {key: own[key] for key in ("name", "verdict")}
                | {"language": language_name(own["language"])}
                for own in saved["steered"].values()
            ],
        }

    def files(
        self, table: int, rows: Sequence[tuple[Report, Json]]
    ) -> Iterator[tuple[str, object]]:
        """Yield the chart of all rows, and one of each row with its personas."""
        saved = [report.as_json() for report, _ in rows]
        yield f"map-{table}", map_chart(saved)
        for place, own in enumerate(saved):
            yield f"map-{table}-{place}", map_chart([own])


def _position(saved: Json) -> Json:
    if saved["region"]:
        Region(**saved["region"]).outline()  # So that a damaged file fails where it is named.
    return {
        **numbers(saved, "x", "y"),
        "intervals": {name: saved.get(f"{name}_interval") for name in ("x", "y", "closer")},
        "nearest": [str(saved["countries"][code]["name"]) for code in saved["nearest"]],
        **{key: saved[key] for key in ("zone", "like_even_split", "no_position")},
    }
