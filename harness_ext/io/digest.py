"""Short content hashes, for signatures and identities."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path


def digest(value: object, length: int = 8) -> str:
    """A hash of JSON-like data that is the same on every machine."""
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def signature(data: Mapping[str, object], settings: Mapping[str, object]) -> str:
    """All that shaped a score, as `name:value|name:value`. Saved replies may lack the settings."""
    parts = {**data, **(settings or {"prompt": "unknown"})}
    return "|".join(f"{name}:{value}" for name, value in parts.items())


def comparable(signed: str) -> str:
    """Take off what is only shown: a dropped parameter that matters also changes `decoding`."""
    return "|".join(part for part in signed.split("|") if not part.startswith("dropped:"))
