"""Suggesting a remedy when too few replies hold an answer."""

from collections.abc import Mapping

from harness_ext.text.pairs import Reason

_BUDGET = "Allow more tokens, for example --gen_kwargs max_gen_toks=4096."
_SUMS = "The model cannot make its percentages add up, which no format mends."
_FORMAT = (
    "Hold replies to the format, by --model ext with modifiers=answer_format in --model_args. "
    "Under lm_eval, a chat model also needs --apply_chat_template."
)


def list_reasons(unanswered: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {reason}" for reason, count in unanswered.items())


def advice(unanswered: Mapping[str, int]) -> str:
    by_reason: Mapping[str, str] = {Reason.CUT_OFF: _BUDGET, Reason.BAD_SUM: _SUMS}
    return by_reason.get(max(unanswered, key=unanswered.__getitem__), _FORMAT)
