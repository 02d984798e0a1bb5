"""Giving a local reasoning model tokens for its reasoning, and then the answer's own limit."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from lm_eval.models.utils import normalize_gen_kwargs

from harness_ext.backends.calls import Call, Completion, Finish
from harness_ext.backends.limits import count_tokens
from harness_ext.backends.markers import markers_of
from harness_ext.core.outcomes import Missing, Outcome, total
from harness_ext.core.reasoning import OPEN, has_reasoned, split_reasoning
from harness_ext.io.logger import logger

Generate = Callable[[Sequence[Call], Finish], None]

_NEAR = 2  # Decoding and encoding again can lose a marker or merge two tokens.


def generate_with_budget(
    lm: Any, calls: Sequence[Call], finish: Finish, generate: Generate, budget: int
) -> None:
    """Ask within the answer's limit, and again with the budget wherever the model reasons.

    Every row is as long as its limit allows, so models that do not reason would pay for it too.
    """
    markers, again = markers_of(lm), dict[Call, tuple[Call, Completion | None]]()

    def ask_again(call: Call, first: Completion | None) -> bool:
        prompt, settings = call.args[0], _settings(call)
        if not (
            hasattr(getattr(lm, "tokenizer", None), "decode")
            and (length := count_tokens(lm, prompt))
        ):
            return False
        limit = min(settings["max_gen_toks"] + budget, lm.max_length - length - _NEAR)
        if limit > settings["max_gen_toks"]:
            # A stop text could end the reasoning, so it is applied to the answer afterwards.
            longer: dict[str, Any] = settings | {"max_gen_toks": limit, "until": []}
            again[replace(call, args=(prompt, longer))] = call, first
            return True
        return False

    def finish_first(call: Call, result: Any) -> None:
        reply, settings = completed(lm, call, result), _settings(call)
        reasoned = has_reasoned(reply.text, markers.opens(call.args[0]))
        # Keeping a sample only if it was short would favour short reasoning.
        wants_more = reply.outcome.missing or (reasoned and settings["do_sample"])
        if not (wants_more and reasoned and ask_again(call, reply)):
            finish(call, reply)

    def finish_second(longer: Call, result: Any) -> None:
        call, first = again[longer]
        reply = _within_limit(lm, call, completed(lm, longer, result))
        spent = total(one.outcome.output_tokens for one in (first, reply) if one)
        finish(call, Completion(reply.text, replace(reply.outcome, output_tokens=spent)))

    if plain := [c for c in calls if not (markers.may_open(c.args[0]) and ask_again(c, None))]:
        generate(plain, finish_first)
    if again:
        logger.info(
            "The model reasons, so %d replies get up to %d more tokens.", len(again), budget
        )
        generate(list(again), finish_second)


def completed(
    lm: Any, call: Call, result: str | Completion, opens: bool | None = None
) -> Completion:
    """Give a reply its outcome, from its text where the backend tells no more."""
    prompt, settings, markers = call.args[0], _settings(call), markers_of(lm)
    opens = markers.opens(prompt) if opens is None else opens
    if isinstance(result, str):
        written = count_tokens(lm, result)
        ran_out = written is not None and written >= settings["max_gen_toks"] - _NEAR
        result = Completion(
            markers.standardise(result),
            Outcome(
                Missing.EMPTY_FROM_API if hasattr(lm, "base_url") and _is_blank(result) else None,
                finish_reason="length" if ran_out else None,
                input_tokens=count_tokens(lm, prompt),
                output_tokens=written,
            ),
        )
    text, is_cut = result.text, result.outcome.finish_reason == "length"
    if is_cut and markers.may_open(prompt) and not split_reasoning(text, opens)[0]:
        text = OPEN + text  # So that the saved reply shows it too.
    outcome = result.outcome.given(text, opens)
    if is_cut and has_reasoned(text, opens):
        outcome = replace(outcome, missing=Missing.UNFINISHED_REASONING)
    return Completion(text, outcome)


def _settings(call: Call) -> dict[str, Any]:
    return dict(normalize_gen_kwargs(call.args[1]))


def _is_blank(text: str) -> bool:
    from lm_eval.models.api_models import LMEVAL_MODEL_NONE_ANSWER_PLACEHOLDER as placeholder

    return not text.strip() or text == placeholder


def _within_limit(lm: Any, call: Call, reply: Completion) -> Completion:
    prompt, settings = call.args[0], _settings(call)
    reasoning, answer = split_reasoning(reply.text, markers_of(lm).opens(prompt))
    if answer is None:
        return reply
    outcome, tokens = reply.outcome, lm.tokenizer.encode(answer, add_special_tokens=False)
    if len(tokens) >= settings["max_gen_toks"]:
        answer = lm.tokenizer.decode(tokens[: settings["max_gen_toks"]])
        outcome = replace(outcome, missing=None, finish_reason="length")
    for stop in settings["until"]:
        if stop and stop in answer:
            answer = answer.partition(stop)[0]
            outcome = replace(outcome, missing=None, finish_reason="stop")
    return Completion(reasoning + answer, outcome)
