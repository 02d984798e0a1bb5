"""Argument forms that several subcommands share."""

import argparse
import re


def names(text: str) -> list[str]:
    """A list written as a,b or, as lm-eval's arguments need it, a+b."""
    return [name.strip() for name in re.split(r"[,+]", text) if name.strip()]


def add_list(parser: argparse.ArgumentParser, flag: str, metavar: str, help: str) -> None:
    parser.add_argument(flag, type=names, action="extend", default=[], metavar=metavar, help=help)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object and no more")
