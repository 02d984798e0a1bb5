"""What became of a request: the model's text or refusal, or why there is no reply to score."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from enum import StrEnum
from typing import Any, Self

from harness_ext.core.reasoning import strip_reasoning
from harness_ext.errors import UserError

MAX_MISSING = 0.1  # Above it, the replies that are left may be the easy ones.


class Missing(StrEnum):
    """Why a request has no reply that is the model's own doing."""

    SERVER_ERROR = "server_error"
    RATE_LIMITED = "rate_limited"
    REJECTED = "rejected"
    BLOCKED = "blocked"
    PROMPT_TOO_LONG = "prompt_too_long"
    UNFINISHED_REASONING = "unfinished_reasoning"
    EMPTY_FROM_API = "empty_from_api"

    @property
    def may_succeed(self) -> bool:
        """Whether asking again, with nothing changed on our side, can help."""
        return self in (Missing.SERVER_ERROR, Missing.RATE_LIMITED, Missing.REJECTED)


_ASK_AGAIN = (
    "Then run this again to ask for them. lm_eval keeps the other replies only with --use_cache; "
    "our commands always do."
)
_REMEDIES = {
    Missing.SERVER_ERROR: f"Check the server, or raise max_retries. {_ASK_AGAIN}",
    Missing.RATE_LIMITED: f"Check the quota, or lower num_concurrent. {_ASK_AGAIN}",
    Missing.REJECTED: f"Mend what the server names. {_ASK_AGAIN}",
    Missing.BLOCKED: "A content filter blocked them, and would again. Relax it if you can.",
    Missing.PROMPT_TOO_LONG: "Give the server a longer context, or lower --num_fewshot.",
    Missing.UNFINISHED_REASONING: (
        "Reasoning used up the tokens. Under --model ext raise reasoning_tokens in --model_args; "
        "with a stock model, max_gen_toks in --gen_kwargs."
    ),
    Missing.EMPTY_FROM_API: (
        "lm-eval's API classes give an empty reply for a failure, and when hidden reasoning uses "
        "up the tokens. Use --model ext with that class as base=, which tells which."
    ),
}


@dataclass(frozen=True)
class Outcome:
    """All that is known of a reply besides its text. What is not known is None."""

    missing: Missing | None = None
    error: str | None = None
    """What the service said of a missing reply."""
    finish_reason: str | None = None
    refusal: bool = False
    reasoning: str | None = None
    """Reasoning that came apart from the text."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    """Reasoning included."""
    dropped: tuple[str, ...] = ()
    """The parameters that the server refused, and that were left out."""

    @classmethod
    def read(cls, record: Mapping[str, Any] | None) -> Self:
        known = {f.name: record[f.name] for f in fields(cls) if record and f.name in record}
        missing = Missing(known["missing"]) if known.get("missing") else None
        return replace(cls(**known), missing=missing, dropped=tuple(known.get("dropped", ())))

    def as_record(self) -> dict[str, Any]:
        record = asdict(self) | {"missing": self.missing and self.missing.value}
        return {k: v for k, v in record.items() if v not in (None, ()) and v is not False}

    def given(self, text: str, starts_in_reasoning: bool = False) -> Self:
        """Add what the text itself shows: that it ends inside its reasoning."""
        if self.missing or strip_reasoning(text, starts_in_reasoning) is not None:
            return self
        return replace(self, missing=Missing.UNFINISHED_REASONING)


def outcome_fields(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Give a report's `missing`, `missing_reasons`, `missing_error`, `refused` and `usage`."""
    reasons = Counter(outcome.missing.value for outcome in outcomes if outcome.missing)
    errors = Counter(outcome.error for outcome in outcomes if outcome.missing and outcome.error)
    return {
        "missing": reasons.total() / len(outcomes),
        "missing_reasons": dict(reasons.most_common()),
        "missing_error": min(errors, key=lambda error: (-errors[error], error), default=None),
        "refused": sum(outcome.refusal for outcome in outcomes) / len(outcomes),
        "usage": {
            "input_tokens": total(outcome.input_tokens for outcome in outcomes),
            "output_tokens": total(outcome.output_tokens for outcome in outcomes),
        },
    }


def total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def too_many_missing(share: float) -> bool:
    return share > MAX_MISSING + 1e-9


def explain_missing(figures: Mapping[str, Any]) -> str:
    """Give the reasons among `outcome_fields`, and what to do about them."""
    reasons = figures["missing_reasons"]
    counts = ", ".join(f"{count} {reason}" for reason, count in reasons.items())
    said = f"; {figures['missing_error']}" if figures.get("missing_error") else ""
    return f"({counts}{said}). " + " ".join(_REMEDIES[Missing(r)] for r in list(reasons)[:2])


def require_a_reply(outcomes: Sequence[Outcome]) -> None:
    """Raise if the service failed on every request, as it does with a wrong key or address."""
    if outcomes and all(outcome.missing and outcome.missing.may_succeed for outcome in outcomes):
        raise UserError(
            f"The model's server gave no reply {explain_missing(outcome_fields(outcomes))}"
        )


def missing_notes(figures: Mapping[str, Any]) -> list[str]:
    if not (share := figures["missing"]):
        return []
    effect = (
        f"No headline is reported, as {share:.1%} of the replies are missing"
        if too_many_missing(share)
        else f"{share:.1%} of the replies are missing, and are left out of the scores"
    )
    return [f"{effect} {explain_missing(figures)}"]
