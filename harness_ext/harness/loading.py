"""Loading a model for our own commands, from lm-eval's `--model_args`."""

from typing import Any

from lm_eval.utils import simple_parse_args_string

from harness_ext.errors import UserError
from harness_ext.harness.model import ExtLM


def load_ext(model_args: str) -> ExtLM:
    try:
        return ExtLM(**simple_parse_args_string(model_args))
    except UserError:
        raise
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise UserError(f"Cannot load the model; check --model_args. {error}") from None


def load_hf(model_args: str) -> Any:
    """lm-eval's `hf` model, with `model` and `tokenizer`."""
    lm = load_ext(model_args)
    if lm.backend.name != "hf" or lm.modifiers:
        raise UserError("This needs a bare transformers model: --model_args pretrained=M.")
    return lm.base
