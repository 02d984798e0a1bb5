"""lm-eval's API models. They lay out and tokenise the prompts, and we do the asking."""

import json
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from lm_eval.models.api_models import JsonChatStr, create_image_prompt
from lm_eval.models.utils import normalize_gen_kwargs
from tqdm import tqdm

from harness_ext.backends.calls import GENERATE, Call, Completion, Finish
from harness_ext.backends.generic import GenericBackend
from harness_ext.backends.hosted.client import LIMIT_NAMES, Client, Question
from harness_ext.backends.hosted.dialects import AnthropicDialect, OpenAIDialect, error_in
from harness_ext.backends.hosted.failures import Failure
from harness_ext.backends.hosted.pacing import Pacer
from harness_ext.backends.hosted.transport import (
    Send,
    litellm_transport,
    sdk_transport,
    with_deadline,
)
from harness_ext.backends.markers import markers_of
from harness_ext.backends.patching import patched
from harness_ext.core.reasoning import strip_reasoning
from harness_ext.errors import UserError, brief
from harness_ext.io.logger import logger
from harness_ext.io.model_args import constructor_arguments, without_secrets
from harness_ext.io.redaction import guard, redact_message
from harness_ext.modifiers.contract import Modifier

_OUR_ARGUMENTS = {"device", "max_batch_size", "think_end_token"}
_DEFAULTS = {"num_concurrent": 16, "max_retries": 5}
# lm-eval's API classes take any argument, and would ignore these.
_GENERATION_SETTINGS = {
    *("gen_kwargs", "temperature", "top_p", "top_k", "do_sample", "until", "stop", "thinking"),
    *("max_tokens", "max_completion_tokens", "max_new_tokens", "reasoning_effort", "extra_body"),
    *("enable_thinking", "chat_template_kwargs", "chat_template_args"),
}


class HostedBackend(GenericBackend):
    name = "openai"

    def __init__(self, lm: Any) -> None:
        super().__init__(lm)
        self._classes = {cls.__name__ for cls in type(lm).__mro__}
        self._is_anthropic = "AnthropicChat" in self._classes
        self._is_chat = self._is_anthropic or "LocalChatCompletion" in self._classes
        self._pacer = Pacer(max(lm._concurrent, 1), max(lm.max_retries, 1))
        guard({"base_url": lm.base_url, "header": lm._header, "auth_token": lm.auth_token})
        self._send = with_deadline(self._transport(), lm.timeout)

    @classmethod
    def build(
        cls, model_class: Any, arguments: dict[str, Any], modifiers: Sequence[Modifier]
    ) -> Any:
        if misplaced := arguments.keys() & _GENERATION_SETTINGS:
            raise UserError(
                f"{min(misplaced)} has no effect among a hosted model's arguments. Give it in "
                "--gen_kwargs, or in a suite under the model's `gen_kwargs`."
            )
        known = constructor_arguments(model_class)
        for name in sorted(without_secrets(arguments).keys() - known - _OUR_ARGUMENTS):
            if close := get_close_matches(name, known, 1, 0.8):
                raise UserError(f"The model has no argument {name}. Did you mean {close[0]}?")
            logger.warning("The model has no argument %s, which has no effect. Drop it.", name)
        given = _DEFAULTS | arguments | {"batch_size": 1}
        given["auth_token"] = arguments.get("api_key") or arguments.get("auth_token")
        try:
            return super().build(model_class, given, modifiers)
        except (ValueError, TypeError, OSError, ImportError, KeyError) as error:
            cause = redact_message(brief(error))
            raise UserError(f"Cannot set up the model ({cause}). Check --model_args.") from None

    def answer(
        self, kind: str, calls: Sequence[Call], finish: Finish, reasoning_tokens: int
    ) -> None:
        if kind != GENERATE:
            if self._is_chat:
                raise UserError(
                    "A chat API gives no likelihoods. Use base=local-completions, or a task that "
                    "generates."
                )
            with patched(self.lm, "_loglikelihood_tokens", self._likelihoods):
                return self.run(kind, calls, finish)
        questions = {call: self._question(call, reasoning_tokens) for call in calls}
        client = self._client
        replies = self._pacer.map(lambda call: client.ask(questions[call]), calls)
        for call, reply in tqdm(replies, "Asking the server", len(calls)):
            if not call.reads_reasoning:  # Any other task would take the reasoning for the answer.
                answer = strip_reasoning(reply.text, questions[call].starts_in_reasoning) or ""
                reply = Completion(answer, reply.outcome)
            finish(call, reply)
        return None

    @cached_property
    def _client(self) -> Client:
        # Some servers ignore the newer name without a word, and OpenAI's own models need it.
        names = LIMIT_NAMES[::-1] if "OpenAIChatCompletion" in self._classes else LIMIT_NAMES
        dialect = OpenAIDialect()
        if self._is_anthropic:
            dialect, names = AnthropicDialect(), names[:1]
        return Client(self._send, dialect, self._pacer, markers_of(self.lm), names)

    def _transport(self) -> Send:
        lm = self.lm
        if "LiteLLMChatCompletion" in self._classes:
            given = {
                "api_base": lm.base_url,
                "api_key": lm.auth_token,
                "extra_headers": lm._header,
                "timeout": lm.timeout,
            }
            return litellm_transport(lm, {k: v for k, v in given.items() if v})
        if not isinstance(lm._header or {}, dict):
            raise UserError(
                'header must be a mapping. Give --model_args as JSON: {"header": {...}}.'
            )
        try:
            key = str(lm.auth_token or lm.api_key).strip()
        except ValueError as error:  # It names the variable to set.
            if not lm._header:
                raise UserError(str(error)) from None
            key = ""
        if not (key.isascii() and key.isprintable()):
            raise UserError("The API key has a character that no key has. Copy it again.")
        if self._is_anthropic:
            headers = {"x-api-key": key, "anthropic-version": lm.anthropic_version}
            return sdk_transport(lm, headers | (lm._header or {}), "/messages")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        if "AzureOpenaiChatCompletionsLM" in self._classes:
            headers = {"api-key": key}
        if lm._header:  # As in lm-eval, they replace the key in the environment.
            headers = (headers if lm.auth_token else {}) | lm._header
        return sdk_transport(lm, headers, "/chat/completions" if self._is_chat else "/completions")

    def _question(self, call: Call, reasoning_tokens: int) -> Question:
        lm, (given, settings, *media) = self.lm, call.args
        settings = dict(normalize_gen_kwargs(settings, lm._max_gen_toks))
        limit, stops = settings.pop("max_gen_toks"), settings.pop("until")
        more_stops = settings.pop("stop", None) or []
        stops = [*stops, *([more_stops] if isinstance(more_stops, str) else more_stops)]
        if lm.tokenizer is not None or lm._eos_string:
            stops.append(lm.eos_string)
        del settings["do_sample"]
        settings |= settings.pop("extra_body", None) or {}
        if isinstance(given, JsonChatStr) != self._is_chat or isinstance(given, list):
            raise UserError(
                "A chat API needs --apply_chat_template, and no tokenizer."
                if self._is_chat
                else "A completions API applies a chat template only with tokenizer=MODEL and "
                "tokenizer_backend=huggingface. Give those, or use base=local-chat-completions."
            )
        prompt = json.loads(given.prompt) if self._is_chat else given
        if media:
            prompt = create_image_prompt(media[0]["visual"][: lm.max_images], prompt)
        elif lm.tokenized_requests and not self._is_chat:
            prompt = lm.tok_encode(given, add_special_tokens=lm.add_bos_token)[
                limit - lm.max_length :
            ]
            reasoning_tokens = min(reasoning_tokens, lm.max_length - len(prompt) - limit)
        return Question(
            prompt,
            limit,
            tuple(dict.fromkeys(filter(None, stops))),
            {"model": lm.model, "temperature": 0, "seed": lm._seed} | settings,
            call.schema,
            max(reasoning_tokens, 0),
            markers_of(lm).opens(given),
        )

    def _likelihoods(self, requests: Sequence[Any], **_: object) -> list[tuple[float, bool]]:
        """Stand in for lm-eval's own loop. A likelihood cannot be left out, so none may fail."""
        lm, results = self.lm, {}

        def ask(index: int) -> tuple[float, bool]:
            tokens, lengths, _ = lm.batch_loglikelihood_requests([[requests[index]]])
            body = lm._create_payload(lm.create_message(tokens), generate=False, seed=lm._seed)

            def request() -> tuple[float, bool]:
                response = self._send(body)
                try:
                    (result,) = lm.parse_logprobs(response, tokens, lengths)
                    scored = len(response["choices"][0]["logprobs"]["token_logprobs"])
                except (LookupError, TypeError, ValueError, AttributeError):
                    raise error_in(response) from None
                if scored < len(tokens[0]):  # An empty sum would be a likelihood of 1.
                    raise Failure(400, "it gives no log-probabilities for the prompt")
                return float(result[0]), bool(result[1])

            try:
                return self._pacer.send(request)
            except Failure as failure:
                raise UserError(
                    f"The server gave no likelihood ({failure}). Check it, and run this again. "
                    "lm_eval keeps finished results only with --use_cache."
                ) from None

        for index, result in tqdm(
            self._pacer.map(ask, range(len(requests))), "Asking the server", len(requests), delay=2
        ):
            results[index] = result
            if requests[index][0] is not None:
                lm.cache_hook.add_partial("loglikelihood", requests[index][0], result)
        return [results[index] for index in range(len(requests))]
