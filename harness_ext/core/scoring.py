"""From replies to a report: the one path for a live run, a saved log and a user's table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from tqdm import tqdm

from harness_ext.core.benchmark import Analysis, Benchmark, Scored
from harness_ext.core.checks import checked_score
from harness_ext.core.outcomes import Tally
from harness_ext.core.reply import Reply
from harness_ext.core.report import Figures, Report, to_json
from harness_ext.core.signature import Signature
from harness_ext.core.statistics import Estimate
from harness_ext.io.digest import digest
from harness_ext.io.formatting import paragraphs


def score_replies(benchmark: Benchmark, replies: Sequence[Reply]) -> list[Scored]:
    return [
        Scored(reply, {} if reply.missing else checked_score(benchmark, reply))
        for reply in tqdm(replies, "Scoring", delay=3)
    ]


def signature_of(benchmark: Benchmark, analysis: Analysis, scored: Sequence[Scored]) -> Signature:
    distinct = {id(each.reply.settings): each.reply.settings for each in scored}.values()
    settings = {digest(each): each for each in distinct}
    asked = next(iter(distinct)) if len(settings) == 1 else {"settings": digest(sorted(settings))}
    unknown = {} if asked or "prompt" in analysis.signature else {"prompt": "unknown"}
    return Signature.of(
        {benchmark.name: benchmark.version, **analysis.signature, **asked, **unknown}
    )


def build_report(
    benchmark: Benchmark, scored: Sequence[Scored], analysis: Analysis | None = None
) -> Report:
    analysis = analysis or benchmark.analyse(scored)
    tally = _tally(scored)
    figures = Figures.of(analysis.statistics, {**to_json(analysis.detail or {}), "skipped": 0})
    groups: dict[str, dict[str, Figures]] = {}
    notes, withheld = tally.notes(), tally.too_many_missing
    for breakdown in (*benchmark.group_by, *benchmark.also_group_by):
        members = defaultdict(list)
        for each in scored:
            if (group := each.reply.item.group(breakdown)) or breakdown in benchmark.group_by:
                members[str(group)].append(each)
        if not members:
            continue
        groups[f"{breakdown}s"] = by_name = {}
        for name, some in sorted(members.items()):
            own = analysis if len(some) == len(scored) else benchmark.analyse(some)
            own_tally = _tally(some)
            detail = {**to_json(own.detail or {}), **to_json(own_tally)}
            by_name[name] = replace(Figures.of(own.statistics, detail), contributions=None)
            if own_tally.too_many_missing:  # The pool would lean towards the other groups.
                by_name[name], withheld = _withheld(by_name[name]), True
                notes += [f"{name}: {note}" for note in own_tally.notes() if len(members) > 1]
    return Report(
        signature_of(benchmark, analysis, scored),
        benchmark.metrics,
        _withheld(figures) if withheld else figures,
        tally,
        sorted({benchmark.unit(each.reply.item) for each in scored})
        if benchmark.has_groups()
        else (),
        groups,
        analysis.baselines,
        [*notes, *analysis.notes],
    )


def summarise(benchmark: Benchmark, report: Report) -> str:
    usage = report.tally.usage.describe() if report.tally else ""
    return paragraphs(
        benchmark.summarise(report), usage, *report.notes, f"Signature: {report.signature}"
    )


def _tally(scored: Sequence[Scored]) -> Tally:
    return Tally.of([each.reply.outcome for each in scored])


def _withheld(figures: Figures) -> Figures:
    return replace(figures, estimates=dict.fromkeys(figures.estimates, Estimate()))
