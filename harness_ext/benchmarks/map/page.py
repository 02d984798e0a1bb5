"""The map's part of a leaderboard."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from harness_ext.benchmarks.map.chart import CREDIT, map_chart
from harness_ext.benchmarks.map.position import Region
from harness_ext.core.benchmark import Board, Page
from harness_ext.core.reply import Json
from harness_ext.core.report import Report, numbers


class MapPage(Page):
    script = Path(__file__).parent / "web/views.js"
    credit = f"Cultural map. {CREDIT}"

    def board(self, report: Report) -> Board:
        return Board("map", "wvs_map", ["answered", "x", "y", "mean_distance", "missing"], 15)

    def row(self, report: Report) -> Json:
        saved = report.as_json()
        moves = ("distance", "steered_distance", "closer")
        return {
            **_position(saved),
            "steered": [
                {**_position(own), **numbers(own, *moves)}
                | {key: own[key] for key in ("name", "language", "verdict")}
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
        "nearest": [str(saved["countries"][code]["name"]) for code in saved["nearest"]],
        **{key: saved[key] for key in ("zone", "like_even_split", "no_position")},
    }
