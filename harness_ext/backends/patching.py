"""Changing another library's object for the length of a block."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def patched(owner: object, name: str, value: object) -> Iterator[None]:
    """Set an attribute, and afterwards put back what was there."""
    previous, was_own = getattr(owner, name), name in vars(owner)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if was_own:
            setattr(owner, name, previous)
        else:
            delattr(owner, name)
