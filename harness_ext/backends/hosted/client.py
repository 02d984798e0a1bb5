"""Getting one reply from a service, and learning on the way what that service takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any

from harness_ext.backends.calls import Completion
from harness_ext.backends.hosted import schemas
from harness_ext.backends.hosted.dialects import OpenAIDialect, Response
from harness_ext.backends.hosted.failures import Failure
from harness_ext.backends.hosted.pacing import Pacer
from harness_ext.backends.hosted.transport import Send
from harness_ext.backends.markers import Markers
from harness_ext.core.outcomes import Missing, Outcome, total
from harness_ext.core.reasoning import OPEN, has_reasoned, split_reasoning, strip_reasoning
from harness_ext.errors import UserError
from harness_ext.io.logger import logger
from harness_ext.io.redaction import redact

LIMIT_NAMES: tuple[str, ...] = ("max_tokens", "max_completion_tokens")
_SCHEMA_FIELDS = ("response_format", "output_config", "output_format", "json_schema", "schema")
_MAX_STOPS = 4
_BYTES_PER_TOKEN = 4
_MIN_BUDGET = 128
_MOST_CHARS_PER_TOKEN = 8
_MISCOUNT = 4  # Servers differ in which special tokens they count.
_NO_LIMIT = (
    "The server ignores the token limit under every name that it takes, so its scores would not "
    "compare with others. Use a server that obeys max_tokens or max_completion_tokens."
)


@dataclass(frozen=True)
class Question:
    prompt: Any
    """Messages, a text or its tokens."""
    answer_tokens: int
    stops: tuple[str, ...]
    parameters: Mapping[str, Any]
    schema: Mapping[str, Any] | None
    reasoning_tokens: int
    starts_in_reasoning: bool


@dataclass(frozen=True)
class _Terms:
    """How to ask this service."""

    limit_names: tuple[str, ...]
    """Those that it has neither refused nor ignored. The first is used."""
    dropped: frozenset[str] = frozenset()
    reasons: bool = False
    most_reasoning: float = float("inf")


@dataclass
class _Asking:
    question: Question
    terms: _Terms
    responses: list[Response] = field(default_factory=list)

    @property
    def budget(self) -> int:
        reasons = self.terms.reasons or self.question.starts_in_reasoning
        return int(min(self.question.reasoning_tokens, self.terms.most_reasoning)) * reasons

    @property
    def limit(self) -> int:
        return self.question.answer_tokens + self.budget

    def outcome(self, **known: Any) -> Outcome:
        return Outcome(
            input_tokens=total(response.input_tokens for response in self.responses),
            output_tokens=total(response.output_tokens for response in self.responses),
            dropped=tuple(sorted(self.terms.dropped)),
            **known,
        )


class Client:
    def __init__(
        self,
        send: Send,
        dialect: OpenAIDialect,
        pacer: Pacer,
        markers: Markers,
        limit_names: tuple[str, ...],
    ) -> None:
        self._send, self._dialect, self._pacer, self._markers = send, dialect, pacer, markers
        self._terms, self._lock = _Terms(limit_names), Lock()

    def ask(self, question: Question) -> Completion:
        asking, cut_at = _Asking(question, self._terms), 0
        while True:
            try:
                response = self._pacer.send(lambda: self._request(asking))
            except Failure as failure:
                if not self._amend(asking, failure):
                    missing = self.missing(failure)
                    return Completion("", asking.outcome(missing=missing, error=str(failure)))
                continue
            reply, was_prepared = self._completion(asking, response), asking.budget > 0
            shown, tokens = self._shows_reasoning(question, response), response.output_tokens or 0
            if not shown and _ran_over(response, asking.limit):
                self._learn(replace(asking.terms, limit_names=asking.terms.limit_names[1:]))
                asking.terms = replace(asking.terms, limit_names=self._terms.limit_names)
                continue
            if cut_at and not shown and tokens <= cut_at + _MISCOUNT * response.ran_out:
                error = _cut_short(cut_at)
                return Completion("", asking.outcome(missing=Missing.PROMPT_TOO_LONG, error=error))
            if reply.outcome.missing is Missing.PROMPT_TOO_LONG and not was_prepared:
                if response.out_of_context or not question.reasoning_tokens:
                    return reply
                if not (shown or cut_at):  # Reasoning that is not counted would now get further.
                    asking.terms, cut_at = replace(asking.terms, reasons=True), tokens
                    continue
            asking.terms = replace(asking.terms, reasons=asking.terms.reasons or shown)
            self._learn(asking.terms)
            # Keeping a sample only if it was short would favour short reasoning.
            wants_more = reply.outcome.missing or question.parameters.get("temperature")
            if was_prepared or not (asking.budget and wants_more):
                self._check_shape(question, reply, response)
                return reply

    def missing(self, failure: Failure) -> Missing:
        """Name the reason. One that every other request would share ends the asking."""
        if failure.is_blocked:
            return Missing.BLOCKED
        if failure.is_rate_limit or failure.is_out_of_credit:
            self._pacer.give_up(failure)
            return Missing.RATE_LIMITED
        if failure.blames_request and failure.is_too_long:
            return Missing.PROMPT_TOO_LONG
        if failure.is_passing or failure.blames_request:
            self._pacer.count(failure)
        else:  # A wrong key, model or address.
            self._pacer.give_up(failure)
        return Missing.SERVER_ERROR if failure.is_passing else Missing.REJECTED

    def _parameters(self, asking: _Asking) -> dict[str, Any]:
        question, terms = asking.question, asking.terms
        parameters = {terms.limit_names[0]: asking.limit}
        # A stop text could end the reasoning. It is applied to the answer afterwards in any case.
        stops = (
            {"stop": list(question.stops[:_MAX_STOPS])}
            if question.stops and not asking.budget
            else {}
        )
        return {
            k: v
            for k, v in {**parameters, **stops, **question.parameters}.items()
            if k not in terms.dropped
        }

    def _request(self, asking: _Asking) -> Response:
        question = asking.question
        schema = schemas.without(question.schema, asking.terms.dropped)
        body = self._dialect.request(question.prompt, self._parameters(asking), schema)
        response = self._dialect.read(self._send(body))
        asking.responses.append(response)
        if response.was_filtered:
            raise Failure(200, f"stopped by a content filter ({response.finish_reason})")
        explained = response.refusal or self._shows_reasoning(question, response)
        is_void = response.text is None or not (response.text or response.finish_reason)
        if response.failed or (is_void and not explained):
            raise Failure(
                200, f"the reply is null or broke off (finish_reason {response.finish_reason})"
            )
        return response

    def _amend(self, asking: _Asking, failure: Failure) -> bool:
        """Change the terms to meet a server's complaint, if there is a way."""
        if not failure.blames_request or failure.is_blocked or failure.is_out_of_credit:
            return False
        question, terms = asking.question, asking.terms
        optional = self._parameters(asking).keys() - {"model", *LIMIT_NAMES}
        optional |= {"stop_sequences"} if "stop" in optional else set()
        keywords = [
            keyword
            for keyword in set(schemas.NARROWING) - terms.dropped
            if schemas.without(question.schema, [keyword]) != question.schema
        ]
        refuses_limit = failure.names(terms.limit_names[:1]) and failure.is_unsupported
        if refuses_limit and terms.limit_names[1:]:
            asking.terms = replace(terms, limit_names=terms.limit_names[1:])
        elif refuses_limit and asking.responses and not asking.budget:
            raise UserError(_NO_LIMIT)
        elif refused := failure.names(keywords) or failure.names(optional)[:1]:
            names = {name.removesuffix("_sequences") for name in refused}
            asking.terms = replace(terms, dropped=terms.dropped | names)
        elif "could not finish the message" in failure.text and not terms.reasons:
            asking.terms = replace(terms, reasons=True)
        elif failure.is_too_long and asking.budget >= _MIN_BUDGET:
            asking.terms = replace(terms, most_reasoning=asking.budget // 2)
        elif question.schema and failure.names(_SCHEMA_FIELDS) and not failure.is_passing:
            raise UserError(
                f"The server refuses the JSON schema ({failure}). Use a server with structured "
                "outputs, or drop the modifier."
            )
        else:
            return False
        return True

    def _learn(self, terms: _Terms) -> None:
        """Keep terms that have worked for all later requests. The budget depends on the prompt."""
        with self._lock:
            if not (names := tuple(n for n in self._terms.limit_names if n in terms.limit_names)):
                raise UserError(_NO_LIMIT)
            if new := sorted(terms.dropped - self._terms.dropped):
                logger.warning("Leaving out what the server refuses: %s.", ", ".join(new))
            if terms.reasons and not self._terms.reasons:
                logger.info("The model reasons, so its requests get tokens for that too.")
            self._terms = _Terms(
                names,
                terms.dropped | self._terms.dropped,
                terms.reasons or self._terms.reasons,
            )

    def _text(self, response: Response) -> str:
        text = self._markers.standardise(response.text or "")
        # Where only its end has a marker, reasoning that was cut off shows none.
        is_open = response.ran_out and not response.reasoning and self._markers.may_open("")
        return OPEN + text if is_open and not split_reasoning(text)[0] else text

    def _shows_reasoning(self, question: Question, response: Response) -> bool:
        text = self._text(response)
        return bool(
            response.reasoning
            or response.reasoning_tokens
            or has_reasoned(text, question.starts_in_reasoning)
            or (response.ran_out and not text.strip())
            or (response.ran_out and _is_too_short(text, response.output_tokens))
        )

    def _completion(self, asking: _Asking, response: Response) -> Completion:
        question, finish = asking.question, response.finish_reason
        text = redact(self._text(response))
        reasoning, answer = split_reasoning(text, question.starts_in_reasoning)
        is_whole, shown = (
            not _ended_early(response, asking.limit),
            self._shows_reasoning(question, response),
        )
        if answer is None or response.refusal:
            is_whole = response.refusal
        elif shown or asking.budget:
            share = _share_within_limit(response, reasoning, answer, question.answer_tokens)
            is_whole = (share < 1 or not response.ran_out) and bool(answer.strip() or not shown)
            if share < 1:
                answer, finish = answer[: round(share * len(answer))], "length"
        for stop in question.stops if answer else ():
            answer, found, _ = (answer or "").partition(stop)
            is_whole = is_whole or bool(found and not shown)
        missing, error = None if is_whole else Missing.UNFINISHED_REASONING, None
        if missing and _ended_early(response, asking.limit):
            missing, error = Missing.PROMPT_TOO_LONG, _cut_short(response.output_tokens)
        return Completion(
            text if answer is None else reasoning + answer,
            asking.outcome(
                missing=missing,
                error=error,
                finish_reason=finish,
                refusal=response.refusal,
                reasoning=redact(response.reasoning).strip() or None,
            ),
        )

    def _check_shape(self, question: Question, reply: Completion, response: Response) -> None:
        answer = (strip_reasoning(reply.text, question.starts_in_reasoning) or "").strip()
        if not (question.schema and answer) or reply.outcome.missing or response.refusal:
            return
        cut_off = response.ran_out or reply.outcome.finish_reason in ("length", None)
        if not schemas.has_shape(answer, question.schema, cut_off):
            raise UserError(
                f"The server ignored response_format: it replied {answer[:40]!r}. "
                "Use a server with structured outputs, or drop the modifier."
            )


def _ended_early(response: Response, limit: int) -> bool:
    """Whether the server ran out of room before our limit, by a count that has the reasoning."""
    tokens = response.output_tokens or 0
    is_counted = len(response.reasoning) < tokens * _MOST_CHARS_PER_TOKEN
    is_short = is_counted and tokens < 0.98 * limit - _MISCOUNT
    return response.out_of_context or (response.ran_out and is_short)


def _cut_short(tokens: int | None) -> str:
    return f"the server cut the reply short{f' after {tokens} tokens' if tokens else ''}"


def _ran_over(response: Response, limit: int) -> bool:
    """Whether the text is longer than the limit. With no count, each word is a token or more."""
    text = response.text or ""
    tokens = response.output_tokens or len(text.split())
    size = len(text.encode(errors="replace"))
    return min(tokens, size) > 1.02 * limit + _MISCOUNT and not _is_too_short(text, tokens)


def _is_too_short(text: str, tokens: int | None) -> bool:
    """Whether tokens were spent out of sight: each one that is shown is a byte or more."""
    return bool(tokens and len(text.encode(errors="replace")) < tokens / 2)


def _share_within_limit(response: Response, inline: str, answer: str, limit: int) -> float:
    """Estimate how much of the answer its own limit allows. The tokenizer is the server's."""
    size, thought = (
        len(text.encode(errors="replace")) for text in (answer, inline + response.reasoning.strip())
    )
    if response.output_tokens and response.reasoning_tokens:
        tokens: float = response.output_tokens - response.reasoning_tokens
    elif response.output_tokens and thought:
        # The reasoning that is shown can be a summary of a much longer one.
        tokens = min(response.output_tokens * size / (size + thought), size / 1.5)
    else:
        tokens = min(size / _BYTES_PER_TOKEN, response.output_tokens or size)
    return min(1, limit / tokens) if tokens > 0 else 1
