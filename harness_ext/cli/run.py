"""`harness-ext run`."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

from harness_ext.cli.arguments import add_json
from harness_ext.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suite", type=Path, help="a YAML file with models, modifiers and tasks")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FOLDER", help="default: results/SUITE"
    )
    parser.add_argument(
        "--dry-run", "--dry_run", action="store_true", help="only check it and count its requests"
    )
    add_json(parser)
    parser.set_defaults(run=_run, resumes=True)


def _run(arguments: argparse.Namespace) -> None:
    from harness_ext.formatting import paragraphs, table
    from harness_ext.suite.file import Suite

    suite = Suite.load(arguments.suite)
    output = (
        arguments.output or suite.output or Path("results", arguments.suite.stem)
    ).expanduser()

    from harness_ext.suite.runner import run_suite

    with redirect_stdout(sys.stderr):
        cells = run_suite(suite, output, arguments.dry_run)
    to_do = sum(cell["requests"] for cell in cells if cell["status"] == "to do")
    if arguments.json:
        print(json.dumps({"output": str(output), "requests": to_do, "cells": cells}))
    else:
        columns = ["row", "task", "requests", "status"]
        reasons = [f"{c['row']}, {c['task']}: {c['reason']}" for c in cells if c["reason"]]
        step = f"Next: harness-ext leaderboard {output} -o site"
        rows = [[cell[column] for column in columns] for cell in cells]
        ending = f"{to_do} requests to do." if arguments.dry_run else step
        print(paragraphs(table(rows, columns), "\n".join(reasons), ending))
    if failed := sum(cell["status"] == "failed" for cell in cells):
        raise UserError(
            f"{failed} of {len(cells)} cells failed. Run this again to retry only those."
        )
