"""Loading a model for our own commands, from lm-eval's `--model_args`."""

from collections.abc import Mapping
from typing import Any

from harness_ext.errors import UserError
from harness_ext.harness.arguments import parse_arguments
from harness_ext.harness.model import ExtLM
from harness_ext.io.redaction import guard, redact_message


def load_ext(model_args: str | Mapping[str, Any], model: Any = "ext") -> ExtLM:
    """Load any harness model, or one of that name, under `ext`."""
    if isinstance(model, ExtLM) and not model_args:
        return model
    arguments = parse_arguments(model_args)
    guard(arguments)
    try:
        return ExtLM.create_from_arg_obj(
            {**({} if model == "ext" else {"base": model}), **arguments}
        )
    except UserError:
        raise
    except (OSError, ValueError, TypeError, AttributeError, ImportError) as error:
        raise UserError(
            f"Cannot load the model; check --model_args. {redact_message(str(error))}"
        ) from None


def load_hf(model_args: str | Mapping[str, Any]) -> Any:
    """Load lm-eval's `hf` model, which has `model` and `tokenizer`."""
    lm = load_ext(model_args)
    if lm.backend.name != "hf" or lm.modifiers:
        raise UserError("This needs a bare transformers model: --model_args pretrained=M.")
    return lm.base
