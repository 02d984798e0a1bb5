"""Filtering and grouping respondents by sex, age and education."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import inf

import numpy as np
from numpy.typing import NDArray

from harness_ext.benchmarks.wvs.official.layouts import LEVELS
from harness_ext.benchmarks.wvs.official.respondents import Respondents
from harness_ext.benchmarks.wvs.survey_table import EVERYONE
from harness_ext.errors import UserError, suggest

_SEXES = {"male": 1, "female": 2}
_AGES = {"under_30": (1, 29), "30_to_49": (30, 49), "50_and_over": (50, inf)}
_GROUPS = {"sex": list(_SEXES), "age": list(_AGES), "education": list(LEVELS)}
_AGE_RANGE = re.compile(r"(\d{1,3})(?:-|_to_)(\d{1,3})")


@dataclass(frozen=True)
class Grouping:
    where: Mapping[str, str]
    by: Sequence[str]

    @classmethod
    def parse(cls, where: Sequence[tuple[str, str]], by: Sequence[str]) -> "Grouping":
        traits = [trait.lower() for trait in [*(trait for trait, _ in where), *by]]
        for trait in traits:
            if trait not in _GROUPS:
                raise UserError(f"Cannot select by {trait}. {suggest(trait, _GROUPS)}")
            if traits.count(trait) > 1:
                raise UserError(f"{trait} is named twice. Give it to --where or --by, once.")
        chosen = {
            trait.lower(): _group(trait.lower(), value.strip().lower()) for trait, value in where
        }
        return cls(chosen, traits[len(where) :])

    @property
    def traits(self) -> list[str]:
        return [*self.where, *self.by]

    def groups(self, people: Respondents) -> Iterator[tuple[str, NDArray[np.bool_]]]:
        """Everyone who passes the filter, then each combination of the `by` traits among them."""
        combinations = product(*(_GROUPS[trait] for trait in self.by)) if self.by else ()
        for names in [(), *combinations]:
            chosen = {**self.where, **dict(zip(self.by, names, strict=False))}
            members = np.ones(len(people.traits["country"]), bool)
            for trait, name in chosen.items():
                members &= _members(people, trait, name)
            yield (
                "+".join(chosen[trait] for trait in _GROUPS if trait in chosen) or EVERYONE,
                members,
            )


def _group(trait: str, value: str) -> str:
    if trait == "age" and (ages := _AGE_RANGE.fullmatch(value)) and int(ages[1]) <= int(ages[2]):
        return f"{int(ages[1])}_to_{int(ages[2])}"
    for name in (value, f"{value}_{trait}"):
        if name in _GROUPS[trait]:
            return name
    hint = "Give a range such as 18-29." if trait == "age" else suggest(value, _GROUPS[trait])
    raise UserError(f"{trait}={value} is not a group. {hint}")


def _members(people: Respondents, trait: str, name: str) -> NDArray[np.bool_]:
    values = people.traits[trait]
    if trait == "age":
        youngest, oldest = _AGES.get(name) or map(float, name.split("_to_"))
        return (values >= youngest) & (values <= oldest)
    return np.isin(values, _SEXES[name] if trait == "sex" else LEVELS.index(name))
