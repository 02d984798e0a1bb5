"""Choosing the transformers class that loads a checkpoint as a language model."""

import re
import warnings
from functools import partial
from types import SimpleNamespace
from typing import Any

from lm_eval.models.huggingface import HFLM
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText, AutoModelForSeq2SeqLM

from harness_ext.backends.hf.layout import OTHER_MODALITY
from harness_ext.errors import UserError, brief

_ADAPTER_MISFITS = r".*Found (missing|unexpected) adapter keys"  # PEFT only warns.


def auto_class(config: Any) -> Any:
    """Give the class for a decoder. Some, such as Mistral 3's, load only with a vision tower."""
    classes = AutoModelForCausalLM, AutoModelForImageTextToText, AutoModelForSeq2SeqLM
    return next((cls for cls in classes if type(config) in cls._model_mapping), classes[0])


class AnyHFLM(HFLM):
    """lm-eval's `hf` model, which loads any decoder, and only from a checkpoint that is whole."""

    def _get_backend(self, config: Any, backend: str = "default", **kwargs: Any) -> None:
        # lm-eval goes by the family, and would give a decoder of BART's a random encoder.
        if backend == "seq2seq" or (backend == "default" and config.is_encoder_decoder):
            super()._get_backend(config, backend, **kwargs)
        else:
            self.backend = "causal"
            loader = partial(_load_whole, auto_class(config))
            self.AUTO_MODEL_CLASS = SimpleNamespace(from_pretrained=loader)


def _load_whole(auto: Any, *args: Any, **kwargs: Any) -> Any:
    model, found = auto.from_pretrained(*args, **kwargs, output_loading_info=True)
    # A text-only export leaves out the towers that text never passes through.
    if missing := [
        k for k in found["missing_keys"] if k.endswith(".weight") and not OTHER_MODALITY.search(k)
    ]:
        raise ValueError(
            f"it lacks {len(missing)} weights, such as {min(missing)}, which would be random"
        )
    return model


def load(model_class: Any, arguments: dict[str, Any]) -> Any:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", _ADAPTER_MISFITS)
            return (AnyHFLM if model_class is HFLM else model_class).create_from_arg_obj(arguments)
    except Exception as error:  # Each architecture, quantiser and file format has its own.
        if re.match(_ADAPTER_MISFITS, str(error)):
            raise UserError(
                f"The weights of the adapter {arguments.get('peft', arguments['pretrained'])} do "
                "not match this language model's layers, so they would not apply. Name the model "
                "that it was trained on, or merge it into that with PEFT's merge_and_unload."
            ) from error
        if isinstance(error, UserError):
            raise
        cause = brief(error)
        if cause.startswith("ValueError: Unrecognized configuration class"):
            cause = "transformers has no language model of its type"
        raise UserError(
            f"Cannot load {arguments['pretrained']} ({cause}). Check --model_args."
        ) from error
