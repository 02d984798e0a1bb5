"""Saving a Vega-Lite chart as a picture."""

from pathlib import Path
from typing import Any

import vl_convert


def save_picture(spec: dict[str, Any], path: Path) -> None:
    """Save the chart as .png, .svg or .pdf, by the ending of `path`."""
    options = {"scale": 1.5} if (kind := path.suffix.lower()[1:]) == "png" else {}
    picture = getattr(vl_convert, f"vegalite_to_{kind}")(spec, allowed_base_urls=[], **options)
    path.write_bytes(picture.encode() if kind == "svg" else picture)
