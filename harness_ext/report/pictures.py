"""Vega-Lite charts as pictures, and the library that draws them in a browser.

vl-convert runs in a process of its own. Its JavaScript engine reserves tens of gigabytes of address
space, and aborts the whole process where `ulimit -v` forbids that.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from harness_ext.errors import UserError
from harness_ext.io.files import replacing
from harness_ext.io.logger import logger

_CHILD = """
import json, sys, vl_convert
function, arguments = json.load(sys.stdin)
made = getattr(vl_convert, function)(**arguments)
sys.stdout.buffer.write(made.encode() if isinstance(made, str) else made)
"""


class NoPicture(UserError):
    """vl-convert failed. Whatever else the command makes is still good."""


def save_picture(spec: dict[str, Any], path: Path) -> None:
    """Save the chart as .png, .svg or .pdf, by the ending of `path`."""
    options = {"scale": 1.5} if (kind := path.suffix.lower()[1:]) == "png" else {}
    path.write_bytes(_convert(f"vegalite_to_{kind}", vl_spec=spec, allowed_base_urls=[], **options))


def draw_if_possible(draw: Callable[[Path], None], path: Path) -> bool:
    """Write a picture whole, or else warn, so that the command's figures are still shown."""
    try:
        with replacing(path) as draft:
            draw(draft)
    except NoPicture as error:
        logger.warning("%s is not drawn. %s", path, error)
        return False
    return True


@cache
def chart_library() -> bytes:
    """Give Vega, Vega-Lite and Vega-Embed as one script."""
    return _convert("javascript_bundle")


def _convert(function: str, **arguments: object) -> bytes:
    request = json.dumps([function, arguments]).encode()
    # -P keeps a file in the user's folder from standing in for a module.
    child = subprocess.run([sys.executable, "-P", "-c", _CHILD], input=request, capture_output=True)
    if child.returncode < 0:
        raise NoPicture(
            "vl-convert was stopped, as it is under a limit on virtual memory. "
            "Run this again after `ulimit -v unlimited`, or on a machine without that limit."
        )
    if child.returncode:
        cause = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise NoPicture(f"vl-convert failed ({cause[:200]}). Reinstall vl-convert-python.")
    return child.stdout
