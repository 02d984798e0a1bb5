"""Reading a user's text file, and writing a result whole or not at all."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from harness_ext.errors import UserError
from harness_ext.io.encodings import decode

MAX_FILE_BYTES = 512 * 2**20


def read_text(path: Path | zipfile.Path) -> str:
    """Return the text of a file, gzipped or not, with line ends as `\\n` and no BOM."""
    return decode(read_bytes(path), path).replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: Path | zipfile.Path) -> bytes:
    """Return the contents of a file, gzipped or not, up to the size limit."""
    try:
        with path.open("rb") as file:
            unpacked = gzip.open(file) if path.name.lower().endswith(".gz") else file  # noqa: SIM115
            data = unpacked.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read {path}: {reason}. Check the path and the file.") from None
    if len(data) > MAX_FILE_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB. Split it.")
    return data


def check_output(path: Path) -> None:
    """Make the folder of `path`, and refuse a path that cannot be written. Call it before work."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot make {path.parent}: {error.strerror}. Choose another.") from None
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise UserError(f"Cannot write {path}. Name a file in a folder that you can write to.")


@contextmanager
def replacing(path: Path, folder: bool = False) -> Iterator[Path]:
    """Yield a draft path that replaces `path` on success, so a failure keeps what was there.

    With `folder`, it takes the place of a folder that is there.
    """
    check_output(path.with_name(f"{path.name}.new") if folder else path)
    try:
        with TemporaryDirectory(prefix=".unfinished-", dir=path.parent) as scratch:
            yield (draft := Path(scratch, path.name))
            if folder and path.exists():
                path.rename(f"{draft}.old")
            draft.replace(path)
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or choose another."
        ) from None


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text whole or not at all, gzipped if the name ends in `.gz`."""
    data = text.encode(errors="backslashreplace")  # A reply can hold half of a surrogate pair.
    with replacing(path) as draft:
        draft.write_bytes(gzip.compress(data, 3, mtime=0) if path.suffix.lower() == ".gz" else data)
