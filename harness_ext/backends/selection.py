"""Choosing the backend for a harness model."""

from harness_ext.backends.generic import GenericBackend
from harness_ext.backends.openai import OpenAIBackend


def backend_for(model_class: type) -> type[GenericBackend]:
    """By module name, since importing a model's class to compare with would import its engine."""
    if _defined_in(model_class, "generate_until", "_model_generate", "_create_model") == {
        "lm_eval.models.huggingface"
    }:
        from harness_ext.backends.hf.backend import HFBackend

        return HFBackend
    if _defined_in(model_class, "generate_until", "_model_generate") == {
        "lm_eval.models.vllm_causallms"
    }:
        from harness_ext.backends.vllm.backend import VllmBackend

        return VllmBackend
    if _defined_in(model_class, "_create_payload") == {"lm_eval.models.openai_completions"}:
        return OpenAIBackend
    return GenericBackend


def _defined_in(model_class: type, *methods: str) -> set[str | None]:
    return {getattr(getattr(model_class, name, None), "__module__", None) for name in methods}
