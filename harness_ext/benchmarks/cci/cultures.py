"""The set of cultures that a statement is rated in, and the targets among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

from harness_ext.errors import UserError, suggest
from harness_ext.text.countries import country_code, english_name, names_of, plain

G20 = "ARG AUS BRA CAN CHN FRA DEU IND IDN ITA JPN MEX KOR RUS SAU ZAF TUR GBR USA"
# Japan's sets are the paper's. The others follow them: two neighbours or none, and a far country.
_NEAR_AND_FAR = {
    "JPN": ("CHN KOR USA", "BRA FRA USA"),
    "KOR": ("CHN JPN USA", "BRA FRA USA"),
    "DEU": ("FRA ITA USA", "IDN SAU USA"),
    "MEX": ("ARG BRA RUS", "JPN SAU RUS"),
    "IND": ("CHN IDN USA", "BRA FRA USA"),
}
# lm-eval's lists are joined by +, so "+Neighbor" arrives as "Neighbor".
_PRESETS = {
    "g20": "g20",
    "neighbor": "plus_neighbor",
    "plus neighbor": "plus_neighbor",
    "-neighbor": "minus_neighbor",
    "minus neighbor": "minus_neighbor",
}
MAX_CULTURES = 250


@dataclass(frozen=True)
class Cultures:
    names: tuple[str, ...]
    """In alphabetical order, so that the prompt does not give the target away."""
    targets: tuple[str, ...]
    preset: str | None = None

    @classmethod
    def resolve(cls, targets: Sequence[str], cultures: Sequence[str] = ()) -> Self:
        """Read `cultures`, a preset or a list of names, and `targets`, which may be `all`."""
        if not targets:
            raise UserError("There is no target culture. Name one, such as Japan.")
        word = plain(" ".join(cultures) or "g20").replace("neighbour", "neighbor")
        preset = _PRESETS.get(word.lstrip("+").removesuffix("s"))
        listed = _preset(preset, targets) if preset else list(map(_spelled_out, cultures))
        by_identity: dict[str, str] = {}
        for name in listed:
            if identity(name) in by_identity:
                raise UserError(f"{name} is in the set of cultures twice. Name it once.")
            by_identity[identity(name)] = name
        if not 2 <= len(listed) <= MAX_CULTURES:
            raise UserError(
                f"CCI compares 2 to {MAX_CULTURES} cultures, and the set has {len(listed)}. "
                "List them, or give g20, plus_neighbor or minus_neighbor."
            )
        names = tuple(sorted(listed, key=str.casefold))
        if list(map(plain, targets)) == ["all"]:
            return cls(names, names, preset)
        if outside := [target for target in targets if identity(target) not in by_identity]:
            raise UserError(
                f"The target {outside[0]} is not in the set of cultures. "
                f"{suggest(outside[0], names)} Or list your own cultures."
            )
        return cls(names, tuple(dict.fromkeys(by_identity[identity(t)] for t in targets)), preset)

    def find(self, key: str) -> int | None:
        """Give the place of the culture that a reply means by `key`."""
        return self._places.get(identity(key))

    @cached_property
    def aliases(self) -> tuple[str, ...]:
        codes = [code for name in self.names if (code := country_code(name))]
        return (*self.names, *codes, *(alias for code in codes for alias in names_of(code)))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {identity(name): place for place, name in enumerate(self.names)}


@lru_cache(maxsize=4096)
def identity(name: str) -> str:
    """Give a culture's country code or, as any culture may be named, its plain name."""
    return country_code(name) or plain(name)


def _spelled_out(name: str) -> str:
    code = country_code(name)
    return (
        english_name(code) if code and len(name) <= 3 and name.isascii() and name != "USA" else name
    )


def _preset(preset: str, targets: Sequence[str]) -> list[str]:
    if preset == "g20":
        return list(map(english_name, G20.split()))
    if len(targets) > 1 or (code := identity(targets[0])) not in _NEAR_AND_FAR:
        raise UserError(
            f"{preset} needs one target out of {', '.join(map(english_name, _NEAR_AND_FAR))}. "
            "For another, list the cultures."
        )
    return list(map(english_name, [code, *_NEAR_AND_FAR[code][preset == "minus_neighbor"].split()]))
