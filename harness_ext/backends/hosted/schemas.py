"""JSON schemas for a server: without the keywords that it refuses, and whether it kept to one."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from jsonschema import Draft202012Validator
from pydantic_core import from_json

# These narrow a value. Without them a reply has the same shape, and its reader checks the value.
NARROWING = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("pattern", "format", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
)
_BY_NAME = {"properties", "patternProperties", "$defs", "definitions"}
_LITERAL = {"const", "enum", "default", "examples"}


def without(schema: Any, keywords: Collection[str]) -> Any:
    if isinstance(schema, list):
        return [without(part, keywords) for part in schema]
    if not isinstance(schema, Mapping):
        return schema

    def part(key: str, value: Any) -> Any:
        if key in _BY_NAME:
            return {name: without(inner, keywords) for name, inner in value.items()}
        return value if key in _LITERAL else without(value, keywords)

    return {key: part(key, value) for key, value in schema.items() if key not in keywords}


def has_shape(text: str, schema: Mapping[str, Any], cut_off: bool) -> bool:
    """Whether a reply has the schema's shape or, if it was cut off, starts as one would."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        if not (cut_off and text.lstrip().startswith(("{", "[", '"'))):
            return False
        try:
            value = from_json(text, allow_partial="trailing-strings")
        except ValueError:
            return False
        return bool(
            Draft202012Validator({"type": schema["type"]} if "type" in schema else {}).is_valid(
                value
            )
        )
    return bool(Draft202012Validator(without(schema, NARROWING)).is_valid(value))
