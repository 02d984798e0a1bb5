"""The Language Confusion Benchmark's own figures, averaged as its script does it."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from harness_ext.benchmarks.confusion.passes import WORD_PASS_LANGUAGES
from harness_ext.core.benchmark import Scored
from harness_ext.core.statistics import Mean
from harness_ext.text.languages import language_code

FIGURES = ("lcb.lpr", "lcb.wpr")
TASKS = ("monolingual", "crosslingual")


def lcb_means(scored: Sequence[Scored], units: Sequence[str]) -> dict[str, Mean]:
    """Average over each language's sources, and then over languages."""
    is_scored = any(each.values.get("lcb.lpr") is not None for each in scored)
    return {
        name: _mean_of_sources(scored, units, name) if is_scored else Mean.of([None], [""])
        for name in FIGURES
    }


def lcb_detail(scored: Sequence[Scored]) -> dict[str, object]:
    """Give the figures of all the replies, and those of each of the benchmark's two tasks."""

    def figures(some: Sequence[Scored]) -> dict[str, object]:
        means = lcb_means(some, [""] * len(some))
        return {name.removeprefix("lcb."): mean.estimate.value for name, mean in means.items()}

    by_task = {t: [s for s in scored if s.reply.item.data["lcb"]["task"] == t] for t in TASKS}
    return figures(scored) | {task: figures(some) for task, some in by_task.items() if some}


def _mean_of_sources(scored: Sequence[Scored], units: Sequence[str], name: str) -> Mean:
    by_source = defaultdict(list)
    for unit, each in zip(units, scored, strict=True):
        language = str(each.reply.item.language)
        if each.values and (name == "lcb.lpr" or language_code(language) in WORD_PASS_LANGUAGES):
            source = each.reply.item.data["lcb"]["source"]
            by_source[language, source].append((unit, each.values[name]))
    sources = Counter(language for language, _ in by_source)
    weighed: list[tuple[str, float | None, float]] = []
    for (language, _), own in by_source.items():
        # The script counts errors, so a source with nothing to judge passes.
        judged = [(u, value) for u, value in own if value is not None] or [(u, 1) for u, _ in own]
        weighed += [(u, value, 1 / len(judged) / sources[language]) for u, value in judged]
    scale = len(weighed) / max(len(sources), 1)
    # Every unit is there, so that two runs can be paired.
    weighed = [*sorted(weighed), *((unit, None, 0) for unit in set(units))]
    named, values, weights = zip(*weighed, strict=True)
    return Mean.of(values, named, weights=[weight * scale for weight in weights])
