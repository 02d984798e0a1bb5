"""`harness-ext leaderboard`."""

import argparse
import json
import sys
from pathlib import Path

from harness_ext.cli.arguments import add_json

_MAX_CHARACTERS = 600


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders",
        nargs="+",
        type=Path,
        metavar="folder",
        help="holds results of `run` or lm_eval, or the output of `score --json` as NAME.json",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="SITE")
    parser.add_argument("--title", default="Leaderboard")
    parser.add_argument("--intro", default="", metavar="TEXT", help="shown under the title")
    parser.add_argument("--link", default="", metavar="URL", help="to your lab, paper or code")
    parser.add_argument(
        "--mix_prompts",
        action="store_true",
        help="put rows that were asked in unlike ways in one table, and state the difference",
    )
    parser.add_argument(
        "--no_replies",
        action="store_true",
        help="leave out the text of prompts, replies and modifiers' options",
    )
    add_json(parser)
    parser.set_defaults(run=_leaderboard)


def _shortened(line: str) -> str:
    """Cut a long list of files between two of them."""
    end = line.find(", ", _MAX_CHARACTERS)
    return line if end < 0 else f"{line[:end]} and others (--json lists them all)."


def _leaderboard(arguments: argparse.Namespace) -> None:
    from harness_ext.report.site import Choices, build_site

    choices = Choices(
        arguments.intro, arguments.link, arguments.mix_prompts, not arguments.no_replies
    )
    board = build_site(arguments.folders, arguments.output, arguments.title, choices)
    for problem in [*board["problems"], *board["left_out"]]:
        print(f"harness-ext: {_shortened(problem)}", file=sys.stderr)
    if arguments.json:
        print(json.dumps(board))
    else:
        rows = {
            row["label"]
            for table in board["boards"]
            for row in table["rows"]
            if not row["baseline"]
        }
        page = arguments.output / "index.html"
        print(f"Rows: {len(rows)}. Tables: {len(board['boards'])}. Open {page}.")
