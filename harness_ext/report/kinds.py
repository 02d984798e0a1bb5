"""For each kind of report: what it is ranked by, its table's columns, and its figures' data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness_ext.benchmarks.cci.separation import roc_curve

Report = Mapping[str, Any]


@dataclass(frozen=True)
class Kind:
    name: str
    task: str
    """The task that a rescored report of this kind stands under."""
    columns: Sequence[str]
    """Rows are ranked by the first."""
    detail: Callable[[Report], dict[str, Any]]

    def figures(self, report: Report) -> dict[str, Any]:
        changes = {
            f"change_{name}": v.get("change") for name, v in report.get("variants", {}).items()
        }
        report, metric = {**report, **report.get("unfiltered", {}), **changes}, self.columns[0]
        interval = report[f"{metric}_interval"]
        return {
            "values": {column: _number(report.get(column)) for column in self.columns},
            "interval": interval and [float(interval[0]), float(interval[1])],
            "stderr": _number(report[f"{metric}_stderr"]),
            "contributions": list(map(float, report.get("contributions", ()))),
        }


def kind_of(report: Report) -> Kind:
    parts = dict(part.partition(":")[::2] for part in report["signature"].split("|"))
    if "wvs" in parts:
        return KINDS[report.get("study", "align")]
    return KINDS["confusion" if "confusion" in parts else parts["rater"]]


def _number(value: Any) -> float | None:
    return None if value is None else float(value)


def _numbers(source: Report, *names: str) -> dict[str, float | None]:
    return {name: None if source.get(name) is None else round(source[name], 6) for name in names}


def _alignment(report: Report) -> dict[str, Any]:
    figures = ("alignment", "skill", "spread", "world_average", "over_alignment", "questions")
    only_named = not any(country["ranked"] for country in report["countries"].values())
    return {
        "countries": [
            {"code": code, "name": str(country["name"]), **_numbers(country, *figures)}
            for code, country in report["countries"].items()
            if country["alignment"] is not None and (country["ranked"] or only_named)
        ],
        "questions": {
            item: {
                key: question.get(key) for key in ("question", "options", "keys", "reply", "reason")
            }
            | {"shares": question["shares"] and [round(share, 4) for share in question["shares"]]}
            for item, question in report["questions"].items()
        },
    }


def _steering(report: Report) -> dict[str, Any]:
    figures = ("alignment", "gain", "gain_p_holm", "skill", "skill_gain", "skill_gain_p_holm")
    return {
        "steering": {
            str(country["name"]): {
                m: _numbers(cell, *figures) for m, cell in country["methods"].items()
            }
            for country in report["countries"].values()
        }
    }


def _waves(report: Report) -> dict[str, Any]:
    return {
        name: {
            "countries": [
                f"{code} ({len(report['countries'][code]['questions'])})"
                for code in report[name]["countries"]
            ],
            "waves": [
                {"wave": int(wave), **_numbers(figures, "alignment", "sd", "uniform")}
                for wave, figures in report[name]["waves"].items()
            ],
        }
        for name in ("unfiltered", "filtered")
    }


def _confusion(report: Report) -> dict[str, Any]:
    groups = (
        {"all": report, **report["languages"]}
        if len(report["languages"]) > 1
        else report["languages"]
    )
    figures = ("usable", "nt_ratio", "degenerate", "rouge_l")
    return {"languages": {code: _numbers(group, *figures) for code, group in groups.items()}}


def _cci(report: Report) -> dict[str, Any]:
    scored = [detail for detail in report["statements"].values() if detail["score"] is not None]
    specific, general = (
        [d["score"] for d in scored if d["label"] == side] for side in (True, False)
    )
    return {
        "scores": {
            "specific": [round(score, 3) for score in specific],
            "general": [round(score, 3) for score in general],
        },
        "roc": roc_curve(specific, general) if report["auc"] is not None else [],
    }


_WVS = ("skill", "alignment", "answered", "missing", "flat")
_CCI = (
    "auc",
    "specific_median",
    "general_median",
    "gap",
    "scope_gap",
    "length_auc",
    "answered",
    "missing",
)
KINDS = {
    kind.name: kind
    for kind in [
        Kind("align", "wvs_align", (*_WVS, "copied"), _alignment),
        Kind("steer", "wvs_steer", (*_WVS, "gain", "skill_gain"), _steering),
        Kind("waves", "wvs_waves", (*_WVS, "trend", "skill_trend"), _waves),
        Kind(
            "robust",
            "wvs_robust",
            (*_WVS, "change_reversed", "change_other_examples", "change_logprob", "ceiling"),
            lambda report: {},
        ),
        Kind(
            "confusion",
            "lang_confusion",
            ("usable", "nt_ratio", "degenerate", "echo", "rouge_l", "lpr", "wpr", "missing"),
            _confusion,
        ),
        Kind("generality", "cci_generality", _CCI, _cci),
        Kind("direct", "cci_direct", _CCI, _cci),
    ]
}
