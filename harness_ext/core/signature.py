"""All that shaped a score, in fields, so that a difference between two can be put in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Signature:
    """Written `name:value|name:value`. The first field is the benchmark and its version."""

    fields: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, fields: Mapping[str, object]) -> Self:
        return cls(tuple((name, str(value).replace("|", "/")) for name, value in fields.items()))

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls.of(dict(part.partition(":")[::2] for part in text.split("|")))

    def __str__(self) -> str:
        return "|".join(f"{name}:{value}" for name, value in self.fields)

    @property
    def benchmark(self) -> str:
        return self.fields[0][0]

    @property
    def comparable(self) -> Self:
        """The signature less `dropped`: a parameter that matters also changes `decoding`."""
        return type(self)(tuple(field for field in self.fields if field[0] != "dropped"))

    def get(self, name: str) -> str | None:
        return dict(self.fields).get(name)

    def differences(self, other: Self) -> str:
        """Say in which fields two scores are not comparable. Empty if they are."""
        ours, theirs = dict(self.comparable.fields), dict(other.comparable.fields)
        return "; ".join(
            f"{name}:{ours.get(name, 'none')} against {name}:{theirs.get(name, 'none')}"
            for name in ours | theirs
            if ours.get(name) != theirs.get(name)
        )
