"""`harness-ext score`, whose flags are the chosen benchmark's options."""

import argparse
import json
from itertools import islice
from pathlib import Path
from typing import Any

from harness_ext.cli.arguments import (
    Parser,
    add_encoding,
    add_json,
    add_list,
    add_pairs,
    check_picture_name,
)
from harness_ext.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("benchmark", help="as `harness-ext tasks` lists them")
    parser.add_argument(
        "rest", nargs=argparse.REMAINDER, metavar="...", help="see `score BENCHMARK --help`"
    )
    parser.set_defaults(run=_score)


def _score(arguments: argparse.Namespace) -> None:
    from harness_ext.core.benchmark import Benchmark
    from harness_ext.core.flagged import SHOWN, describe, flagged_replies
    from harness_ext.core.logs import load_replies
    from harness_ext.core.record import write_record
    from harness_ext.core.registry import benchmark_named
    from harness_ext.core.scoring import summarise
    from harness_ext.io.exports import check_table_name, write_table
    from harness_ext.io.formatting import paragraphs

    kind = benchmark_named(arguments.benchmark)
    parser = Parser(prog=f"harness-ext score {kind.name}", description=kind.__doc__)
    parser.add_argument(
        "files", nargs="+", metavar="file", help="samples logs, or tables of replies"
    )
    flags = parser.add_argument_group("the benchmark's options, by default those in the log")
    known = {n: o for n, o in kind.describe_options().items() if n not in kind.table_ignores}
    for name, option in known.items():
        flag, help = f"--{name}", (option["help"] or "").replace("%", "%%")
        if option["type"] == "list":
            add_list(flags, flag, "A,B", help)
        else:
            flags.add_argument(
                flag,
                action=argparse.BooleanOptionalAction if option["type"] == "bool" else "store",
                default=None,
                help=help,
            )
    add_pairs(parser, "--where", "COLUMN=VALUE", "score only such rows")
    parser.set_defaults(flagged=None, picture=None)
    if chart := getattr(kind, "chart", None):
        help = "draw the result, as .png, .svg or .pdf"
        parser.add_argument("-o", dest="picture", type=Path, metavar="PICTURE", help=help)
    if kind.flag is not Benchmark.flag:
        help = "write each failing reply, and why it fails, to a .csv, .tsv or .jsonl file"
        parser.add_argument("--flagged", type=Path, metavar="FILE", help=help)
    add_json(parser)
    help = "with --json, save even text that may be private, such as a chat log's"
    parser.add_argument("--keep_text", action="store_true", help=help)
    if "encoding" not in known:
        add_encoding(parser)
    given = parser.parse_args(arguments.rest)
    if given.flagged:
        check_table_name(given.flagged)
        if given.flagged.resolve() in (Path(file).resolve() for file in given.files):
            raise UserError(f"{given.flagged} is being scored. Give --flagged another file.")
    if given.picture:
        check_picture_name(given.picture)
    options = {n: value for n in known if (value := getattr(given, n)) not in (None, [])}
    run = load_replies(kind, given.files, options, dict(given.where))
    report = run.report()
    failing = list(islice(flagged_replies(run), None if given.flagged else SHOWN))
    heading = "Some failing replies (--flagged FILE writes them all):" * bool(failing)
    if given.flagged:
        write_table(given.flagged, [each.as_record() for each in failing])
        heading = f"Wrote {len(failing):,} failing replies to {given.flagged}."
    if chart and given.picture:
        name = ", ".join([_name_of(Path(given.files[0])), *dict(given.where).values()])
        _draw(chart(run.benchmark, report, name), given.picture)
    if given.json:
        record = write_record(run.benchmark, run.scored, given.keep_text)
        print(json.dumps({**report.as_json(), **record}, allow_nan=False))
    else:
        examples = f"{heading}\n{describe(failing[:SHOWN])}".strip()
        print(paragraphs(summarise(run.benchmark, report), examples))


def _name_of(file: Path) -> str:
    """Name the model behind a log by its results file, and a table by its own name."""
    from harness_ext.report.runs import load_run

    try:
        return load_run(file).label
    except UserError:
        return file.stem


def _draw(chart: dict[str, Any], path: Path) -> None:
    from harness_ext.report.pictures import draw_if_possible, save_picture

    draw_if_possible(lambda draft: save_picture(chart, draft), path)
