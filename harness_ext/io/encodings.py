"""Turning a file's bytes into text: as Unicode, or else in the encoding that the user names."""

import codecs
import json
import os

from harness_ext.errors import UserError

ENCODING_VARIABLE = "HARNESS_EXT_ENCODING"
"""What `--encoding` sets. Through the environment it also reaches lm_eval and worker processes."""

_EXAMPLES = "cp932 for Shift-JIS, cp1252 for Windows-1252"


def codec_name(name: str) -> str:
    """Return Python's name for an encoding, and refuse one that cannot be used."""
    try:
        is_seven_bit = b"\xc3\xa9\0\0".decode(name, "ignore").isascii()
    except (LookupError, ValueError):
        raise UserError(f"{name!r} is not an encoding. Give Python's name: {_EXAMPLES}.") from None
    if is_seven_bit:
        raise UserError(f"A file in {name} cannot be told from UTF-8. Save it as UTF-8.")
    codec = codecs.lookup(name).name
    return "cp932" if codec == "shift_jis" else codec  # Windows adds ①, ㈱ and 髙 to Shift-JIS.


def named_encoding() -> str | None:
    name = os.environ.get(ENCODING_VARIABLE)
    return codec_name(name) if name else None


def is_legacy_text(data: bytes) -> bool:
    """Tell whether these bytes are text that only a named encoding can open."""
    if b"\0" in data or json.detect_encoding(data) != "utf-8":
        return False
    try:
        data.decode()
    except UnicodeDecodeError:
        return True
    return False


def decode(data: bytes, source: object) -> str:
    """Decode a file. The named encoding leaves Unicode alone, such as bundled data and logs."""
    named = named_encoding()
    encoding = named if named and is_legacy_text(data) else json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        if not is_legacy_text(data):
            raise UserError(
                f"{source} is damaged or is not text (line {line}). Save it again as UTF-8."
            ) from None
        raise UserError(
            f"{source} is not UTF-8{f' or {named}' if named else ''} text (line {line}). Name its "
            f"encoding with --encoding ({_EXAMPLES}) or, for lm_eval and Python, in the "
            f'environment variable {ENCODING_VARIABLE}. Or save it as UTF-8 ("CSV UTF-8" in Excel).'
        ) from None
