"""Typed options, as lm-eval's command line delivers them."""

from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from harness_ext.errors import UserError, suggest

QUOTE_IT = """Quote it, as in "01", or in a shell '"01"'."""


def split_names(value: object) -> list[str]:
    """Read a list, or one written a+b: lm-eval splits on commas, even inside quotes."""
    parts = value if isinstance(value, list | tuple) else str(value or "").split("+")
    return [name for part in parts if (name := str(part).strip())]


Names = Annotated[tuple[str, ...], BeforeValidator(split_names)]


def _type_name(annotation: Any) -> str:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return " or ".join(map(str, parts))
    if origin is Annotated:
        return _type_name(parts[0])
    if origin in (Union, UnionType):
        return " or ".join(_type_name(part) for part in parts if part is not NoneType)
    return "list" if origin in (tuple, list) else str(getattr(annotation, "__name__", annotation))


class Options(BaseModel):
    """A set of options: each annotated field is one, and the string below it is its help."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @classmethod
    def describe_options(cls) -> dict[str, dict[str, Any]]:
        return {
            name: {
                "type": _type_name(field.annotation),
                "required": field.is_required(),
                "default": None if field.is_required() else field.default,
                "help": field.description,
            }
            for name, field in cls.model_fields.items()
        }

    @classmethod
    def parse(cls, owner: str, values: Mapping[str, Any]) -> Self:
        """Check the values that a user gave for `owner`, a task or plugin."""
        for name in values:
            if name not in cls.model_fields:
                raise UserError(f"{owner} has no option {name}. {suggest(name, cls.model_fields)}")
        lists = {
            n for n, field in cls.model_fields.items() if _type_name(field.annotation) == "list"
        }
        split = {
            n: split_names(v)
            for n, v in values.items()
            if n in lists and v and isinstance(v, str | int | float)
        }
        try:
            return cls.model_validate({**values, **split})
        except OSError as error:  # From checking a path.
            raise UserError(f"{owner}: {error.strerror}. Check its file options.") from None
        except ValidationError as error:
            problem = error.errors()[0]
            if isinstance(cause := problem.get("ctx", {}).get("error"), UserError):
                raise cause from None
            name = ".".join([owner, *map(str, problem["loc"][:1])])
            if problem["type"] == "missing":
                raise UserError(f"{name} is required. Set it.") from None
            given = f"={problem['input']}" if problem["loc"] else ""
            remedy = f" {QUOTE_IT}" if problem["type"] == "string_type" else ""
            raise UserError(f"{name}{given}: {problem['msg']}.{remedy}") from None
