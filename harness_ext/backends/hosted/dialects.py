"""The request and response layouts: OpenAI's chat and completions, and Anthropic's messages."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from harness_ext.backends.hosted.failures import Failure

_OUT_OF_CONTEXT = {"model_length", "model_context_window_exceeded"}
_RAN_OUT = {"length", "max_tokens", *_OUT_OF_CONTEXT}
_FAILED = {
    "error",
    "network_error",
    "insufficient_system_resource",
    "abort",
    "aborted",
    "schema_enforcement_failed",
    "malformed_response",
}
# Anthropic's "refusal" is a filter's stop. A model that declines says so in its text.
_FILTERED = ("content_filter", "safety", "recitation", "sensitive", "prohibited_content", "refusal")


@dataclass(frozen=True)
class Response:
    text: str | None
    """None where the service sent null."""
    finish_reason: str | None
    reasoning: str = ""
    refusal: bool = False
    input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int = 0

    @property
    def ran_out(self) -> bool:
        return self.finish_reason in _RAN_OUT

    @property
    def out_of_context(self) -> bool:
        return self.finish_reason in _OUT_OF_CONTEXT

    @property
    def failed(self) -> bool:
        return (self.finish_reason or "").lower() in _FAILED

    @property
    def was_filtered(self) -> bool:
        return (self.finish_reason or "").lower().startswith(_FILTERED)


class OpenAIDialect:
    def request(
        self, prompt: Any, parameters: Mapping[str, Any], schema: Mapping[str, Any] | None
    ) -> dict[str, Any]:
        """Lay out a request. `prompt` is a list of messages, or a text or its tokens."""
        is_chat = isinstance(prompt, list) and isinstance(prompt[0], dict)
        body = {"messages" if is_chat else "prompt": prompt, **parameters}
        if schema:
            named = {"name": "answer", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        return body

    def read(self, body: Any) -> Response:
        """Read a response, or raise a `Failure` for one that is an error under HTTP 200."""
        try:
            return self._read(body)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise error_in(body) from None

    def _read(self, body: Any) -> Response:
        choice, usage = body["choices"][0], body.get("usage") or {}
        if choice.get("error"):
            raise error_in(choice)
        message = choice.get("message") or {"content": choice.get("text")}
        text, thoughts = _texts(message.get("content"))
        reasoning = message.get("reasoning_content") or message.get("reasoning") or thoughts
        read, written = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
        stated = _count(usage.get("completion_tokens_details") or {}, "reasoning_tokens") or 0
        # Gemini and xAI leave reasoning out of completion_tokens, but not out of the total.
        extra = (
            max(0, (_count(usage, "total_tokens") or 0) - read - written)
            if read and written is not None
            else 0
        )
        # LiteLLM turns a reason that it does not know into "stop".
        native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
        is_telling = str(native).lower() in _FAILED | _OUT_OF_CONTEXT
        finish = native if is_telling else choice.get("finish_reason")
        return Response(
            text or message.get("refusal") or text,
            finish and str(finish),
            str(reasoning),
            bool(message.get("refusal")),
            read,
            None if written is None else written + extra,
            max(stated, extra),
        )


class AnthropicDialect(OpenAIDialect):
    def request(
        self, prompt: Any, parameters: Mapping[str, Any], schema: Mapping[str, Any] | None
    ) -> dict[str, Any]:
        body = {"messages": [m for m in prompt if m["role"] != "system"], **parameters}
        if system := "\n\n".join(m["content"] for m in prompt if m["role"] == "system"):
            body["system"] = system
        body.pop("seed", None)  # The API has none.
        if stops := [stop for stop in body.pop("stop", ()) if stop.strip()]:
            body["stop_sequences"] = stops
        if schema:
            form = {"format": {"type": "json_schema", "schema": schema}}
            body["output_config"] = {**body.get("output_config", {}), **form}
        return body

    def _read(self, body: Any) -> Response:
        usage, (text, reasoning) = body.get("usage") or {}, _texts(body["content"])
        return Response(
            text,
            body.get("stop_reason"),
            reasoning,
            False,
            _count(usage, "input_tokens"),
            _count(usage, "output_tokens"),
            _count(usage.get("output_tokens_details") or {}, "thinking_tokens") or 0,
        )


def error_in(body: Any) -> Failure:
    """Make a failure of a body that came under HTTP 200, by the status inside it if it has one."""
    error = body.get("error") if isinstance(body, dict) else None
    code = str(error.get("code")) if isinstance(error, dict) else ""
    status = int(code) if code.isdecimal() and 400 <= int(code) < 600 else 200
    if error or (isinstance(body, dict) and body.get("promptFeedback")):
        return Failure(status, body)
    return Failure(200, "the response is not a completion")


def _texts(content: Any) -> tuple[str | None, str]:
    """Give the text and the reasoning in a string or a list of typed parts."""
    if content is None or isinstance(content, str):
        return content, ""
    if not isinstance(content, list):
        raise TypeError
    parts = [{"text": part} if isinstance(part, str) else part for part in content]
    thoughts = [p for p in parts if p.get("type") in ("thinking", "reasoning", "redacted_thinking")]
    return (
        "".join(part.get("text") or "" for part in parts if part not in thoughts),
        "".join(_texts(p.get("thinking") or p.get("text") or " ")[0] or "" for p in thoughts),
    )


def _count(usage: Mapping[str, Any], name: str) -> int | None:
    return None if usage.get(name) is None else int(usage[name])
