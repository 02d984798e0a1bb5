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
        """Whether asking again can help, once something has changed on the server's side."""
        return self in (*_FAILURES, Missing.PROMPT_TOO_LONG)


_FAILURES = Missing.SERVER_ERROR, Missing.RATE_LIMITED, Missing.REJECTED
_ASK_AGAIN = "Then run this again to ask for them (under lm_eval, --use_cache keeps the others)."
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


@dataclass(frozen=True)
class Usage:
    input_tokens: int | None = None
    output_tokens: int | None = None

    @classmethod
    def of(cls, parts: "Sequence[Outcome | Usage]") -> Self:
        return cls(total(p.input_tokens for p in parts), total(p.output_tokens for p in parts))

    def describe(self) -> str:
        counts = {"input": self.input_tokens, "output": self.output_tokens}
        known = [f"{count:,} {kind}" for kind, count in counts.items() if count is not None]
        return f"Tokens: {', '.join(known)}." if known else ""


@dataclass(frozen=True)
class Tally:
    """The outcomes of a set of replies."""

    replies: int
    missing: float
    missing_reasons: Mapping[str, int]
    missing_error: str | None
    """What the service said most often."""
    refused: float
    usage: Usage

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> Self:
        reasons = Counter(outcome.missing.value for outcome in outcomes if outcome.missing)
        errors = Counter(outcome.error for outcome in outcomes if outcome.missing and outcome.error)
        count = max(len(outcomes), 1)
        return cls(
            len(outcomes),
            reasons.total() / count,
            dict(reasons.most_common()),
            min(errors, key=lambda error: (-errors[error], error), default=None),
            sum(outcome.refusal for outcome in outcomes) / count,
            Usage.of(outcomes),
        )

    @classmethod
    def read(cls, saved: Mapping[str, Any]) -> Self:
        known = {field.name: saved[field.name] for field in fields(cls)}
        return replace(cls(**known), missing=float(saved["missing"]), usage=Usage(**saved["usage"]))

    @classmethod
    def pool(cls, parts: Sequence[Self]) -> Self:
        count = sum(part.replies for part in parts)
        reasons = sum((Counter(part.missing_reasons) for part in parts), Counter[str]())
        refused = sum(part.refused * part.replies for part in parts) / count
        usage = Usage.of([part.usage for part in parts])
        return cls(count, reasons.total() / count, dict(reasons), None, refused, usage)

    @property
    def too_many_missing(self) -> bool:
        return too_many_missing(self.missing)

    def explain(self) -> str:
        """Give the reasons for the missing replies, and what to do about them."""
        reasons = self.missing_reasons
        counts = ", ".join(f"{count} {reason}" for reason, count in reasons.items())
        said = f"; {self.missing_error}" if self.missing_error else ""
        return f"({counts}{said}). " + " ".join(_REMEDIES[Missing(r)] for r in list(reasons)[:2])

    def notes(self) -> list[str]:
        share = f"{self.missing:.1%} of the replies are missing"
        if self.too_many_missing:
            return [f"No headline is reported, as {share} {self.explain()}"]
        return [f"{share}, and are left out of the scores {self.explain()}"] if self.missing else []


def total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def too_many_missing(share: float) -> bool:
    return share > MAX_MISSING + 1e-9


def require_a_reply(outcomes: Sequence[Outcome]) -> None:
    """Raise if the service failed on every request, as it does with a wrong key or address."""
    if outcomes and all(outcome.missing in _FAILURES for outcome in outcomes):
        raise UserError(f"The model's server gave no reply {Tally.of(outcomes).explain()}")
