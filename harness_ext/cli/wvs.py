"""`harness-ext wvs`."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from harness_ext.cli.arguments import add_encoding, add_json, add_list, add_pairs


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    counter = actions.add_parser("import", help="count official downloads into a survey table")
    counter.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="file",
        help="CSV or .xlsx downloads of waves 5 to 7 or the time series, zipped or not",
    )
    counter.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.csv")
    counter.add_argument("--weighted", action="store_true", help="use the survey's weights")
    add_pairs(counter, "--where", "TRAIT=GROUP", "only sex=female, age=18-29 or education=higher")
    add_list(counter, "--by", "sex,age,education", "also count each such group")
    counter.add_argument("--wave", type=int, choices=[5, 6], help="for a file that does not say")
    counter.add_argument(
        "--skip_invalid", action="store_true", help="leave out a few rows with invalid codes"
    )
    counter.add_argument(
        "--trust_education", action="store_true", help="accept education that looks shifted"
    )
    add_encoding(counter)
    add_json(counter)
    counter.set_defaults(run=_import)


def _import(arguments: argparse.Namespace) -> None:
    from harness_ext.benchmarks.wvs.official.counting import import_files
    from harness_ext.io.formatting import paragraphs, table

    options = {
        k: getattr(arguments, k)
        for k in ("weighted", "where", "by", "wave", "skip_invalid", "trust_education")
    }
    result = import_files(arguments.files, arguments.output, **options)
    if arguments.json:
        print(json.dumps(asdict(result)))
        return
    rows = [
        [
            *(sample.wave, sample.country, sample.respondents),
            f"{sample.questions} of {sample.of}",
            " ".join(sample.missing[:8]) + " ..." * (len(sample.missing) > 8),
        ]
        for sample in result.coverage
    ]
    invalid = ", ".join(f"{count} of {item}" for item, count in result.invalid.items())
    dropped = sum(source.dropped for source in result.sources)
    print(
        paragraphs(
            table(rows, ["wave", "country", "respondents", "questions", "missing"]),
            f"Rows left out for invalid codes: {dropped} ({invalid})." if invalid else "",
            f"Groups: {', '.join(result.groups)}." if result.groups != ["all"] else "",
            f"Use it with: --metadata survey={result.file}",
        )
    )
