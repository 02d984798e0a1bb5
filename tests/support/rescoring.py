"""What `harness-ext score --json` prints, without the command."""

import json
from pathlib import Path

from harness_ext.core.logs import load_replies
from harness_ext.core.registry import benchmark_named
from harness_ext.core.scoring import build_report, score_replies


def rescore(benchmark, paths, where=None, **options):
    paths = [paths] if isinstance(paths, str | Path) else paths
    given = {name: value for name, value in options.items() if value is not None}
    report = load_replies(benchmark_named(benchmark), paths, given, where).report()
    return json.loads(json.dumps(report.as_json(), allow_nan=False))


def report_on(benchmark, replies, **options):
    scorer = benchmark_named(benchmark).parse(benchmark, options)
    return build_report(scorer, score_replies(scorer, replies)).as_json()
