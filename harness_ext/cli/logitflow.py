"""`harness-ext logitflow`."""

import argparse
import json
from pathlib import Path

from harness_ext.cli.arguments import (
    add_corpus,
    add_json,
    add_model_args,
    add_pairs,
    check_picture_name,
    positive,
)


def configure(parser: argparse.ArgumentParser) -> None:
    add_model_args(parser)
    parser.add_argument("--task", required=True, help="a task or group, such as lang_confusion_ja")
    add_pairs(parser, "--metadata", "NAME=VALUE", "set an option of the task")
    add_corpus(parser)
    parser.add_argument("--limit", type=positive, default=20, help="prompts per task (default: 20)")
    parser.add_argument("--top_k", type=positive, default=100, help="default: 100")
    parser.add_argument("--no_chat_template", action="store_true")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FILE",
        help="the picture, as .png, .svg or .pdf; the data goes beside it as .json",
    )
    add_json(parser)
    parser.set_defaults(run=_logitflow)


def _logitflow(arguments: argparse.Namespace) -> None:
    from harness_ext.io.files import check_output, write_text
    from harness_ext.io.formatting import number, table
    from harness_ext.workflows.fit.corpus import load_corpus

    check_picture_name(arguments.output)
    check_output(arguments.output)
    corpus = load_corpus(arguments.corpus)

    from harness_ext.harness.loading import load_ext
    from harness_ext.report.logitflow_figure import draw
    from harness_ext.report.pictures import draw_if_possible
    from harness_ext.workflows.logitflow import MOVES, load_tasks, logitflow

    tasks = load_tasks(arguments.task, dict(arguments.metadata))
    lm, chat = load_ext(arguments.model_args), not arguments.no_chat_template
    flow = logitflow(lm, tasks, corpus, arguments.limit, arguments.top_k, chat)
    data = arguments.output.with_suffix(".json")
    write_text(data, json.dumps(flow))
    is_drawn = draw_if_possible(lambda path: draw(flow, path), arguments.output)
    if arguments.json:
        print(json.dumps(flow))
        return
    columns = [*MOVES, "reached_top"]
    rows = [[k, *(number(v[c], ".1%") for c in columns)] for k, v in flow["languages"].items()]
    written = f"{arguments.output} and {data}" if is_drawn else data
    print(f"{table(rows, ['', *columns])}\n\nWrote {written}.")
