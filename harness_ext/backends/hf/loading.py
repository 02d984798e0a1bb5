"""Choosing the transformers class that loads a checkpoint as a language model."""

from typing import Any

from lm_eval.models.huggingface import HFLM
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText

from harness_ext.errors import UserError, brief


def auto_class(config: Any) -> Any:
    """Give the class for a decoder. Some, such as Mistral 3's, load only with a vision tower."""
    kind = type(config)
    if kind not in AutoModelForCausalLM._model_mapping and kind in _vision_configs():
        return AutoModelForImageTextToText
    return AutoModelForCausalLM


def _vision_configs() -> Any:
    return AutoModelForImageTextToText._model_mapping


class AnyHFLM(HFLM):
    """lm-eval's `hf` model, which also loads the language model of a multimodal checkpoint."""

    def _get_backend(self, config: Any, *args: Any, **kwargs: Any) -> None:
        if config.is_encoder_decoder or auto_class(config) is AutoModelForCausalLM:
            super()._get_backend(config, *args, **kwargs)
        else:
            self.backend, self.AUTO_MODEL_CLASS = "causal", auto_class(config)


def load(model_class: Any, arguments: dict[str, Any]) -> Any:
    try:
        return (AnyHFLM if model_class is HFLM else model_class).create_from_arg_obj(arguments)
    except Exception as error:  # Each architecture, quantiser and file format has its own.
        cause = brief(error)
        if cause.startswith("ValueError: Unrecognized configuration class"):
            cause = "transformers has no language model of its type"
        raise UserError(
            f"Cannot load {arguments['pretrained']} ({cause}). Check --model_args."
        ) from error
