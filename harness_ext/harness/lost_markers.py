"""Refusing a run in which decoding would merge a model's reasoning into its answer."""

from collections.abc import Mapping
from typing import Any

from harness_ext.backends.calls import ReplyRequest
from harness_ext.backends.markers import markers_of
from harness_ext.errors import UserError
from harness_ext.harness.asking import is_ext, unwrapped
from harness_ext.harness.evaluation import current_evaluation


def guard_markers(model: Any, prompt: object, generation: Mapping[str, Any], chat: bool) -> None:
    """Refuse now if a loss of markers is certain or could not be seen, or else when it happens."""
    lm = unwrapped(model)
    markers, modules = markers_of(lm), {cls.__module__ for cls in type(lm).__mro__}
    if not markers.special or not isinstance(prompt, str):
        return
    is_hf, is_vllm = (f"lm_eval.models.{m}" in modules for m in ("huggingface", "vllm_causallms"))
    if (is_ext(model) and model.backend.name == "hf") or (
        is_vllm and not generation.get("skip_special_tokens")
    ):
        return
    names = " and ".join(markers.special.values())
    problem = f"This model marks its reasoning with {names}, which are dropped in decoding, so"
    problem += " its reasoning would be scored as its answer."
    if is_hf:
        remedy = f"{problem} Use --model ext with base=hf, which keeps them."
        if markers.opens(prompt) and not isinstance(lm.think_end_token, int):
            raise UserError(remedy)
        _watch_decoding(lm, remedy)
        # lm-eval's cache answers with text whose markers are long gone.
        if "dbdict" in vars(model) and not markers.closes(prompt):
            raise UserError(f"{remedy} Or drop --use_cache, if the model does not reason.")
        if current_evaluation():
            return
    if is_vllm:
        raise UserError(f"{problem} Drop skip_special_tokens from --gen_kwargs.")
    if chat and not markers.closes(prompt) and generation.get("skip_special_tokens") is not False:
        raise UserError(
            f"{problem} Use a chat endpoint, --model ext with base=hf or vllm, or on a server "
            "that takes it, --gen_kwargs skip_special_tokens=false."
        )


def _watch_decoding(lm: Any, remedy: str) -> None:
    """Raise at the first reply with a marker: many models have such tokens and never write one."""
    if "tok_decode" in vars(lm):
        return
    decode, special = lm.tok_decode, markers_of(lm).special.keys()

    def watched(tokens: Any, skip_special_tokens: bool = True) -> Any:
        if skip_special_tokens and isinstance(tokens, list) and not special.isdisjoint(tokens):
            run = current_evaluation()
            if run and any(isinstance(request, ReplyRequest) for request in run.requests):
                raise UserError(remedy)
        return decode(tokens, skip_special_tokens=skip_special_tokens)

    lm.tok_decode = watched
