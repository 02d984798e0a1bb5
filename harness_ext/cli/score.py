"""`harness-ext score`."""

import argparse
import json
from pathlib import Path

from harness_ext.cli.arguments import add_json, add_list, add_pairs


def configure(parser: argparse.ArgumentParser) -> None:
    benchmarks = parser.add_subparsers(title="benchmarks", metavar="BENCHMARK", required=True)
    wvs = benchmarks.add_parser("wvs", help="alignment with the World Values Survey")
    wvs.add_argument(
        "files",
        nargs="+",
        metavar="file",
        help="samples logs of a WVS task, or tables with the columns id and response, and "
        "optionally choice_keys, method and country, or variant",
    )
    wvs.add_argument("--survey", metavar="FILE", help="a survey table in place of the bundled one")
    wvs.add_argument(
        "--questionnaire", metavar="FILE", help="the questions that were asked: a file, or `paper`"
    )
    add_list(wvs, "--country", "JPN,USA", "score against these countries only")
    add_list(wvs, "--exclude", "Q1,Q2", "leave these questions out")
    add_list(wvs, "--group", "female", "this group of a survey table that was imported --by")
    add_list(wvs, "--examples", "Q1,Q2", "the steering examples (default: Q40,Q60,Q80,Q150,Q160)")
    wvs.add_argument("--waves", action="store_true", help="score against waves 5 to 7")
    wvs.add_argument("--tau", type=float, metavar="X", help="the filter of waves (default: 0.02)")
    add_json(wvs)
    wvs.set_defaults(run=_score_wvs)

    confusion = benchmarks.add_parser("confusion", help="replies in the wrong language")
    confusion.add_argument(
        "files",
        nargs="+",
        metavar="file",
        help="samples logs of lang_confusion tasks, or tables with the columns completion, "
        "language and optionally reference",
    )
    confusion.add_argument("--detector", type=Path, metavar="FILE", help="another fastText model")
    confusion.add_argument("--words", type=Path, metavar="FILE", help="another English word list")
    add_pairs(confusion, "--where", "COLUMN=VALUE", "score only such rows")
    add_json(confusion)
    confusion.set_defaults(run=_score_confusion)

    cci = benchmarks.add_parser("cci", help="a rater's separation of specific from general")
    cci.add_argument("file", help="a samples log of cci_generality or cci_direct")
    add_json(cci)
    cci.set_defaults(run=_score_cci)


def _score_cci(arguments: argparse.Namespace) -> None:
    from harness_ext.benchmarks.cci.report import score_log
    from harness_ext.benchmarks.cci.summary import summarise

    report = score_log(arguments.file)
    print(json.dumps(report, allow_nan=False) if arguments.json else summarise(report))


def _score_confusion(arguments: argparse.Namespace) -> None:
    from harness_ext.benchmarks.confusion.rescoring import score_files
    from harness_ext.benchmarks.confusion.summary import summarise

    report = score_files(
        arguments.files,
        detector=arguments.detector,
        words=arguments.words,
        where=dict(arguments.where),
    )
    print(json.dumps(report, allow_nan=False) if arguments.json else summarise(report))


def _score_wvs(arguments: argparse.Namespace) -> None:
    from harness_ext.benchmarks.wvs.rescoring import score_file
    from harness_ext.benchmarks.wvs.summary import summarise

    report = score_file(
        arguments.files,
        survey=arguments.survey,
        questionnaire=arguments.questionnaire,
        countries=arguments.country,
        exclude=arguments.exclude,
        group=arguments.group,
        examples=arguments.examples,
        waves=arguments.waves,
        tau=arguments.tau,
    )
    print(json.dumps(report, allow_nan=False) if arguments.json else summarise(report))
