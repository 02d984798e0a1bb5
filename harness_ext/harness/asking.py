"""Asking a harness model, in the same way from our tasks and from our commands."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.models.utils import normalize_gen_kwargs

from harness_ext.backends.chat_date import fixed_date
from harness_ext.backends.limits import count_tokens, excess_tokens
from harness_ext.errors import UserError

# A chat model ends its own turn, and any real stop text could cut its reasoning short. Some APIs
# refuse an empty list.
_CHAT_STOP = "<|endoftext|>"
_TAKES_A_SEED = {"lm_eval.models.openai_completions", "lm_eval.models.vllm_causallms"}
_DEFAULT_SEED = 1234


def frame(chat_template: Callable[..., Any] | None, text: str, system: str | None = None) -> Any:
    if chat_template is None:
        return f"{system}\n\n{text}" if system else text
    messages = [{"role": "system", "content": system}] if system else []
    with fixed_date():
        return chat_template([*messages, {"role": "user", "content": text}])


def frame_turns(
    chat_template: Callable[..., Any], turns: Sequence[Mapping[str, str]], system: str | None
) -> Any:
    """Frame a conversation. If the template drops system messages, its own joins the first turn."""
    messages = [dict(turn) for turn in turns]
    own = messages.pop(0)["content"] if messages[0]["role"] == "system" else None
    if own and frame(chat_template, "?", "A") == frame(chat_template, "?", "B"):
        messages[0]["content"], own = f"{own}\n\n{messages[0]['content']}", None
    if both := "\n\n".join(filter(None, [system, own])):  # Many templates allow only one.
        messages.insert(0, {"role": "system", "content": both})
    with fixed_date():
        return chat_template(messages)


def is_chat_api(model: Any) -> bool:
    return any("Chat" in cls.__name__ for cls in type(unwrapped(model)).__mro__)


def own_chat_template(model: Any) -> Callable[..., Any] | None:
    tokenizer = getattr(model, "tokenizer", None)
    # vLLM's tokenizer for Mistral models has the format built in, and no template to show.
    has_template = getattr(tokenizer, "chat_template", hasattr(tokenizer, "apply_chat_template"))
    return model.apply_chat_template if is_chat_api(model) or has_template else None


def unwrapped(model: Any) -> Any:
    """Find the harness model inside lm-eval's cache and inside `ext`."""
    model = vars(model).get("lm", model) if model else None
    return getattr(model, "base", model)


def is_ext(model: Any) -> bool:
    return hasattr(model, "modified_args")


def generation_settings(
    given: Mapping[str, Any], new_tokens: int, plain_stop: str, chat: bool
) -> dict[str, Any]:
    try:
        generation = dict(normalize_gen_kwargs(dict(given), new_tokens))
    except (ValueError, TypeError) as error:
        raise UserError(f"gen_kwargs: {error}. Give numbers as plain numbers.") from None
    return generation | {"until": generation["until"] or [_CHAT_STOP if chat else plain_stop]}


def for_sample(model: Any, generation: Mapping[str, Any], sample: int) -> dict[str, Any]:
    """Seed each sample where one seed would serve them all: on APIs and vLLM's replicas."""
    base, settings = unwrapped(model), dict(generation)
    source = getattr(base, "_create_payload", None) or getattr(base, "_model_generate", None)
    if settings["do_sample"] and getattr(source, "__module__", None) in _TAKES_A_SEED:
        own = getattr(base, "model_args", {}).get("seed", getattr(base, "_seed", _DEFAULT_SEED))
        settings["seed"] = int(settings.get("seed", own)) + sample
    return settings


def excess_of(model: Any, request: Instance) -> int:
    """Count how many tokens too long the request is, once any modifiers have rewritten it."""
    modified = getattr(model, "modified_args", None)
    prompt, second = modified(request) if modified else request.args
    new_tokens = len(second) if isinstance(second, str) else second["max_gen_toks"]
    return excess_tokens(model, prompt, new_tokens)


def reasoning_was_removed(model: Any, reply: object, budget: int) -> bool:
    """Tell whether lm-eval cut finished reasoning off a reply, as with `think_end_token`.

    Only length tells the two apart: unfinished reasoning has used up the token budget.
    """
    if not isinstance(reply, str) or not getattr(model, "think_end_token", None):
        return False
    return (count_tokens(model, reply) or 0) < 0.9 * budget
