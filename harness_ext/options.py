"""Typed options, as lm-eval's command line delivers them."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from harness_ext.errors import UserError, suggest


def _split_on_plus(value: object) -> object:
    return [part.strip() for part in value.split("+")] if isinstance(value, str) else value


# lm-eval splits its arguments on commas, even inside quotes, so lists are written a+b.
Names = Annotated[tuple[str, ...], BeforeValidator(_split_on_plus)]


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
    def parse(cls, owner: str, values: Mapping[str, Any]) -> Self:
        """Check the values that a user gave for `owner`, a task or plugin."""
        for name in values:
            if name not in cls.model_fields:
                raise UserError(f"{owner} has no option {name}. {suggest(name, cls.model_fields)}")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            name = ".".join([owner, *map(str, problem["loc"][:1])])
            if problem["type"] == "missing":
                raise UserError(f"{name} is required. Set it.") from None
            given = f"={problem['input']}" if problem["loc"] else ""
            raise UserError(f"{name}{given}: {problem['msg']}.") from None
