"""Short content hashes, for signatures and identities."""

import hashlib
import inspect
import json
import re
from pathlib import Path
from uuid import uuid4

from harness_ext.io.encodings import is_legacy_text, named_encoding


def digest(value: object, length: int = 8) -> str:
    """Hash JSON-like data, with the same result on every machine."""
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stable_text(value: object) -> str:
    """Write data as JSON, without the addresses that Python prints for functions and images."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", json.dumps(value, default=str))


def source_digest(plugin_class: type) -> str:
    """Hash the files that define a plugin's class, down to the class that we offer to plugins."""
    sources = []
    for cls in plugin_class.__mro__:
        if cls.__module__.startswith(("harness_ext.core.", "harness_ext.modifiers.")):
            break
        try:
            sources.append(file_digest(Path(inspect.getfile(cls))))
        except (TypeError, OSError):  # Typed in a notebook: never seen before.
            sources.append(uuid4().hex)
    return digest(sources, 32)


def hash_files(value: object) -> object:
    """Replace each path among the options by a hash of its contents."""
    if isinstance(value, dict):
        return {str(key): hash_files(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [hash_files(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(hash_files, value), key=str)
    if isinstance(value, Path) and value.is_dir():
        return {path.name: hash_files(path) for path in value.iterdir()}
    if isinstance(value, Path) and value.is_file():
        # In another encoding the same bytes are another text, whose replies must not be reused.
        if (encoding := named_encoding()) and is_legacy_text(value.read_bytes()):
            return [file_digest(value), encoding]
        return file_digest(value)
    return value
