"""`harness-ext cci`."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness_ext.cli.arguments import add_json, add_list, positive
from harness_ext.errors import UserError

if TYPE_CHECKING:
    from harness_ext.benchmarks.cci.index import Rating
    from harness_ext.benchmarks.cci.raters import Rater

Done = tuple[dict[str, object], str, list["Rating"]]
"""What a job prints as JSON and as text, and the ratings behind it."""


def configure(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("text", nargs="?", help="one sentence")
    source.add_argument("--file", type=Path, help="a TXT file with one on each line, or a table")
    source.add_argument(
        "--stratify",
        type=Path,
        nargs="+",
        metavar="LOG",
        help="samples logs of any lm-eval task: show its accuracy by CCI band",
    )
    add_list(parser, "--target", "Japan", "the culture to score for; or several, or `all`")
    add_list(parser, "--cultures", "C,C", "a list, g20 (default), plus_neighbor or minus_neighbor")
    parser.add_argument("--model", default="hf", help="the rater, as for lm_eval (default: hf)")
    parser.add_argument("--model_args", default="", metavar="pretrained=M,...")
    parser.add_argument("--gen_kwargs", default="", metavar="temperature=0.2,...")
    parser.add_argument("--repeats", type=positive, default=3, metavar="N", help="default: 3")
    parser.add_argument("--template", type=Path, metavar="FILE", help="another prompt")
    parser.add_argument("--no_chat_template", action="store_true")
    parser.add_argument("--column", help="where the text is; for --stratify, fields joined by +")
    add_list(parser, "--bands", "0.1,0.3,0.5", "the edges of the bands")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="for --file (default: NAME.cci.csv)"
    )
    parser.add_argument(
        "--ratings",
        type=Path,
        metavar="FILE",
        help="where replies are kept, to resume and to reuse (default: NAME.ratings.jsonl)",
    )
    add_json(parser)
    parser.set_defaults(run=_cci, resumes=True)


def _cci(arguments: argparse.Namespace) -> None:
    from harness_ext.benchmarks.cci.cultures import Cultures
    from harness_ext.benchmarks.cci.raters import Generality
    from harness_ext.core.outcomes import Tally
    from harness_ext.core.report import to_json

    if arguments.output and not arguments.file:
        raise UserError("-o goes with --file. To save this result, redirect --json to a file.")
    rater = Generality(Cultures.resolve(arguments.target, arguments.cultures), arguments.template)
    job = _file if arguments.file else _strata if arguments.stratify else _sentence
    result, summary, ratings = job(arguments, rater)
    outcomes = [outcome for rating in ratings for outcome in rating.outcomes]
    figures = to_json(tally := Tally.of(outcomes)) if outcomes else {}
    print(json.dumps(result | figures, allow_nan=False) if arguments.json else summary)
    if missing := _missing(ratings):
        if tally.too_many_missing:
            raise UserError(missing)
        print(missing, file=sys.stderr)


def _missing(ratings: Sequence["Rating"]) -> str:
    from harness_ext.core.outcomes import Tally

    tally = Tally.of([outcome for rating in ratings for outcome in rating.outcomes])
    return (
        f"{tally.missing:.1%} of the samples are missing {tally.explain()}" if tally.missing else ""
    )


def _sentence(arguments: argparse.Namespace, rater: "Rater") -> Done:
    from harness_ext.benchmarks.cci.corpus import describe
    from harness_ext.benchmarks.cci.summary import bar_chart

    if not arguments.text.strip():
        raise UserError("The sentence is empty. Give one, or --file.")
    if arguments.text.lower().endswith((".txt", ".csv", ".tsv", ".jsonl", ".xlsx")):
        raise UserError(f"{arguments.text} looks like a file. Give it as --file.")
    ratings = _rate(arguments, rater, [arguments.text], arguments.ratings)
    return (result := describe(ratings[0])), bar_chart(result), ratings


def _file(arguments: argparse.Namespace, rater: "Rater") -> Done:
    from harness_ext.benchmarks.cci.corpus import Corpus

    corpus, name = Corpus.read(arguments.file, arguments.column), _stem(arguments.file)
    suffix = "jsonl" if ".json" in arguments.file.name.lower() else "csv"
    output = arguments.output or Path(f"{name}.cci.{suffix}")
    corpus.check_output(output, rater.cultures)
    journal = arguments.ratings or output.with_name(f"{name}.ratings.jsonl")
    if journal.resolve() == output.resolve():
        raise UserError(f"{output} is where the ratings are kept. Write the scores elsewhere.")
    ratings = _rate(arguments, rater, corpus.texts, journal)
    corpus.write(output, ratings)
    scored = sum(len(rating.samples) > 0 for rating in ratings)
    result = {"file": str(output), "ratings": str(journal), "rows": len(ratings), "scored": scored}
    return (
        result,
        f"Scored {scored} of {len(ratings)} rows into {output}. Replies: {journal}.",
        ratings,
    )


def _strata(arguments: argparse.Namespace, rater: "Rater") -> Done:
    from harness_ext.benchmarks.cci import strata
    from harness_ext.benchmarks.cci.summary import band_table
    from harness_ext.core.options import split_names

    if len(rater.cultures.targets) > 1:
        raise UserError("--stratify takes one target. Run it for each; the ratings are reused.")
    edges = strata.parse_bands(arguments.bands)
    items = strata.read_items(arguments.stratify, split_names(arguments.column))
    # Not named after the log, so that another model's run of the task reuses the ratings.
    journal = arguments.ratings or Path("stratify.ratings.jsonl")
    ratings = _rate(arguments, rater, [item.text for item in items], journal)
    result = strata.stratify(items, [rating.score() for rating in ratings], edges)
    result["target"] = rater.cultures.targets[0]
    return result, band_table(result), ratings


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def _rate(
    arguments: argparse.Namespace, rater: "Rater", texts: Sequence[str], ratings: Path | None
) -> list["Rating"]:
    from harness_ext.benchmarks.cci.journal import Journal
    from harness_ext.harness.arguments import parse_arguments
    from harness_ext.harness.loading import load_ext
    from harness_ext.text.advice import advice, list_reasons
    from harness_ext.text.pairs import Reason
    from harness_ext.workflows.rating import check_repeats, rate

    check_repeats(arguments.repeats)
    journal, settings = Journal(ratings), parse_arguments(arguments.gen_kwargs)
    lm, chat = load_ext(arguments.model_args, arguments.model), not arguments.no_chat_template
    rated = rate(lm, rater, texts, journal, arguments.repeats, settings, chat)
    problem = ""
    if reasons := Counter(str(r) for each in rated for r in each.missing if isinstance(r, Reason)):
        problem = f"Samples with no answer: {list_reasons(reasons)}. {advice(reasons)}"
    if not any(len(rating.samples) for rating in rated):
        raise UserError(f"Nothing could be scored. {problem} {_missing(rated)}".strip())
    if problem:
        print(problem, file=sys.stderr)
    return rated
