"""Any lm-eval task's figures as a report, with intervals from the values in its samples log."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, isclose, log
from pathlib import Path
from typing import Any, Self

import numpy as np

from harness_ext.core.reply import Json
from harness_ext.core.report import Figures, Metric, Report
from harness_ext.core.signature import Signature
from harness_ext.core.statistics import (
    Estimate,
    Mean,
    Resampled,
    Statistic,
    bootstrap_weights,
    ratio,
)
from harness_ext.io.digest import digest, stable_text
from harness_ext.io.files import read_text
from harness_ext.report.runs import DAMAGE, Run
from harness_ext.report.stock_page import describe_metric

SOURCES = "task_sources"
"""The key under which a suite saves a digest of each task's code and examples."""
_NOT_THE_TASK = ("metadata", "task_alias", "tag")


@dataclass(frozen=True)
class Samples:
    """What a task's log holds of each doc."""

    docs: str
    """A digest of the docs and their targets."""
    prompts: str
    values: Mapping[str, Mapping[int, Any]]
    """By metric and filter, as in the results file, and then by doc."""

    @classmethod
    def read(cls, path: Path, count: int) -> Self:
        docs, prompts, values = {}, {}, defaultdict[str, dict[int, Any]](dict)
        for sample in map(json.loads, filter(str.strip, read_text(path).split("\n"))):
            docs[doc := sample["doc_id"]] = sample["doc_hash"], sample["target_hash"]
            prompts[doc] = sample["prompt_hash"]
            for metric in sample["metrics"]:
                values[f"{metric},{sample['filter']}"][doc] = sample[metric]
        if len(docs) != count:
            raise ValueError("The log is incomplete.")
        return cls(digest(docs), digest(prompts), values)


@dataclass(frozen=True)
class StockResult:
    report: Report
    statistics: Mapping[str, Statistic]
    """Those that the logs give exactly, and so can be paired."""
    contents: Mapping[str, str]
    """What shaped it but only some runs show. Runs that show different ones do not compare."""
    count: int


def read_stock(run: Run, on_damage: Callable[[Path], None]) -> dict[str, StockResult]:
    """Read each of a run's tasks and groups that is no benchmark's, and has a number."""
    samples = {}
    for task in run.stock_tasks.keys() & set(run.tasks):
        try:
            if (path := run.log(task)).exists():
                samples[task] = Samples.read(path, run.results["n-samples"][task]["effective"])
        except DAMAGE:
            on_damage(path)
    found = {
        name: _result(run, name, sorted(own), samples) for name, own in run.stock_tasks.items()
    }
    return {name: result for name, result in found.items() if result}


def _result(
    run: Run, name: str, tasks: Sequence[str], samples: Mapping[str, Samples]
) -> StockResult | None:
    saved, directions = run.results["results"][name], run.results["higher_is_better"].get(name, {})
    logs = [samples[task] for task in tasks] if samples.keys() >= set(tasks) else []
    sizes = [run.results["n-samples"][task]["effective"] for task in tasks]
    metrics, estimates, statistics, contents = [], {}, {}, _contents(run, tasks, logs)
    for key, value in saved.items():
        metric, _, filter = key.partition(",")
        if not filter or metric.endswith("_stderr") or not isinstance(value, int | float):
            continue
        shown = metric if filter == "none" else key
        metrics.append(
            Metric(shown, describe_metric(key), directions.get(metric) is not False, (-inf, inf))
        )
        contents |= _weighting(
            value, [run.results["results"][task].get(key) for task in tasks], sizes
        )
        if statistic := _statistic(metric, value, [log.values.get(key, {}) for log in logs]):
            statistics[shown] = statistic
            estimates[shown] = replace(statistic.estimate, value=value)
        else:
            is_skewed = metric.endswith("perplexity")
            stderr = None if is_skewed else saved.get(f"{metric}_stderr,{filter}")
            estimates[shown] = Estimate.from_stderr(value, stderr)
    if not metrics:
        return None
    first = statistics.get(metrics[0].name)
    figures = Figures(estimates, first.contributions.tolist() if first else None)
    unpaired = ", ".join(metric.name for metric in metrics if metric.name not in statistics)
    why = "it is no mean of the logged values" if logs else "the run has no samples log"
    notes = [f"There is no paired interval for {unpaired}: {why}."] if unpaired else []
    report = Report(_signature(run, name, tasks, sum(sizes)), metrics, figures, None, notes=notes)
    return StockResult(report, statistics, contents, sum(sizes))


def _contents(run: Run, tasks: Sequence[str], logs: Sequence[Samples]) -> dict[str, str]:
    contents = {"docs": digest([log.docs for log in logs])} if logs else {}
    if logs and run.results.get("chat_template") is None:  # Otherwise each model has its own.
        contents["prompts"] = digest([log.prompts for log in logs])
    if sources := run.results.get(SOURCES):
        contents["code_and_examples"] = digest([sources.get(task) for task in tasks])
    return contents


def _weighting(pooled: float, parts: Sequence[Any], sizes: Sequence[int]) -> dict[str, str]:
    """Tell how a group weighs its tasks, which the results file does not say, where it matters."""
    if not all(isinstance(part, int | float) for part in parts):
        return {}
    by_size, equal = (isclose(np.average(parts, weights=w), pooled) for w in (sizes, None))
    return {"weights": "by_size" if by_size else "equal"} if by_size != equal else {}


def _statistic(
    metric: str, reported: float, by_task: Sequence[Mapping[int, Any]]
) -> Statistic | None:
    """Pool the logged values in the way that gives the reported figure, if one of ours does."""
    try:
        values = np.array([own[doc] for own in by_task for doc in sorted(own)], float)
    except (ValueError, TypeError):  # Texts, as for BLEU.
        return None
    is_weighted = metric in ("word_perplexity", "byte_perplexity", "bits_per_byte")
    if not len(values) or values.shape[1:] != ((2,) if is_weighted else ()):
        return None
    if is_weighted:  # A log-likelihood, and the number of words or bytes.
        scale = log(2) if metric == "bits_per_byte" else 1
        candidates = [
            Mean.of((-ratio(*values.T) / scale).tolist(), None, (0, inf), values[:, 1].tolist())
        ]
    else:
        numbers = (-values if metric == "perplexity" else values).tolist()
        bounds = (0, 1) if values.min() >= 0 and values.max() <= 1 else (-inf, inf)
        # A group may give each of its tasks the same weight.
        equal = [len(values) / len(by_task) / len(own) for own in by_task for _ in own]
        candidates = [Mean.of(numbers, None, bounds, weights) for weights in (None, equal)]
        candidates.append(
            Mean.of((100 * values).tolist(), None, (100 * bounds[0], 100 * bounds[1]))
        )
    pooled = (
        Exponential.of(mean) if metric.endswith("perplexity") else mean for mean in candidates
    )
    return next(
        (
            s
            for s in pooled
            if isclose(np.float64(s.estimate.value), reported, rel_tol=1e-6, abs_tol=1e-9)
        ),
        None,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Exponential(Resampled):
    """A perplexity."""

    logarithm: Mean

    @classmethod
    def of(cls, mean: Mean) -> Self:
        weights = bootstrap_weights(len(mean.units))
        draws = np.exp(ratio(weights @ mean.sums, weights @ mean.counts))
        return cls(draws, mean.contributions, logarithm=mean)  # Ties are tested on the logarithm.


def settings_of(configs: Sequence[Json]) -> Json:
    """Gather each setting's values over tasks, with those for generation among the rest."""
    found = defaultdict(list)
    for config in configs:
        for name, value in {**config, **(config.get("generation_kwargs") or {})}.items():
            if name not in (*_NOT_THE_TASK, "generation_kwargs"):
                found[name].append(stable_text(value))
    return dict(found)


def describe_config(config: Json) -> str:
    """Give all of a task's configuration that can shape a score."""
    return stable_text({key: value for key, value in config.items() if key not in _NOT_THE_TASK})


def _signature(run: Run, name: str, tasks: Sequence[str], count: int) -> Signature:
    results, configs = run.results, [run.results["configs"][task] for task in sorted(tasks)]
    examples = sorted({config.get("num_fewshot") or 0 for config in configs})
    chat = results.get("chat_template") is not None
    seeds = [results["config"].get("fewshot_seed"), chat and results.get("fewshot_as_multiturn")]
    return Signature.of(
        {
            name: version
            if (version := results.get("versions", {}).get(name)) not in (None, "Yaml", "N/A")
            else "unversioned",
            "samples": count,
            "config": digest(list(map(describe_config, configs))),
            "examples": f"{'+'.join(map(str, examples))}-{digest(seeds)}" if any(examples) else 0,
            "chat": "yes" if chat else "no",
            "system": digest(system) if (system := results.get("system_instruction")) else "none",
        }
    )
