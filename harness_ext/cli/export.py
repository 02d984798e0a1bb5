"""`harness-ext export`."""

import argparse
import json
import shlex
from pathlib import Path

from harness_ext.cli.arguments import add_json, add_model_args


def configure(parser: argparse.ArgumentParser) -> None:
    add_model_args(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.gguf")
    add_json(parser)
    parser.set_defaults(run=_export)


def _export(arguments: argparse.Namespace) -> None:
    from harness_ext.workflows.export import export_control_vector

    record = export_control_vector(arguments.model_args, path := arguments.output.expanduser())
    if arguments.json:
        print(json.dumps({"file": str(path)} | record))
    else:
        print(
            f"Wrote {path}, with the strength in it. Use it with a GGUF of {record['model']}:\n"
            f"llama-server -m MODEL.gguf --control-vector {shlex.quote(str(path))}"
        )
