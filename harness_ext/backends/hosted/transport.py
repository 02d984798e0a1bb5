"""Sending one request: through the openai SDK to a URL, or through LiteLLM."""

import json
import ssl
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openai

from harness_ext.backends.hosted.failures import Failure
from harness_ext.errors import UserError

Send = Callable[[Mapping[str, Any]], Any]
"""Takes a request's body and gives the response's, or raises a `Failure`."""


def with_deadline(send: Send, seconds: float) -> Send:
    """Limit a whole request: a library's timeout starts again with each keep-alive."""

    def send_in_time(body: Mapping[str, Any]) -> Any:
        response = Future[Any]()

        def work() -> None:
            try:
                response.set_result(send(body))
            except BaseException as error:
                response.set_exception(error)

        Thread(target=work, daemon=True).start()
        try:
            return response.result(seconds)
        except TimeoutError:
            raise Failure(None, "timed out") from None

    return send_in_time


def sdk_transport(lm: Any, headers: Mapping[str, str], path: str) -> Send:
    """Post to the model's `base_url`. One that ends at the API's version gets `path` added."""
    url = urlsplit(str(lm.base_url or ""))
    if url.scheme not in ("http", "https") or not url.netloc:
        raise UserError(
            f"Give the server's address as base_url=http://HOST/v1{path} in --model_args."
        )
    if url.path.rstrip("/").endswith(("/v1", "/openai")):
        url = url._replace(path=url.path.rstrip("/") + path)
    verify = ssl.create_default_context(cafile=lm.ca_cert_path) if lm.ca_cert_path else True
    client = openai.OpenAI(
        api_key="unused",  # The headers carry it, under the name that the provider wants.
        base_url=url._replace(path="", query="").geturl(),
        timeout=lm.timeout,
        max_retries=0,
        http_client=openai.DefaultHttpxClient(verify=lm.verify_certificate and verify),
    )
    # The SDK would add these from OpenAI's variables, whoever the server belongs to.
    unsent = dict.fromkeys(["Authorization", "OpenAI-Organization", "OpenAI-Project"], openai.omit)
    if url.hostname == "api.openai.com":
        unsent = {"Authorization": openai.omit}
    named = {
        name.title() if name.lower() == "authorization" else name: v for name, v in headers.items()
    }
    options: Any = {"headers": unsent | named, "params": dict(parse_qsl(url.query))}
    address = url._replace(query="").geturl()

    def send(body: Mapping[str, Any]) -> Any:
        try:
            content = client.post(address, cast_to=bytes, body=body, options=options)
        except openai.APIError as error:
            raise _failure(error) from None
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            raise Failure(200, "the response is not JSON") from None

    return send


def litellm_transport(lm: Any, arguments: Mapping[str, Any]) -> Send:
    def send(body: Mapping[str, Any]) -> Any:
        originals: list[Any] = []

        def keep(log: Mapping[str, Any]) -> None:
            originals.extend(filter(None, [_original(log)]))

        try:
            # LiteLLM would drop a parameter without telling, and the signature would keep it.
            response = lm._litellm.completion(
                **arguments, **body, drop_params=False, max_retries=0, logger_fn=keep
            )
        except openai.APIError as error:
            if not originals:
                raise _litellm_failure(error) from None
        return originals[-1] if originals else response.model_dump()

    lm._litellm.drop_params, lm._litellm.suppress_debug_info = False, True
    return send


def _original(log: Mapping[str, Any]) -> Any:
    """Give the service's own body if it has OpenAI's layout. LiteLLM's copy hides failures."""
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        body = json.loads(log["original_response"])
        # LiteLLM can ask for a schema as a tool call, which it alone turns back into text.
        if not (body["choices"][0].get("message") or {}).get("tool_calls"):
            return body
    return None


def _litellm_failure(error: openai.APIError) -> Failure:
    """Prefer the service's own response, which LiteLLM words anew and can give another status."""
    cause: BaseException | None = error
    while cause := cause and cause.__context__:
        if isinstance(cause, openai.APIStatusError) and type(cause).__module__ == "openai":
            return _failure(cause)
    message, headers = error.message, getattr(error, "litellm_response_headers", None)
    return Failure(getattr(error, "status_code", None), message.partition("Traceback")[0], headers)


def _failure(error: openai.APIError) -> Failure:
    if not isinstance(error, openai.APIStatusError):
        timed_out = isinstance(error, openai.APITimeoutError)
        cause = type(error.__cause__ or error).__name__
        return Failure(None, "timed out" if timed_out else f"no connection ({cause})")
    body: Any = error.response.text
    with suppress(ValueError, RecursionError):
        body = json.loads(body)
    return Failure(error.status_code, body, error.response.headers)
