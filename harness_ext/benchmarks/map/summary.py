"""A position as text for the terminal."""

from harness_ext.core.reply import Json
from harness_ext.io.formatting import interval, number, paragraphs, table

_ROWS = {
    "x": "x: survival to self-expression",
    "y": "y: traditional to secular",
    "mean_distance": "mean distance to the countries",
}


def summarise(report: Json) -> str:
    even = report["baselines"]["even_split"]
    figures = [
        [title, *_figure(report, name), number(even[name], ".3f")] for name, title in _ROWS.items()
    ]
    nearest = [
        [country["name"], country["zone"], number(country["distance"], ".3f")]
        for country in map(report["countries"].get, report["nearest"])
    ]
    steered = [
        [
            own["name"],
            own["language"],
            *(number(own[name], ".3f") for name in ("x", "y", "distance", "steered_distance")),
            *_figure(own, "closer"),
            own["verdict"] or "-",
        ]
        for own in report["steered"].values()
    ]
    moves = ["x", "y", "distance before", "after", "closer by", "95% interval", "verdict"]
    values = ", ".join(f"{item} {number(value, '.2f')}" for item, value in report["values"].items())
    return paragraphs(
        table(figures, ["", "model", "95% interval", "even split"]),
        table(nearest, ["nearest countries", "zone", "distance"]),
        f"Their commonest zone: {report['zone']}" if report["zone"] else "",
        table(steered, ["persona", "asked in", *moves]),
        f"Mean answers: {values}",
        f"Answered: {number(report['answered'], '.0%')}" if "unanswered" in report else "",
    )


def _figure(figures: Json, name: str) -> list[str]:
    return [number(figures[name], ".3f"), interval(figures[f"{name}_interval"], ".3f")]
