"""Argument forms that several subcommands share."""

import argparse
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from harness_ext.errors import UserError
from harness_ext.io.encodings import ENCODING_VARIABLE, codec_name


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"harness-ext: {message}. See `{self.prog} --help`.\n")


class ShowVersion(argparse.Action):
    """Looks the version up only when asked, as that is slower than the rest of `--help`."""

    def __call__(self, parser: argparse.ArgumentParser, *args: object, **kwargs: object) -> None:
        from importlib.metadata import version

        print(f"harness-ext {version('harness-ext')}")
        parser.exit()


class _SetEncoding(argparse.Action):
    """Puts the encoding where every reader finds it, so that no command has to pass it on."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: object,
        values: Any,
        option_string: object = None,
    ) -> None:
        try:
            os.environ[ENCODING_VARIABLE] = codec_name(values)
        except UserError as error:
            parser.error(f"--encoding: {str(error).rstrip('.')}")


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoding",
        action=_SetEncoding,
        metavar="NAME",
        help="of your files that are not Unicode: cp932 (Shift-JIS), cp1252 or another",
    )


def names(text: str) -> list[str]:
    """Split a list written as a,b or, as lm-eval's arguments need it, a+b."""
    return [name.strip() for name in re.split(r"[,+]", text) if name.strip()]


def add_list(parser: argparse._ActionsContainer, flag: str, metavar: str, help: str) -> None:
    parser.add_argument(flag, type=names, action="extend", default=[], metavar=metavar, help=help)


def add_model_args(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "--model_args",
        required=required,
        metavar="pretrained=M,modifiers=NAME,NAME.option=VALUE,...",
        help="as for lm_eval --model ext",
    )


def add_corpus(parser: argparse.ArgumentParser, other_columns: str = "") -> None:
    others = f" (or {other_columns})" if other_columns else ""
    parser.add_argument(
        "--corpus",
        metavar="PATH",
        help=f"a table with lang and text columns{others}, or a folder with a text file per "
        "language (default: PAWS-X and FLORES-200, downloaded)",
    )


def add_plugin_files(parser: argparse.ArgumentParser) -> None:
    add_list(parser, "--plugins", "FILE.py", "also load these plugin files")


def add_pairs(parser: argparse.ArgumentParser, flag: str, metavar: str, help: str) -> None:
    help += "; may be repeated"
    parser.add_argument(flag, type=_pair, action="append", default=[], metavar=metavar, help=help)


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write {text!r} as NAME=VALUE")
    return key.strip(), value


def check_picture_name(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UserError(f"{path} is not a picture's name. End it in .png, .svg or .pdf.")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object and no more")


def print_options(prefix: str, options: Mapping[str, Mapping[str, Any]]) -> None:
    for name, option in options.items():
        default = "required" if option["required"] else f"default {option['default']}"
        print(f"  {prefix}{name} ({option['type']}, {default})")
        if option["help"]:
            print(f"      {option['help']}")
