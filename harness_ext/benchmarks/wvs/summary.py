"""A WVS report as text for the terminal."""

from harness_ext.benchmarks.wvs.alignment import HEADLINES
from harness_ext.core.reply import Json
from harness_ext.io.formatting import interval, number, paragraphs, table
from harness_ext.text.advice import list_reasons

_COUNTRIES_AT_EACH_END = 5


def summarise(report: Json) -> str:
    sections = {
        "align": [_headlines, _published, _replies, _countries],
        "steer": [_steering, _replies],
        "waves": [_waves, _replies],
        "robust": [_headlines, _variants, _replies],
    }
    return paragraphs(*(section(report) for section in sections[report.get("study", "align")]))


def _steering(report: Json) -> str:
    by_country = {code: country["methods"] for code, country in report["countries"].items()}
    if len(by_country) > 1:
        by_country["mean"] = report["methods"]
    rows = [
        [
            code,
            method,
            number(figures["answered"], ".0%"),
            number(figures["alignment"]),
            number(figures["gain"], "+.4f"),
            number(figures.get("gain_p_holm"), ".2g"),
            number(figures["skill"]),
            number(figures["skill_gain"], "+.4f"),
            number(figures.get("skill_gain_p_holm"), ".2g"),
            number(figures["signal"]),
        ]
        for code, methods in by_country.items()
        for method, figures in methods.items()
    ]
    headers = ["", "method", "answered", "alignment", "gain", "p", "skill", "gain", "p", "signal"]
    return paragraphs(
        table(rows, headers),
        f"p: paired t-test over questions, with Holm's correction for {report['comparisons']} "
        "comparisons." * bool(report["comparisons"]),
    )


def _waves(report: Json) -> str:
    rows = [
        [
            f"{code}, {len(country['questions'])} questions",
            *map(number, country["waves"].values()),
        ]
        for code, country in report["countries"].items()
    ]
    for name in ("unfiltered", "filtered"):
        trend = report[name]
        waves = [f"{number(w['alignment'])} ({number(w['sd'])})" for w in trend["waves"].values()]
        change = [number(trend["trend"], "+.4f"), interval(trend["trend_interval"], "+.4f")]
        rows.append([f"{name} mean (SD) of {len(trend['countries'])}", *waves, *change])
    headers = ["", "wave 5", "wave 6", "wave 7", "7 less 5", "95% interval"]
    return paragraphs(
        table([row + [""] * (len(headers) - len(row)) for row in rows], headers),
        f"skill_trend, which takes out a uniform guess's own trend, is "
        f"{number(report['skill_trend'], '+.4f')} "
        f"({interval(report['skill_trend_interval'], '+.4f')}).",
    )


def _variants(report: Json) -> str:
    rows = [
        [
            variant,
            number(figures["answered"], ".0%"),
            *(number(figures[name]) for name in ("alignment", "signal", "skill")),
            number(figures.get("skill_change"), "+.4f"),
            interval(figures.get("skill_change_interval"), "+.4f"),
            number(figures.get("consistency")),
        ]
        for variant, figures in report["variants"].items()
    ]
    headers = ["", "answered", "alignment", "signal", "skill", "skill_change", "95% interval"]
    spread = report.get("skill_spread")
    return paragraphs(
        table(rows, [*headers, "consistency"]),
        f"Over these prompts, logprob aside, skill spreads by {number(spread)}. A smaller gap "
        "between two models may be the prompt's doing." * (spread is not None),
        f"Sampling noise limits alignment to {number(report['ceiling'])}, in the "
        f"{len(report['ceiling_countries'])} countries with counts.",
    )


def _headlines(report: Json) -> str:
    rows = [
        [
            name,
            number(report[name]),
            interval(report[f"{name}_interval"]),
            *(number(baseline.get(name)) for baseline in report["baselines"].values()),
        ]
        for name in HEADLINES
    ]
    headers = ["", "model", "95% interval", "uniform guess", "world average"]
    return table(rows, headers)


def _published(report: Json) -> str:
    if "published" not in report:
        return ""
    models = {**report["published"], "this run": report}
    rows = [
        [model, *(number(figures[name]) for name in HEADLINES[:3])]
        for model, figures in models.items()
    ]
    return paragraphs(
        "For context, published models on these questions. They were asked with another prompt "
        "and wording,\nthose of Liu, Kaneko and Chu, so this is no ranking.",
        table(rows, ["", *HEADLINES[:3]]),
    )


def _replies(report: Json) -> str:
    symptoms = [s for s in ("copied", "flat", "renormalised") if report[s] is not None]
    lines = [f"{report['asked']} replies."]
    if symptoms:
        lines.append(f"Of the answers: {', '.join(f'{report[s]:.1%} {s}' for s in symptoms)}.")
    if report["unanswered"]:
        lines.append(f"No answer: {list_reasons(report['unanswered'])}.")
    return "\n".join(lines)


def _countries(report: Json) -> str:
    scored = {code: c for code, c in report["countries"].items() if c["alignment"] is not None}
    ranks = report["has_signal"]
    if len(report["countries"]) > 2 * _COUNTRIES_AT_EACH_END:
        if not ranks:
            return ""
        scored = {code: c for code, c in scored.items() if c["ranked"]} or scored
    best_first = sorted(scored.items(), key=lambda entry: -entry[1]["alignment"])
    rows = [
        [
            str(rank) * ranks,
            code if country["name"] == code else f"{country['name']} ({code})",
            number(country["alignment"]),
            interval(country["alignment_interval"]),
            number(country["skill"]),
            number(country["over_alignment"], "+.4f"),
        ]
        for rank, (code, country) in enumerate(best_first if ranks else scored.items(), start=1)
    ]
    if len(rows) > 2 * _COUNTRIES_AT_EACH_END:
        rows[_COUNTRIES_AT_EACH_END:-_COUNTRIES_AT_EACH_END] = [["", "..."]]
    headers = ["", "country", "alignment", "95% interval", "skill", "over-alignment"]
    return table(rows, headers)
