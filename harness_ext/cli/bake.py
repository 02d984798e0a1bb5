"""`harness-ext bake`."""

import argparse
import json
from pathlib import Path

from harness_ext.cli.arguments import add_json, add_model_args


def configure(parser: argparse.ArgumentParser) -> None:
    add_model_args(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    add_json(parser)
    parser.set_defaults(run=_bake)


def _bake(arguments: argparse.Namespace) -> None:
    from harness_ext.workflows.bake import bake_checkpoint

    record = bake_checkpoint(arguments.model_args, arguments.output)
    if arguments.json:
        print(json.dumps({"folder": str(arguments.output)} | record))
    else:
        print(f"Wrote {arguments.output}. Load it as any checkpoint, with no modifier.")
