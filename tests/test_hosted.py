"""Asking hosted models. The error bodies have the providers' own layouts and key words."""

import json
import threading
import time
from collections import Counter
from itertools import count
from types import SimpleNamespace

import pytest
from support import stand_in
from support.harness import evaluate, replies_of, report_of, request
from support.hosted import JA, JAPANESE, hosted, one_in, stock_task
from support.server import Http, completion

from harness_ext import ExtLM, UserError
from harness_ext.backends.hosted.failures import Failure
from harness_ext.backends.hosted.transport import litellm_transport
from harness_ext.core.signature import Signature


def error(status, message, **fields):
    return Http(status, {"error": {"message": message, **fields}})


def outcomes(results, task=JA):
    return [sample["doc"]["outcome"] for sample in results["samples"][task]]


def test_each_concurrent_request_has_its_own_schema(server):
    def by_schema(body):
        keys = body["response_format"]["json_schema"]["schema"]["required"]
        return json.dumps(dict.fromkeys(keys, "10%"))

    server.reply = by_schema
    results = hosted(server, ["wvs_align"], modifiers="answer_format", num_concurrent=8)
    for sample in results["samples"]["wvs_align"]:
        assert list(json.loads(sample["resps"][0][0])) == sample["doc"]["choice_keys"]


def test_requests_run_side_by_side_by_default(server):
    together = threading.Barrier(16)

    def reply(body):
        if len(server.bodies) > 1:
            together.wait(20)
        return JAPANESE

    server.reply = reply
    assert report_of(hosted(server, limit=17), JA)["usable"] == 1


FAILURES = [
    None,
    Http(200, None),
    Http(200, {"choices": []}),
    Http(200, {"error": {"message": "Provider returned error", "code": 502}}),
    Http(200, {"choices": [{"error": {"code": 502}, "message": {"content": "空"}}]}),
    completion("空が", "error"),
    completion("", None),
    b"<html>Bad gateway</html>",
    500,
    529,
]


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_is_asked_again_and_then_missing(server, failure):
    seen = Counter()

    def fails_once(body):
        seen[str(body)] += 1
        return failure if one_in(3, body) and seen[str(body)] == 1 else JAPANESE

    server.reply = fails_once
    assert report_of(hosted(server, limit=12), JA)["missing"] == 0
    server.reply = lambda body: failure if one_in(3, body) else JAPANESE
    report = report_of(hosted(server, limit=12), JA)
    assert report["missing_reasons"] == {"server_error": sum(n == 2 for n in seen.values())}
    assert report["usable"] is None


@pytest.mark.parametrize(
    "blocked",
    [
        error(400, "The response was filtered due to the prompt", code="content_filter"),
        error(400, "Invalid prompt: your prompt was flagged", code="invalid_prompt"),
        error(400, "Content Exists Risk"),
        error(403, "Your input was flagged. No credits were charged.", code=403),
        Http(403, {"code": "permission-denied", "error": "Content violates usage guidelines."}),
        Http(200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
        completion("空が", "content_filter"),
        completion("", "refusal"),
    ],
)
def test_a_blocked_prompt_is_missing_and_the_others_are_scored(server, blocked):
    server.reply = lambda body: blocked if body is server.bodies[0] else JAPANESE
    report = report_of(hosted(server, limit=10), JA)
    assert (report["usable"], report["missing_reasons"], len(server.bodies)) == (
        1,
        {"blocked": 1},
        10,
    )
    assert "max_retries" not in report["notes"][0]


def test_a_refusal_and_an_empty_text_are_the_models_own(server):
    replies = iter([completion(None, refusal="I cannot help with that."), completion("")])
    server.reply = lambda body: next(replies, JAPANESE)
    report = report_of(hosted(server, limit=4), JA)
    assert (report["missing"], report["refused"], report["usable"]) == (0, 0.25, 0.5)


def test_retry_after_is_honoured_by_every_request(server):
    times = []

    def reply(body):
        times.append(time.monotonic())
        return Http(429, {}, {"Retry-After": "1"}) if len(times) == 2 else JAPANESE

    server.reply = reply
    assert report_of(hosted(server, limit=4, num_concurrent=1), JA)["missing"] == 0
    assert times[2] - times[1] >= 1


@pytest.mark.parametrize(
    ("headers", "message", "wait"),
    [
        ({"retry-after": "20"}, "", 20),
        ({"retry-after": "20", "retry-after-ms": "1500"}, "", 1.5),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, "", 0),
        ({}, "Please retry in 28.9s.", 28.9),
        ({"retry-after": "soon"}, "", None),
    ],
)
def test_the_wait_that_a_service_asks_for(headers, message, wait):
    assert Failure(429, {"error": {"message": message}}, headers).wait == wait


def test_requests_slow_down_to_what_the_server_takes(server):
    slots, refused = threading.Semaphore(2), count()

    def reply(body):
        if not slots.acquire(blocking=False):
            next(refused)
            return 429
        time.sleep(0.02)
        slots.release()
        return JAPANESE

    server.reply = reply
    assert report_of(hosted(server), JA)["missing"] == 0
    assert next(refused) < 100


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (error(401, "Incorrect API key provided"), "HTTP 401: Incorrect API key"),
        (error(404, "The model does not exist"), "does not exist"),
        (error(429, "You exceeded your quota", code="insufficient_quota"), "Check the quota"),
        (error(400, "Your credit balance is too low"), "credit balance"),
        (Http(429, {}, {"Retry-After": "86400"}), "HTTP 429"),
    ],
)
def test_what_every_request_would_meet_is_asked_once(server, failure, message):
    server.reply = lambda body: failure
    with pytest.raises(UserError, match=message):
        hosted(server)
    assert len(server.bodies) == 1


def refusing(server, name, failure, reply=lambda body: JAPANESE):
    server.reply = lambda body: failure if f'"{name}"' in json.dumps(body) else reply(body)


@pytest.mark.parametrize(
    ("name", "failure"),
    [
        ("seed", Http(400, [{"error": {"message": 'Unknown name "seed": Cannot find field.'}}])),
        ("stop", Http(400, {"error": "Argument not supported on this model: stop"})),
        ("seed", Http(422, {"detail": [{"input": {"temperature": 0}, "loc": ["body", "seed"]}]})),
        ("temperature", error(400, "`temperature` is deprecated for this model.")),
    ],
)
def test_a_refused_parameter_is_dropped_said_once_and_signed(
    server, name, failure, caplog, tmp_path
):
    server.reply = lambda body: JAPANESE
    plain = report_of(hosted(server, limit=20), JA)["signature"]
    refusing(server, name, failure)
    for _ in range(2):
        report = report_of(hosted(server, limit=20, use_cache=str(tmp_path / "cache")), JA)
        assert report["usable"] == 1
        assert report["signature"].endswith(f"|dropped:{name}")
    assert (len(server.bodies), caplog.text.count(f"refuses: {name}")) == (20 + 21, 1)
    is_greedy = name != "temperature"
    assert (
        (str(Signature.parse(report["signature"]).comparable) == plain)
        == ("greedy" in report["signature"])
        == is_greedy
    )


def test_a_stop_text_that_the_server_refuses_still_ends_the_reply(server):
    refusing(server, "stop", error(400, "Unsupported parameter: 'stop'"), lambda body: "0\nQ: more")
    assert replies_of(hosted(server, [stock_task()], limit=1), "sums") == ["0"]


def test_refused_schema_keywords_are_dropped(server):
    def reply(body):
        found = [name for name in ("minimum", "multipleOf") if f'"{name}"' in json.dumps(body)]
        return (
            error(400, f"For 'number' type, property '{found[0]}' is not supported")
            if found
            else stand_in.reply(body)
        )

    server.reply = reply
    report = report_of(
        hosted(server, ["cci_generality"], 4, modifiers="answer_format"), "cci_generality"
    )
    assert (report["answered"], report["signature"].rpartition(":")[2]) == (1, "minimum+multipleOf")


def test_the_token_limit_gets_the_name_that_the_server_wants(server):
    advice = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    refusing(server, "max_tokens", error(400, advice))
    assert "dropped" not in report_of(hosted(server, limit=2), JA)["signature"]
    assert server.bodies[-1]["max_completion_tokens"] == 100


@pytest.mark.parametrize("reply", ["1: 50%, 2: 50%", '{"a": "50%"}', "50", '{"1": "70%",'])
def test_a_reply_outside_the_schema_is_an_error(server, reply):
    server.reply = lambda body: reply
    with pytest.raises(UserError, match="ignored response_format"):
        hosted(server, ["wvs_align"], 3, modifiers="answer_format")


def test_a_server_without_structured_outputs_is_an_error(server):
    refusing(server, "response_format", error(400, "This response_format type is unavailable now"))
    with pytest.raises(UserError, match="refuses the JSON schema"):
        hosted(server, ["wvs_align"], 3, modifiers="answer_format")


def test_a_models_name_does_not_decide_its_temperature(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "EMPTY")
    arguments = {"model": "o3-mini", "base": "openai-chat-completions"}
    assert "greedy" in report_of(hosted(server, limit=1, **arguments), JA)["signature"]
    stock = evaluate(
        arguments["base"], server.chat_args | arguments, [JA], limit=1, apply_chat_template=True
    )
    assert [body["temperature"] for body in server.bodies] == [0, 1]
    assert "sampled" in report_of(stock, JA)["signature"]


def reasoner(style, thinking=300, answer=JAPANESE):
    """A model that reasons first, and writes a character of its answer with each token."""

    def reply(body):
        room = body["max_tokens"] - thinking
        text, thought = answer[: max(room, 0)], "hm " * min(thinking, body["max_tokens"])
        finish, spent = "stop" if text == answer else "length", len(thought) // 3
        usage = {"prompt_tokens": 10, "completion_tokens": spent + len(text)}
        if style == "counted":
            usage["completion_tokens_details"] = {"reasoning_tokens": spent}
        if style == "in the total":
            usage |= {"completion_tokens": len(text), "total_tokens": 10 + spent + len(text)}
        parts = [{"type": "thinking", "thinking": [{"type": "text", "text": thought}]}]
        return {
            "apart": completion(text or None, finish, usage, reasoning_content=thought),
            "inline": completion(
                f"<think>{thought}" + f"</think>{text}" * (room > 0), finish, usage
            ),
            "parts": completion([*parts, {"type": "text", "text": text}], finish, usage),
        }.get(style, completion(text, finish, usage))

    return reply


STYLES = ["counted", "in the total", "apart", "inline", "parts"]


@pytest.mark.parametrize("thinking", [90, 300])
@pytest.mark.parametrize("style", [*STYLES, "unseen"])
def test_a_reasoning_model_gets_tokens_for_it(server, style, thinking):
    server.reply = reasoner(style, thinking)
    results = hosted(server, limit=5)
    assert all(reply.endswith(JAPANESE) for reply in replies_of(results, JA))
    assert len(server.bodies) == 5 + 1
    assert "stop" not in server.bodies[-1]
    spent = min(100, thinking + len(JAPANESE)) + 5 * (thinking + len(JAPANESE))
    assert report_of(results, JA)["usage"] == {"input_tokens": 60, "output_tokens": spent}
    assert ("reasoning" in outcomes(results)[0]) == (style in ("apart", "parts"))


@pytest.mark.parametrize("style", STYLES)
def test_the_answer_keeps_its_own_limit_after_the_reasoning(server, style):
    server.reply = reasoner(style, answer="あ" * 100 + "い" * 200)
    (reply,) = replies_of(hosted(server, limit=1), JA)
    assert len(reply.rpartition(">")[2]) == pytest.approx(100, abs=2)


@pytest.mark.parametrize("thinking", [9000, 8280])
def test_reasoning_that_uses_up_its_tokens_is_missing(server, thinking):
    server.reply = reasoner("counted", thinking)
    report = report_of(hosted(server, limit=2), JA)
    assert (report["usable"], report["missing_reasons"]) == (None, {"unfinished_reasoning": 2})
    assert report_of(hosted(server, limit=2, reasoning_tokens=10_000), JA)["usable"] == 1


def test_the_budget_shrinks_to_what_the_server_allows(server):
    too_large = error(400, "max_tokens is too large. This model supports at most 4096 tokens.")
    server.reply = lambda body: (
        too_large if body["max_tokens"] > 4096 else reasoner("counted")(body)
    )
    assert report_of(hosted(server, limit=3), JA)["usable"] == 1


def test_anthropics_blocks(server):
    def reply(body):
        blocks = [
            {"type": "thinking", "thinking": "Hm."},
            {"type": "redacted_thinking", "data": "x"},
        ]
        blocks += [{"type": "text", "text": part} for part in (JAPANESE[:5], JAPANESE[5:])]
        content = [] if len(server.bodies) == 1 else blocks
        return Http(
            200, {"content": content, "stop_reason": "end_turn", "usage": {"input_tokens": 7}}
        )

    server.reply = reply
    arguments = {"base": "anthropic-chat", "base_url": f"{server.url}/messages", "api_key": "EMPTY"}
    results = hosted(
        server, limit=3, modifiers="system_prompt", **arguments, **{"system_prompt.text": "Hi"}
    )
    assert replies_of(results, JA) == ["", JAPANESE, JAPANESE]
    assert report_of(results, JA)["usage"]["input_tokens"] == 21
    assert server.bodies[0].keys() == {
        "model",
        "messages",
        "system",
        "max_tokens",
        "temperature",
        "stop_sequences",
    }
    path, headers = server.requests[0]
    assert (path, headers["x-api-key"], headers["Authorization"]) == ("/v1/messages", "EMPTY", None)


def test_a_stock_task_never_scores_a_failure_unless_told_to(server):
    server.reply = lambda body: None if "3" in str(body["messages"]) else "<think>9</think>\n0"
    with pytest.raises(UserError, match=r"1 replies of sums are missing.*score_missing=true"):
        hosted(server, [stock_task()])
    results = hosted(server, [stock_task()], score_missing=True)
    assert results["config"]["missing_scored_as_wrong"] == {"sums": 1}
    assert replies_of(results, "sums") == ["0", "0", "0", ""]


def test_the_completions_endpoint_gets_what_lm_eval_sends(server, tiny_path):
    def reply(body):
        if not body.get("echo"):
            return "{1: 100}"
        scores = [None, *(-token / 100 for token in body["prompt"][0][1:]), -9]
        logprobs = {"token_logprobs": scores, "top_logprobs": [{"a": 0}] * len(scores)}
        return Http(200, {"choices": [{"index": 0, "logprobs": logprobs}]})

    server.reply = reply
    lm = ExtLM("local-completions", **server.completion_args(tiny_path), max_length=4096)
    pairs = [request("loglikelihood", "How", text) for text in (" far", " do you")]
    assert lm.loglikelihood(pairs) == lm.base.loglikelihood(pairs)
    for model in (lm, lm.base):
        assert report_of(evaluate(model, limit=1))["answered"] == 1
    ours, theirs = server.bodies[-2:]
    assert ours | {"prompt": [ours["prompt"]], "stop": ours["stop"][:1]} == theirs
    server.reply = lambda body: Http(
        200, {"choices": [{"index": 0, "logprobs": {"token_logprobs": [-1], "top_logprobs": []}}]}
    )
    with pytest.raises(UserError, match="no log-probabilities for the prompt"):
        lm.loglikelihood(pairs)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"temperature": 1}, "Give it in --gen_kwargs"),
        ({"base_url": "localhost:8000"}, "base_url=http://"),
        ({"reasoning_tokens": "many"}, "whole number"),
        ({"api_key": "sk-…"}, "Copy it again"),
    ],
)
def test_mistakes_are_refused_before_any_request(server, arguments, message):
    with pytest.raises(UserError, match=message):
        hosted(server, **arguments)
    assert not server.bodies


def counted(text, finish, tokens, **message):
    return completion(text, finish, {"prompt_tokens": 10, "completion_tokens": tokens}, **message)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (counted(JAPANESE, "length", 36), "prompt_too_long"),
        (counted(None, "length", 36, reasoning_content="hm " * 36), "prompt_too_long"),
        (completion(JAPANESE, "model_length"), "prompt_too_long"),
        (counted(None, "length", 1, reasoning_content="hm " * 99), "unfinished_reasoning"),
        (counted(JAPANESE * 3, "length", 97), None),
        (counted(JAPANESE * 3, "length", 0), None),
        (counted(JAPANESE * 3, "length", 102), None),
        (counted(JAPANESE, "stop", 600), None),
        (counted(JAPANESE * 3, "stop", 300, reasoning_content="hm " * 210), None),
    ],
)
def test_a_reply_that_the_context_cuts_short_is_missing_and_no_other(server, reply, reason):
    server.reply = lambda body: reply
    report = report_of(hosted(server, limit=2), JA)
    assert report["missing_reasons"] == ({reason: 2} if reason else {})
    assert reason or len(server.bodies) == 2


def test_reasoning_that_is_not_counted_is_not_taken_for_a_short_context(server):
    server.reply = lambda body: (
        counted("空が", "length", 2) if body["max_tokens"] == 100 else counted(JAPANESE, "stop", 29)
    )
    assert replies_of(hosted(server, limit=3), JA) == [JAPANESE] * 3
    assert len(server.bodies) == 3 + 1


@pytest.mark.parametrize("long", [counted(JAPANESE * 20, "stop", 600), "word " * 600])
def test_an_ignored_limit_gets_its_other_name_and_then_is_an_error(server, long):
    server.reply = lambda body: long if "max_tokens" in body else JAPANESE
    assert replies_of(hosted(server, limit=3), JA) == [JAPANESE] * 3
    assert len(server.bodies) == 3 + 1
    unknown, by_chance = error(400, "Unknown: max_completion_tokens"), iter([long, JAPANESE])
    for reply in (
        lambda body: long if "max_tokens" in body else unknown,
        lambda body: next(by_chance, long),
    ):
        server.reply = reply
        with pytest.raises(UserError, match="ignores the token limit"):
            hosted(server, limit=2)


def test_the_timeout_is_a_deadline(server, monkeypatch):
    never = threading.Event()  # As under keep-alives, the library's own timeout does not strike.
    monkeypatch.setattr("openai.OpenAI.post", lambda *_, **__: never.wait(20))
    with pytest.raises(UserError, match="timed out"):
        hosted(server, limit=1, timeout=1, max_retries=1)
    never.set()


@pytest.mark.parametrize(
    ("stop", "reason"),
    [("refusal", "blocked"), ("model_context_window_exceeded", "prompt_too_long")],
)
def test_anthropics_stops_that_are_not_the_models(server, stop, reason):
    server.reply = lambda body: Http(200, {"content": [], "stop_reason": stop})
    results = hosted(server, limit=1, base="anthropic-chat", api_key="EMPTY")
    assert (report_of(results, JA)["missing_reasons"], len(server.bodies)) == ({reason: 1}, 1)


def test_the_services_own_body_is_read_in_place_of_litellms_copy():
    original = completion("", None).body

    def complete(logger_fn, **_):
        logger_fn({"original_response": json.dumps(original)})
        return SimpleNamespace(model_dump=lambda: completion("", "stop").body)

    lm = SimpleNamespace(_litellm=SimpleNamespace(completion=complete))
    assert litellm_transport(lm, {})({}) == original
