"""Reading a user's text file."""

import gzip
import json
import zlib
from pathlib import Path

from harness_ext.errors import UserError

MAX_FILE_BYTES = 512 * 2**20


def read_text(path: Path) -> str:
    """The text of a Unicode file, gzipped or not, with line ends as `\\n` and no BOM."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read {path}: {reason}. Check the path and the file.") from None
    if len(data) > MAX_FILE_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB. Split it.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise UserError(
            f'{path} is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in a spreadsheet).'
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
