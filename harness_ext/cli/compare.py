"""`harness-ext compare`."""

import argparse
import json
from pathlib import Path

from harness_ext.cli.arguments import add_json
from harness_ext.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    run = "a results file of a run with --log_samples, its folder, or one of its samples logs"
    parser.add_argument("before", type=Path, help=run)
    parser.add_argument("after", type=Path, help="the same for the other run")
    parser.add_argument(
        "--content",
        choices=["bleurt", "encoder", "none"],
        help="how to score each reply's content against its reference (default: bleurt)",
    )
    parser.add_argument("--content_model", metavar="NAME", help="another checkpoint of that kind")
    parser.add_argument(
        "--neutral",
        type=float,
        default=0.05,
        metavar="X",
        help="a change in content of at most this is neutral (default: %(default)s)",
    )
    add_json(parser)
    parser.set_defaults(run=_compare)


def _compare(arguments: argparse.Namespace) -> None:
    from harness_ext.core.report import to_json
    from harness_ext.report.changes import ContentScorer
    from harness_ext.report.compare import compare
    from harness_ext.report.compare_summary import summarise
    from harness_ext.report.runs import load_run

    if not arguments.neutral >= 0:
        raise UserError("--neutral must be 0 or more.")
    notes: list[str] = []
    settings: dict[str, object] = {}

    def load_content() -> ContentScorer | None:
        if arguments.content == "none":
            return None
        from harness_ext.report.content import Bleurt, Encoder

        try:
            model = (Encoder if arguments.content == "encoder" else Bleurt)(arguments.content_model)
        except UserError as error:
            if arguments.content or arguments.content_model:
                raise
            notes.append(f"Content is not compared; try --content encoder. {error}")
            return None
        settings.update(content_model=model.name, neutral=arguments.neutral)
        return model

    runs = load_run(arguments.before), load_run(arguments.after)
    comparison = to_json(compare(*runs, load_content, arguments.neutral)) | settings
    comparison["notes"] += notes
    print(json.dumps(comparison, allow_nan=False) if arguments.json else summarise(comparison))
