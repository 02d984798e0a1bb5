"""The `harness-ext` command. Each subcommand imports its work only when it runs."""

import io
import os
import re
import sys
from collections.abc import Sequence

from harness_ext.cli import (
    bake,
    cci,
    compare,
    export,
    fit,
    leaderboard,
    logitflow,
    plugins,
    run,
    score,
    sweep,
    tasks,
    try_,
    wvs,
)
from harness_ext.cli.arguments import Parser, ShowVersion, add_encoding
from harness_ext.errors import UserError
from harness_ext.io.encodings import ENCODING_VARIABLE
from harness_ext.io.redaction import guard, guard_terminal


def main(argv: Sequence[str] | None = None) -> int:
    encoding = os.environ.get(ENCODING_VARIABLE, "")
    try:
        return _run(argv)
    finally:  # For a program that runs several commands, --encoding holds for one.
        os.environ[ENCODING_VARIABLE] = encoding


def _run(argv: Sequence[str] | None) -> int:
    parser = Parser(
        prog="harness-ext",
        description="Cultural benchmarks and model modifiers for lm-evaluation-harness.",
        epilog="To evaluate a model, run: lm_eval --tasks wvs_align --model_args pretrained=...",
    )
    parser.add_argument("--version", action=ShowVersion, nargs=0, help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    run.configure(commands.add_parser("run", help="run models by modifiers by tasks"))
    leaderboard.configure(
        commands.add_parser("leaderboard", help="make tables and a site from results")
    )
    score.configure(commands.add_parser("score", help="score saved replies, with no model"))
    wvs.configure(commands.add_parser("wvs", help="import official World Values Survey files"))
    cci.configure(commands.add_parser("cci", help="how specific sentences are to a culture"))
    compare.configure(commands.add_parser("compare", help="compare two runs, sample by sample"))
    fit.configure(commands.add_parser("fit", help="fit a modifier's artefact to a model"))
    try_.configure(commands.add_parser("try", help="see replies with and without modifiers"))
    sweep.configure(commands.add_parser("sweep", help="weigh settings' gain against their cost"))
    export.configure(commands.add_parser("export", help="write a control vector for llama.cpp"))
    bake.configure(commands.add_parser("bake", help="write modifiers into a checkpoint"))
    logitflow.configure(commands.add_parser("logitflow", help="draw how modifiers move tokens"))
    tasks.configure(commands.add_parser("tasks", help="list benchmarks, their tasks and options"))
    plugins.configure(commands.add_parser("plugins", help="list modifiers and their options"))
    for name in commands.choices.keys() - {"tasks", "plugins", "wvs"}:
        add_encoding(commands.choices[name])
    words = sys.argv[1:] if argv is None else argv
    # argparse would take the paper's name for this set of cultures for a flag.
    arguments = parser.parse_args([re.sub(r"(?i)^-(?=neighbou?rs?$)", "minus_", w) for w in words])
    if isinstance(sys.stdout, io.TextIOWrapper):  # The terminal may lack a name's characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        guard({})
        guard_terminal()
        arguments.run(arguments)
        sys.stdout.flush()
    except UserError as error:
        print(f"harness-ext: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        remedy = "Check the path and the disk's free space, and run this again."
        print(f"harness-ext: {error.strerror or error}{place}. {remedy}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        resumes = " Run it again to resume." if getattr(arguments, "resumes", False) else ""
        print(f"\nharness-ext: interrupted.{resumes}", file=sys.stderr)
        return 130
    return 0
