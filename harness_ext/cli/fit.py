"""`harness-ext fit`."""

import argparse
import json
import shlex
from collections.abc import Iterable
from pathlib import Path

from harness_ext.cli.arguments import (
    add_corpus,
    add_json,
    add_list,
    add_pairs,
    add_plugin_files,
    positive,
)
from harness_ext.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plugin", help="for example ap_neuron; `harness-ext plugins` lists them")
    parser.add_argument(
        "--model_args", required=True, metavar="pretrained=M,...", help="as for lm_eval --model hf"
    )
    add_corpus(parser, "label and text, or positive and negative")
    add_list(parser, "--languages", "en,ja", "use only these languages, or labels, of the corpus")
    add_pairs(parser, "--option", "NAME=VALUE", "set an option of the fit")
    parser.add_argument(
        "--batch_tokens",
        type=positive,
        metavar="N",
        help="tokens per batch; lower it to save memory",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    add_plugin_files(parser)
    add_json(parser)
    parser.set_defaults(run=_fit)


def _fit(arguments: argparse.Namespace) -> None:
    from harness_ext.core.options import split_names
    from harness_ext.harness.arguments import parse_arguments
    from harness_ext.io.files import check_output
    from harness_ext.io.model_args import unquoted_readings
    from harness_ext.modifiers.registry import Registry
    from harness_ext.workflows.fit.corpus import load_corpus

    in_model_args = split_names(parse_arguments(arguments.model_args).get("plugins"))
    registry = Registry(files := [*dict.fromkeys([*in_model_args, *arguments.plugins])])
    fitter = registry.fitter(arguments.plugin, dict(arguments.option))
    corpus = load_corpus(arguments.corpus, arguments.languages, fitter.corpus_kind)

    from harness_ext.harness.loading import load_hf
    from harness_ext.workflows.fit.run import fit

    check_output(arguments.output)
    lm = load_hf(arguments.model_args)
    artefact = fit(
        fitter,
        lm.model,
        lm.tokenizer,
        corpus,
        arguments.output,
        batch_tokens=arguments.batch_tokens,
        distributed=lm.world_size > 1,
    )
    if lm.rank:
        return
    record = artefact.record
    if arguments.json:
        fields = record.model_dump(exclude={"widths", "weight_sample"})
        print(json.dumps({"file": str(artefact.path)} | fields))
    else:
        data = (
            f"from {len(corpus.texts['positive'])} pairs"
            if fitter.corpus_kind == "pairs"
            else f"for {', '.join(record.languages)}"
        )
        print(f"Fitted {record.plugin} on {record.model} {data}.")
        if record.coverage:
            print(record.coverage)
        options: dict[str, object] = {"file": artefact.path}
        modifier, label = registry.modifiers.get(record.plugin), record.languages[0]
        follows_tasks = fitter.corpus_kind == "languages" and _are_languages(record.languages)
        if modifier and "language" in modifier.model_fields and not follows_tasks:
            options["language"] = f'"{label}"' if unquoted_readings(label) else label
        options |= fitter.suggested_options(artefact)
        settings = [f"{record.plugin}.{name}={value}" for name, value in options.items()]
        plugins = [f"plugins={'+'.join(files)}"] if files else []
        example = ",".join([*plugins, f"modifiers={record.plugin}", *settings])
        print(f"Use it with: {shlex.quote(example)}")


def _are_languages(labels: Iterable[str]) -> bool:
    from harness_ext.text.languages import language_name

    try:
        return all(map(language_name, labels))
    except UserError:
        return False
