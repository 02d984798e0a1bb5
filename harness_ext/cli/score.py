"""`harness-ext score`, whose flags are the chosen benchmark's options."""

import argparse
import json

from harness_ext.cli.arguments import Parser, add_encoding, add_json, add_list, add_pairs


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("benchmark", help="as `harness-ext tasks` lists them")
    parser.add_argument(
        "rest", nargs=argparse.REMAINDER, metavar="...", help="see `score BENCHMARK --help`"
    )
    parser.set_defaults(run=_score)


def _score(arguments: argparse.Namespace) -> None:
    from harness_ext.core.logs import load_replies
    from harness_ext.core.registry import benchmark_named
    from harness_ext.core.scoring import summarise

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
    add_json(parser)
    if "encoding" not in known:
        add_encoding(parser)
    given = parser.parse_args(arguments.rest)
    options = {n: value for n in known if (value := getattr(given, n)) not in (None, [])}
    run = load_replies(kind, given.files, options, dict(given.where))
    report = run.report()
    print(
        json.dumps(report.as_json(), allow_nan=False)
        if given.json
        else summarise(run.benchmark, report)
    )
