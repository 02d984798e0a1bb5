"""`harness-ext try`."""

import argparse
import json
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

from harness_ext.cli.arguments import add_json, add_model_args

if TYPE_CHECKING:
    from harness_ext.workflows.trying import Answer, Trial


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prompts", nargs="+", metavar="PROMPT")
    add_model_args(parser)
    parser.add_argument("--language", help="for modifiers that follow a task's language")
    parser.add_argument(
        "--gen_kwargs", metavar="NAME=VALUE,...", help="default: greedy, max_gen_toks=100"
    )
    parser.add_argument("--no_chat_template", action="store_true")
    add_json(parser)
    parser.set_defaults(run=_try)


def _try(arguments: argparse.Namespace) -> None:
    from harness_ext.core.report import to_json
    from harness_ext.harness.arguments import parse_arguments
    from harness_ext.workflows.trying import try_modifiers

    generation, chat = parse_arguments(arguments.gen_kwargs), not arguments.no_chat_template
    with redirect_stdout(sys.stderr):
        trials = try_modifiers(
            arguments.model_args, arguments.prompts, arguments.language, generation, chat
        )
    if arguments.json:
        print(json.dumps(to_json({"replies": trials})))
    else:
        _show(trials)


def _show(trials: Sequence["Trial"]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    for trial in trials:
        title = Text(_printable(trial.prompt))
        table = Table(title=title, title_justify="left", expand=True)
        sides = {"Unmodified": trial.unmodified, "Modified": trial.modified}
        for side, answer in sides.items():
            table.add_column(Text(f"{side} ({_verdict(answer)})"), ratio=1, overflow="fold")
        table.add_row(*(Text(_printable(answer.text)) for answer in sides.values()))
        Console().print(table)


def _verdict(answer: "Answer") -> str:
    if answer.missing:
        return f"missing: {answer.missing}"
    return ", ".join(filter(None, [answer.language, answer.degenerate]))


def _printable(text: str) -> str:
    """Write out the control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)
