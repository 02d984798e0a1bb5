"""The settings that a model really replies under, which can differ from those asked for."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from harness_ext.backends.chat_date import date_in
from harness_ext.harness.asking import is_ext, unwrapped
from harness_ext.io.digest import digest

# What transformers does when nothing is set. Setting one of these changes no reply.
_NEUTRAL_IN_SAMPLING = {
    "top_k": 50,
    "top_p": 1,
    "min_p": 0,
    "top_h": None,
    "typical_p": 1,
    "epsilon_cutoff": 0,
    "eta_cutoff": 0,
}
_NEUTRAL = _NEUTRAL_IN_SAMPLING | {
    "repetition_penalty": 1,
    "encoder_repetition_penalty": 1,
    "no_repeat_ngram_size": 0,
    "encoder_no_repeat_ngram_size": 0,
    "min_length": 0,
    "min_new_tokens": 0,
    "num_beams": 1,
    "num_beam_groups": 1,
    "num_return_sequences": 1,
    "dola_layers": None,
    "length_penalty": 1,
    "guidance_scale": 1,
    "penalty_alpha": 0,
    **dict.fromkeys(["bad_words_ids", "suppress_tokens", "begin_suppress_tokens", "sequence_bias"]),
    **dict.fromkeys(["stop_strings", "max_time", "watermarking_config", "forced_bos_token_id"]),
    **dict.fromkeys(["forced_eos_token_id", "exponential_decay_length_penalty"]),
}


@dataclass(frozen=True)
class UsedSettings:
    fields: dict[str, Any]
    """This part of the signature."""
    notes: list[str]


def used_settings(
    model: Any,
    generation: Mapping[str, Any],
    frame: Callable[[str, str | None], Any],
    system: str | None,
    dropped: Sequence[str] = (),
) -> UsedSettings:
    """Find what will shape the replies. `frame` makes a prompt of a text and a system message."""
    notes = []
    if system and frame("?", "A") == frame("?", "B"):
        system = None
        notes.append("The model's chat template drops the system instruction, so it had no effect.")
    used, own = dict(generation), _checkpoint_settings(model)
    # We apply stop texts ourselves, and one seed is as good as another.
    for name in set(dropped) - {"stop", "seed"}:
        used.pop(name, None)
    if "temperature" in dropped:
        used |= {"do_sample": True, "temperature": "default"}
        notes.append("The server refuses a temperature, so it sampled the replies at its own.")
    elif forced := _forced_temperature(model, generation):
        used |= {"do_sample": True, "temperature": forced}
        notes.append(
            f"lm-eval sends this model a temperature of {forced:g}, going by its name. --model ext "
            "sends the task's, unless the server refuses it."
        )
    if (limit := own.pop("max_new_tokens", None)) and not is_ext(model):
        if limit != used["max_gen_toks"]:
            notes.append(
                f"The model's generation_config.json allows {limit} new tokens in place of "
                f"{used['max_gen_toks']}. --model ext keeps to the task's limit."
            )
        used["max_gen_toks"] = limit
    elif getattr(unwrapped(model), "backend", None) == "seq2seq" and not is_ext(model):
        used["max_gen_toks"] = f"{used['max_gen_toks']}+prompt"
        notes.append(
            "lm-eval adds the prompt's length to an encoder-decoder's token limit. --model ext "
            "keeps to the task's limit."
        )
    used = {k: v for k, v in (own | used).items() if _has_effect(k, v, used["do_sample"])}
    if inherited := sorted(used.keys() & own.keys() - generation.keys()):
        neutral = ",".join(f"{name}={_NEUTRAL[name]}" for name in inherited)
        notes.append(
            f"The model's generation_config.json sets {', '.join(inherited)}, which is in the "
            f"signature. To rank it with models that do not, add --gen_kwargs {neutral}."
        )
    fields = {
        "system": digest(system) if system else "none",
        "tokens": used["max_gen_toks"],
        "decoding": ("sampled-" if used["do_sample"] else "greedy-") + digest(used),
        **{k: v for k, v in sorted(used.items()) if k in _NEUTRAL and isinstance(v, int | float)},
    }
    if dropped:
        fields["dropped"] = "+".join(dropped)
    if today := date_in(frame("?", None)):
        fields["date"] = today
    return UsedSettings(fields, notes)


def _checkpoint_settings(model: Any) -> dict[str, Any]:
    """Read those of a transformers model, which `generate` merges into every request's."""
    config = getattr(getattr(unwrapped(model), "model", None), "generation_config", None)
    values = config.to_dict() if config else {}
    return {k: values[k] for k in [*_NEUTRAL, "max_new_tokens"] if values.get(k) is not None}


def _forced_temperature(model: Any, generation: Mapping[str, Any]) -> float | None:
    lm = unwrapped(model)
    if is_ext(model) or "OpenAIChatCompletion" not in {cls.__name__ for cls in type(lm).__mro__}:
        return None
    sent = lm._create_payload([], generate=True, gen_kwargs=deepcopy(dict(generation)))
    return (
        float(sent["temperature"])
        if sent["temperature"] != generation.get("temperature", 0)
        else None
    )


def _has_effect(name: str, value: object, samples: bool) -> bool:
    if name in _NEUTRAL_IN_SAMPLING and not samples:
        return False
    return name not in _NEUTRAL or value not in (None, [], _NEUTRAL[name])
