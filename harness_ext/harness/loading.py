"""Loading a transformers model for our own commands, from lm-eval's `--model_args`."""

from typing import Any

from lm_eval.models.huggingface import HFLM
from lm_eval.utils import simple_parse_args_string

from harness_ext.backends.hf.backend import HFBackend
from harness_ext.errors import UserError


def load_hf(model_args: str) -> Any:
    arguments = simple_parse_args_string(model_args)
    if not arguments.get("pretrained"):
        raise UserError("Name the model: --model_args pretrained=NAME_OR_FOLDER.")
    try:
        return HFLM(**HFBackend.arguments_for(arguments))
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise UserError(f"Cannot load the model; check --model_args. {error}") from None
