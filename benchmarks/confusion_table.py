"""The table in docs/confusion.md: `lang_confusion` under each modifier, from saved runs."""

import argparse
from pathlib import Path

from tabulate import tabulate

from harness_ext.benchmarks.confusion.benchmark import Confusion
from harness_ext.core.logs import load_replies
from harness_ext.report.runs import load_run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="output folders; each names a column")
    columns = {}
    for folder in parser.parse_args().runs:
        run = load_run(folder)
        report = load_replies(Confusion, map(run.log, run.tasks)).report().as_json()
        figures = report["languages"] | {"all": report}
        columns[""] = [*figures, "usable"]
        columns[folder.name] = [
            *(
                f"{f['nt_ratio']:.0%} / {f['degenerate']:.0%} / {f['rouge_l']:.2f}"
                for f in figures.values()
            ),
            f"{report['usable']:.0%}",
        ]
    print(tabulate(columns, "keys", "github"))


if __name__ == "__main__":
    main()
