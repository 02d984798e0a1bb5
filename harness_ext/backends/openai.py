"""OpenAI-style APIs, which take a JSON schema as `response_format`."""

from collections.abc import Sequence
from typing import Any

import aiohttp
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

        try:
            super().run(kind, calls, check_and_finish)
        except (OSError, aiohttp.ClientError) as error:
            # The error's own text holds the URL, which can hold a key.
            status = getattr(getattr(error, "response", None), "status_code", None)
            status = status or getattr(error, "status", None)
            cause = f"HTTP {status}" if status else type(error).__name__
            raise UserError(
                f"The model's server failed ({cause}), retries included. Check it, or raise "
                "max_retries or lower num_concurrent in --model_args, and run this again. "
                "lm_eval keeps finished replies only with --use_cache; our commands always do."
            ) from None

    def _args(self, call: Call) -> tuple[Any, ...]:
        if call.schema is None:
            return call.args
        prompt, generation, *rest = call.args
        schema = {"name": "answer", "strict": True, "schema": call.schema}
        response_format = {"type": "json_schema", "json_schema": schema}
        return prompt, generation | {"response_format": response_format}, *rest
