"""A data file of the site: a script, since a page that is opened from disk may not fetch JSON."""

import json
from pathlib import Path

from harness_ext.io.digest import file_digest


def deliver(folder: Path, name: str, content: object) -> str:
    """Write what the page's `load(name)` gives, and return its digest."""
    text, path = json.dumps(content, separators=(",", ":")), folder / f"{name}.js"
    path.write_text(f"deliver({json.dumps(name)},JSON.parse({json.dumps(text)}));")
    return file_digest(path)
