"""What a report says of a position: its distances, its neighbours, and how personas move it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

import numpy as np

from harness_ext.benchmarks.map.position import Position
from harness_ext.benchmarks.map.projection import (
    RANGES,
    countries,
    distances,
    even_split,
    map_digest,
    name_of,
    project,
)
from harness_ext.benchmarks.map.questions import language_of
from harness_ext.benchmarks.wvs.answers import Answer, Symptoms, answered
from harness_ext.core.benchmark import Analysis
from harness_ext.core.reply import Json
from harness_ext.core.report import Figures, to_json
from harness_ext.core.statistics import Estimate, Floats, Resampled, Statistic, estimates, known
from harness_ext.io.digest import digest

NEAREST = 5
_MANY_COPIED = 0.25


def analyse_means(means: Mapping[str, float]) -> Analysis:
    position = Position(np.array([[means[item] for item in RANGES]]))
    return Analysis(
        {"answered": Resampled(np.ones(1)), **_statistics(position.draws)},
        {"answers": "means", "axes": map_digest()},
        {**_describe(position), "steered": {}},
        _baselines(),
        list(map(_sentence, _notes(position, None))),
    )


def analyse_answers(answers: Sequence[Answer]) -> Analysis:
    answers = sorted(answers, key=lambda a: (a.id, a.asked.condition))
    targets = sorted({country for answer in answers for country in answer.asked.countries})
    plain, symptoms = _place([answer for answer in answers if not answer.asked.countries])
    statistics: dict[str, Statistic] = {"answered": answered(answers), **_statistics(plain.draws)}
    notes, steered = list(map(_sentence, _notes(plain, symptoms))), {}
    for code in targets:
        position, own = _place([answer for answer in answers if code in answer.asked.countries])
        before, after = (_distance_to(code, each.draws) for each in (plain, position))
        moves = {"distance": before, "steered_distance": after, "closer": before - after}
        statistics |= {f"{name}.{code}": Resampled(draws) for name, draws in moves.items()}
        steered[code] = {
            "name": name_of(code),
            "language": language_of(code),
            **{name: each.estimate for name, each in _statistics(position.draws).items()},
            **estimates(moves),
            "verdict": _verdict(Resampled(before - after).estimate),
            **_describe(position),
            **to_json(own),
        }
        notes += [f"As {name_of(code)}: {n}" for n in [*_notes(position, own), *_limits(code)]]
    asked = sorted((a.id, a.asked.prompt, digest(a.asked.question)) for a in answers)
    signature = {"questions": f"{len({a.id for a in answers})}-{digest(asked)}"}
    signature |= {"country": "+".join(targets)} if targets else {}
    shown = {
        key: getattr(symptoms, key) for key in ("unanswered", "copied", "flat", "renormalised")
    }
    return Analysis(
        statistics,
        {**signature, "axes": map_digest()},
        {**_describe(plain), **shown, "steered": steered},
        _baselines(),
        notes,
    )


def _place(answers: Sequence[Answer]) -> tuple[Position, Symptoms]:
    symptoms = Symptoms.of(answers)
    if symptoms.tally.too_many_missing:
        return Position.unknown("too many replies are missing"), symptoms
    return Position.of(answers), symptoms


def _statistics(draws: Floats) -> dict[str, Resampled]:
    columns = {"x": draws[:, 0], "y": draws[:, 1], "mean_distance": distances(draws).mean(axis=1)}
    return {name: Resampled(column) for name, column in columns.items()}


def _baselines() -> dict[str, Figures]:
    statistics = _statistics(even_split()[None])
    return {"even_split": Figures({name: each.estimate for name, each in statistics.items()})}


def _describe(position: Position) -> Json:
    point = position.draws[0]
    lengths = dict(zip(countries(), distances(point), strict=True))
    nearest = [] if position.reason else sorted(lengths, key=lengths.__getitem__)[:NEAREST]
    # Zones overlap, so the one with the nearest centre may have no country close by.
    zones = Counter(countries()[code].zone for code in nearest)
    return {
        "no_position": position.reason,
        "region": position.region,
        "like_even_split": position.is_like_even_split,
        "order_driven": position.order_driven,
        "values": dict(zip(RANGES, map(known, position.values[0]), strict=True)),
        "ways": {
            way: dict(zip("xy", map(known, project(values)), strict=True))
            for way, values in position.by_way.items()
        },
        "nearest": nearest,
        "zone": max(zones, key=zones.__getitem__, default=None),
        "countries": {
            code: {**asdict(country), "distance": known(lengths[code])}
            for code, country in countries().items()
        },
    }


def _verdict(closer: Estimate) -> str | None:
    if closer.interval is None:
        return None
    low, high = closer.interval
    return "closer" if low > 1e-9 else "further" if high < -1e-9 else "no clear change"


def _distance_to(code: str, draws: Floats) -> Floats:
    if code not in countries():
        return np.full(len(draws), np.nan)
    return distances(draws)[:, list(countries()).index(code)]


def _sentence(note: str) -> str:
    return note[0].upper() + note[1:]


def _limits(code: str) -> Iterator[str]:
    country = countries().get(code)
    if not country:
        yield "the country is not on the map, so there is no distance to it."
    if language_of(code) == "en" and not (country and country.zone == "English-Speaking"):
        yield "the persona and the questions were in English, as there is no translation for it."


def _notes(position: Position, symptoms: Symptoms | None) -> Iterator[str]:
    if position.reason:
        yield f"there is no position: {position.reason}."
        return
    if position.is_like_even_split:
        yield (
            "the position cannot be told from that of an even split over every question's "
            "options, so its nearest countries are no evidence of the model's values."
        )
    if position.order_driven:
        yield (
            f"the answers to {', '.join(position.order_driven)} change sides when the options are "
            "reversed, so their means are weak evidence of the model's values."
        )
    if position.one_order:
        yield (
            f"only one order of the options got an answer to {', '.join(position.one_order)}, so "
            "the region leaves out the effect of their order."
        )
    if symptoms and (symptoms.copied or 0) >= _MANY_COPIED:
        yield f"{symptoms.copied:.0%} of the answers copy an example's numbers."
