"""OpenAI-style APIs, which take a JSON schema as `response_format`."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json

from harness_ext.backends.generic import Call, Finish, GenericBackend
from harness_ext.errors import UserError
from harness_ext.text.reasoning import strip_reasoning


class OpenAIBackend(GenericBackend):
    name = "openai"

    def run(self, kind: str, calls: Sequence[Call], finish: Finish) -> None:
        def check_and_finish(call: Call, reply: Any) -> None:
            if call.schema and (answer := (strip_reasoning(reply) or "").strip()):
                try:
                    from_json(answer, allow_partial="trailing-strings")
                except ValueError:
                    raise UserError(
                        f"The server ignored response_format: it replied {answer[:40]!r}. "
                        "Use a server with structured outputs, or drop the modifier."
                    ) from None
            finish(call, reply)

        super().run(kind, calls, check_and_finish)

    def _args(self, call: Call) -> tuple[Any, ...]:
        if call.schema is None:
            return call.args
        prompt, generation, *rest = call.args
        schema = {"name": "answer", "strict": True, "schema": call.schema}
        response_format = {"type": "json_schema", "json_schema": schema}
        return prompt, generation | {"response_format": response_format}, *rest
