"""Short content hashes, for signatures and identities."""

import hashlib
import json


def digest(value: object, length: int = 8) -> str:
    """A hash of JSON-like data that is the same on every machine."""
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:length]
