"""Argument forms that several subcommands share."""

import argparse
import re


def names(text: str) -> list[str]:
    """A list written as a,b or, as lm-eval's arguments need it, a+b."""
    return [name.strip() for name in re.split(r"[,+]", text) if name.strip()]


def add_list(parser: argparse.ArgumentParser, flag: str, metavar: str, help: str) -> None:
    parser.add_argument(flag, type=names, action="extend", default=[], metavar=metavar, help=help)


def add_plugin_files(parser: argparse.ArgumentParser) -> None:
    add_list(parser, "--plugins", "FILE.py", "also load these plugin files")


def key_and_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write {text!r} as NAME=VALUE")
    return key.strip(), value


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object and no more")
