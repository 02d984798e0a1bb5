"""Grids: an entry of a suite's `modifiers` whose options have lists of values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from math import inf, prod
from typing import Any, get_args, get_origin

from pydantic import ValidationError

from harness_ext.core.options import split_names
from harness_ext.errors import UserError
from harness_ext.io.model_args import without_secrets
from harness_ext.modifiers.contract import Modifier
from harness_ext.modifiers.registry import Registry, split_alias

MAX_POINTS = 1000

Entry = dict[str, Any]


def expand(entry: Entry) -> list[Entry]:
    """Return a named entry for each point of the entry's grid, or the entry if it has no grid."""
    axes = _axes(entry)
    if not axes:
        return [entry]
    return [entry | point | {"name": point_name(entry, point)} for point in points(axes)]


def points(axes: Mapping[str, Sequence[Any]]) -> Iterator[Entry]:
    """Yield each combination of the options' values. The last option changes fastest."""
    for key, values in axes.items():
        if not values or len(set(map(repr, values))) < len(values):
            raise UserError(f"{key} has no values, or one twice. List each value to try once.")
    if (size := prod(map(len, axes.values()))) > MAX_POINTS:
        raise UserError(f"The grid has {size:,} points, over {MAX_POINTS:,}. List fewer values.")
    for values in product(*axes.values()):
        yield dict(zip(axes, values, strict=True))


def point_name(entry: Entry, point: Entry) -> str:
    """Name a point after its entry and its values, as in `language_vector layer=3`."""
    values = [
        f"{key if len(owners(entry)) > 1 else key.partition('.')[2]}={as_text(value)}"
        for key, value in without_secrets(point).items()
    ]
    return " ".join([str(entry.get("name") or "+".join(stack_names(entry))), *values])


def as_text(value: object) -> str:
    """Write an option's value as `--model_args` takes it."""
    return "+".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def stack_names(entry: Entry) -> list[str]:
    return [name for name in split_names(entry.get("modifiers")) if name.lower() != "none"]


def owners(entry: Entry) -> dict[str, str]:
    """Return the name of each of the entry's modifiers, by the prefix of its options."""
    return {alias or name: name for name, alias in map(split_alias, stack_names(entry))}


def options_for(entry: Entry, options: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the options that belong to the entry's modifiers."""
    return {key: value for key, value in options.items() if key.partition(".")[0] in owners(entry)}


def _axes(entry: Entry) -> dict[str, list[Any]]:
    lists = options_for(entry, {k: v for k, v in entry.items() if isinstance(v, list)})
    known = Registry(split_names(entry.get("plugins"))).modifiers if lists else {}
    axes = {}
    for key, values in lists.items():
        owner, _, option = key.partition(".")
        kind = known.get(owners(entry)[owner])
        if kind and option in kind.model_fields and not _is_one_value(kind, option, values):
            axes[key] = values
    return axes


def _is_one_value(kind: type[Modifier], option: str, values: list[Any]) -> bool:
    """Tell whether the option takes this list as it is, as `layers` takes [3, 7]."""
    if depth := _depth_of_type(kind.model_fields[option].annotation):
        return _depth(values) <= depth
    try:  # A validator may read a list into another type.
        kind.model_validate({option: values})
    except ValidationError as error:
        return all(problem["loc"][:1] != (option,) for problem in error.errors())
    return True


def _depth(value: object) -> int:
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


def _depth_of_type(annotation: Any) -> float:
    """Return how deeply lists can nest in a value of the type."""
    if annotation is Any:
        return inf
    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if not isinstance(origin, type) or not issubclass(origin, Iterable):
        return max(map(_depth_of_type, parts), default=0)
    if issubclass(origin, str | bytes | Mapping):
        return 0
    return 1 + max(map(_depth_of_type, parts), default=inf)
