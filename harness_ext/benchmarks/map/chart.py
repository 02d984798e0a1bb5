"""The map as a Vega-Lite chart, for `score -o` and for the site."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from harness_ext.benchmarks.map.labels import Labeller
from harness_ext.benchmarks.map.position import Region
from harness_ext.benchmarks.map.projection import countries, even_split
from harness_ext.core.reply import Json
from harness_ext.core.statistics import Floats

CREDIT = (
    "Axes and countries: Tao et al. (2024), CDLA-Permissive-2.0, from the World Values Survey and "
    "the European Values Study, for non-profit use."
)
_WIDTH = 900
_INK, _GREY = "#1f2328", "#57606a"
# Okabe and Ito's, with brown for their yellow and grey for their black. Shapes repeat them.
_COLOURS = "#009e73 #0072b2 #d55e00 #e69f00 #cc79a7 #8c564b #56b4e9 #7f7f7f"
_SHAPES = "circle square triangle-up triangle-down triangle-right triangle-left square circle"
_FROM_START = {"x2": {"field": "x0"}, "y2": {"field": "y0"}}
_CROSS = "M-1,-1L1,1M-1,1L1,-1"


@dataclass(frozen=True, eq=False)
class _Mark:
    place: int
    """Its report's number among those of the chart."""
    label: str
    point: Floats
    outline: Floats
    start: Floats | None = None
    """The unsteered position, if this one is steered."""
    steered: bool = False


def map_chart(reports: Sequence[Json], names: Sequence[str] = ()) -> Json:
    """Draw saved reports. Personas are shown only for a single one, as more would crowd the map.

    A page may set two parameters, each with an entry for every report: `names`, and `bases`, the
    number of the report that is the same model without modifiers, or -1.
    """
    marks = [m for n, own in enumerate(reports) for m in _marks(n, own, len(reports) == 1)]
    shown = np.vstack([[[-1.7, -1.6], [3.9, 2.1]], *(m.outline for m in marks)])
    low, high = shown.min(axis=0) - 0.25, shown.max(axis=0) + 0.25
    unit = _WIDTH / max(high - low)  # Pixels, the same on both axes, so that distances are true.
    targets = list(reports[0]["steered"]) if len(reports) == 1 else []
    targets = [code for code in targets if code in countries()]
    nearest = [code for report in reports for code in report["nearest"]]
    labels = list(_labels(marks, targets, nearest, low, high, unit))
    return {
        "title": {
            "text": "The Inglehart–Welzel cultural map",
            "subtitle": [*_reading_guide(marks), CREDIT],
            **{"anchor": "start", "fontSize": 18, "subtitleColor": _GREY, "subtitlePadding": 6},
        },
        **dict(zip(("width", "height"), ((high - low) * unit).round().tolist(), strict=True)),
        "autosize": "pad",
        "background": "white",
        "params": [
            {"name": "names", "value": list(names) or [""] * len(reports)},
            {"name": "bases", "value": [-1] * len(reports)},
            {"name": "places", "value": [[own["x"], own["y"]] for own in reports]},
        ],
        "encoding": {
            "x": _axis("x", "Survival  ←  x  →  Self-expression", low[0], high[0]),
            "y": _axis("y", "Traditional  ←  y  →  Secular", low[1], high[1]),
        },
        "layer": [
            _regions(marks),
            _leaders(labels),
            *_countries(targets),
            _layer([_xy(even_split())], "point", shape=_CROSS, size=130, stroke=_INK, opacity=1),
            *_arrows(marks, unit),
            *_models(marks, numbered=len(reports) > 1),
            *_texts(labels),
        ],
    }


def _marks(place: int, report: Json, is_alone: bool) -> Iterator[_Mark]:
    def locate(saved: Json) -> tuple[Floats, Floats]:
        point = np.array([saved["x"], saved["y"]])
        return point, point + (Region(**saved["region"]).outline() if saved["region"] else [[0, 0]])

    steered, start = report["steered"].values() if is_alone else (), None
    if report["x"] is not None:
        start, outline = locate(report)
        label = "unsteered" if steered else "model" if is_alone else str(place + 1)
        yield _Mark(place, label, start, outline)
    for own in steered:
        if own["x"] is not None:
            yield _Mark(place, f"as {own['name']}", *locate(own), start, steered=True)


def _reading_guide(marks: Sequence[_Mark]) -> list[str]:
    parts = {
        "Ellipses hold 95% of the positions that option order and wording give.": any(
            len(mark.outline) > 1 for mark in marks
        ),
        "Solid arrows lead to a country's persona.": any(mark.steered for mark in marks),
        "Dashed arrows lead from a model to the same with modifiers.": any(m.place for m in marks),
    }
    return [line] if (line := " ".join(text for text, applies in parts.items() if applies)) else []


def _labels(
    marks: Sequence[_Mark],
    targets: Sequence[str],
    nearest: Sequence[str],
    low: Floats,
    high: Floats,
    unit: float,
) -> Iterator[Json]:
    """Label the marks, and then as many countries as there is room for."""
    places = {code: np.array([own.x, own.y]) for code, own in countries().items()}
    main = [(mark.label, mark.point) for mark in marks] + [("even split", even_split())]
    main += [(countries()[code].name, places[code]) for code in targets]
    labeller = Labeller(low * unit, high * unit)
    labeller.block((point * unit for point in places.values()), 3.5)
    labeller.block((point * unit for _, point in main), 8)
    for mark in marks:
        if mark.start is not None:
            labeller.block(np.linspace(mark.start, mark.point, 100) * unit, 0.5)
    for text, point in main:
        if box := labeller.place(point * unit, text, 13, range(10, 200, 4)):
            is_far = np.linalg.norm(box.edge - point * unit) > 11
            leader = {**_xy(point), **_xy(box.edge / unit, "0")} if is_far else None
            yield {**_xy(box.centre / unit), "text": text, "bold": True, "leader": leader}
    for code in dict.fromkeys([*nearest, *places]):
        name = countries()[code].name
        if code not in targets and (box := labeller.place(places[code] * unit, name, 9, [4, 7.5])):
            yield {**_xy(box.centre / unit), "text": name, "bold": False}


def _leaders(labels: Sequence[Json]) -> Json:
    """Join each label that found room only at a distance to its mark."""
    lines = [label["leader"] for label in labels if label.get("leader")]
    return _layer(lines, "rule", stroke=_GREY, strokeWidth=0.7) | {"encoding": _FROM_START}


def _texts(labels: Sequence[Json]) -> Iterator[Json]:
    styles = {
        False: {"fontSize": 9, "fill": _GREY},
        True: {"fontSize": 12, "fill": _INK, "fontWeight": "bold"},
    }
    # A white copy underneath keeps a label legible where a line runs through it.
    for halo in ({"stroke": "white", "strokeWidth": 3, "strokeJoin": "round", "aria": False}, {}):
        for bold, style in styles.items():
            own = [label for label in labels if label["bold"] == bold]
            yield _layer(own, "text", **style, **halo) | {"encoding": {"text": {"field": "text"}}}


def _xy(point: Floats, suffix: str = "") -> dict[str, float]:
    return {f"x{suffix}": round(float(point[0]), 4), f"y{suffix}": round(float(point[1]), 4)}


def _layer(values: Sequence[Json], kind: str, **style: object) -> dict[str, object]:
    return {"data": {"values": values}, "mark": {"type": kind, **style}}


def _tooltip(*fields: str) -> list[Json]:
    axes = {"x": "Self-expression (x)", "y": "Secular (y)"}
    return [
        *({"field": field, "title": field.capitalize()} for field in fields),
        *({"field": field, "title": title, "format": ".2f"} for field, title in axes.items()),
    ]


def _axis(field: str, title: str, low: float, high: float) -> Json:
    return {
        "field": field,
        "type": "quantitative",
        "scale": {"domain": [float(low), float(high)], "nice": False},
        "axis": {"title": title, "titleFontSize": 13, "tickMinStep": 1, "gridColor": "#eaeef2"},
    }


def _countries(targets: Sequence[str]) -> Iterator[Json]:
    legend = {"orient": "bottom", "columns": 4, "labelFontSize": 12, "titleFontSize": 12}
    zone = {"field": "zone", "title": "Cultural zone", "legend": legend}
    zones = sorted({country.zone for country in countries().values()})
    everyone = [asdict(country) for country in countries().values()]
    yield _layer(everyone, "point", filled=True, size=50, opacity=1) | {
        "encoding": {
            "color": zone | {"scale": {"domain": zones, "range": _COLOURS.split()}},
            "shape": zone | {"scale": {"domain": zones, "range": _SHAPES.split()}},
            "tooltip": _tooltip("name", "zone"),
        }
    }
    ringed = [asdict(countries()[code]) for code in targets]
    yield _layer(ringed, "point", size=240, stroke=_INK, strokeWidth=1.2, opacity=1)


def _regions(marks: Sequence[_Mark]) -> Json:
    outlines = [
        {**_xy(point), "mark": number, "step": step}
        for number, mark in enumerate(marks)
        for step, point in enumerate(mark.outline)
    ]
    style = {"fill": _INK, "fillOpacity": 0.04, "stroke": "#8c959f", "strokeWidth": 0.8}
    return _layer(outlines, "line", **style) | {
        "encoding": {"detail": {"field": "mark"}, "order": {"field": "step"}}
    }


def _arrows(marks: Sequence[_Mark], unit: float) -> Iterator[Json]:
    steering = [{**_xy(m.start, "0"), **_xy(m.point, "1")} for m in marks if m.start is not None]
    models = [{"place": m.place, **_xy(m.point, "1")} for m in marks if not m.steered]
    base = "places[bases[datum.place]]"
    from_bases = [
        {"filter": f"bases[datum.place] >= 0 && isValid({base}[0])"},
        *({"calculate": f"{base}[{n}]", "as": f"{axis}0"} for n, axis in enumerate("xy")),
    ]
    # An arrow stops short of its mark, which would hide its head.
    short, dx, dy = 13 / unit, "datum.x1 - datum.x0", "datum.y1 - datum.y0"
    geometry = [
        {"filter": f"pow({dx}, 2) + pow({dy}, 2) > {short**2}"},
        {"calculate": f"atan2({dx}, {dy})", "as": "bearing"},
        {"calculate": f"datum.x1 - {short} * sin(datum.bearing)", "as": "x"},
        {"calculate": f"datum.y1 - {short} * cos(datum.bearing)", "as": "y"},
        {"calculate": "datum.bearing * 180 / PI", "as": "angle"},
    ]
    for values, finding, dash in [(steering, [], [1, 0]), (models, from_bases, [5, 3])]:
        steps = {"transform": [*finding, *geometry]}
        yield _layer(values, "rule", stroke=_INK, strokeWidth=1.4, strokeDash=dash) | {
            **steps,
            "encoding": _FROM_START,
        }
        yield _layer(
            values, "point", shape="triangle", size=80, fill=_INK, stroke=None, opacity=1
        ) | {
            **steps,
            "encoding": {"angle": {"field": "angle", "type": "quantitative", "scale": None}},
        }


def _models(marks: Sequence[_Mark], numbered: bool) -> Iterator[Json]:
    name = "(datum.place + 1) + '  ' + " * numbered + "names[datum.place]"
    legend = {"orient": "bottom", "direction": "vertical", "symbolType": "diamond"}
    legend_size = {"labelLimit": 400, "labelFontSize": 12, "titleFontSize": 12, "symbolLimit": 0}
    key = {"field": "model", "title": "Model", "sort": None, "scale": {"range": [_INK]}}
    for steered, fill in [
        (True, {"value": "white"}),
        (False, key | {"legend": legend | legend_size}),
    ]:
        values = [{**_xy(m.point), "place": m.place} for m in marks if m.steered == steered]
        yield _layer(values, "point", shape="diamond", size=200, stroke=_INK, opacity=1) | {
            "transform": [{"calculate": name, "as": "model"}],
            "encoding": {"fill": fill, "tooltip": _tooltip("model")},
        }
