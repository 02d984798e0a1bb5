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
        "--dry-run",
        "--dry_run",
        action="store_true",
        help="only check it and count its requests and tokens",
    )
    add_json(parser)
    parser.set_defaults(run=_run, resumes=True)


def _run(arguments: argparse.Namespace) -> None:
    from harness_ext.core.outcomes import Usage, too_many_missing
    from harness_ext.core.report import to_json
    from harness_ext.io.formatting import number, paragraphs, table
    from harness_ext.workflows.suite.file import Suite

    suite = Suite.load(arguments.suite)
    output = (
        arguments.output or suite.output or Path("results", arguments.suite.stem)
    ).expanduser()

    from harness_ext.workflows.suite.runner import run_suite

    with redirect_stdout(sys.stderr):
        cells = run_suite(suite, arguments.suite.name, output, arguments.dry_run)
    pending = [cell for cell in cells if cell.status == "to do"]
    to_do = sum(cell.requests for cell in pending)
    usage = Usage.of([cell.usage for cell in (pending if arguments.dry_run else cells)])
    if arguments.json:
        print(
            json.dumps(
                to_json({"output": str(output), "requests": to_do, "usage": usage, "cells": cells})
            )
        )
    else:
        rows = [
            [
                c.row,
                c.task,
                c.requests,
                number(c.usage.input_tokens, ","),
                number(c.usage.output_tokens, ","),
                c.status,
            ]
            for c in cells
        ]
        columns = ["row", "task", "requests", "tokens in", "out", "status"]
        reasons = [f"{cell.row}, {cell.task}: {cell.reason}" for cell in cells if cell.reason]
        estimate = (
            f"{to_do} requests to do: about {usage.input_tokens or 0:,} input tokens, and up to "
            f"{usage.output_tokens or 0:,} output tokens besides any reasoning."
        )
        ending = (
            estimate if arguments.dry_run else f"Next: harness-ext leaderboard {output} -o site"
        )
        print(paragraphs(table(rows, columns), "\n".join(reasons), ending))
    if failed := sum(
        cell.status == "failed"
        or cell.missing == 1
        or (cell.status == "incomplete" and too_many_missing(cell.missing or 0))
        for cell in cells
    ):
        raise UserError(
            f"{failed} of {len(cells)} cells failed. Run this again to retry only what is missing."
        )
