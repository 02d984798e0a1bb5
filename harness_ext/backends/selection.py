"""Choosing the backend for a harness model."""

from harness_ext.backends.generic import GenericBackend

_APIS = {
    f"lm_eval.models.{name}"
    for name in ("api_models", "openai_completions", "anthropic_llms", "litellm_llms")
}


def backend_for(model_class: type) -> type[GenericBackend]:
    """Choose by module name, since importing a model's class would import its engine."""
    if defined_in(model_class, "generate_until", "_model_generate", "_create_model") == {
        "lm_eval.models.huggingface"
    }:
        from harness_ext.backends.hf.backend import HFBackend

        return HFBackend
    if defined_in(model_class, "generate_until", "_model_generate") == {
        "lm_eval.models.vllm_causallms"
    }:
        from harness_ext.backends.vllm.backend import VllmBackend

        return VllmBackend
    if defined_in(model_class, "_create_payload", "parse_generations", "model_call") <= _APIS:
        from harness_ext.backends.hosted.backend import HostedBackend

        return HostedBackend
    return GenericBackend


def defined_in(model_class: type, *methods: str) -> set[str | None]:
    return {getattr(getattr(model_class, name, None), "__module__", None) for name in methods}
