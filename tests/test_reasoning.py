"""Reasoning is never scored as the answer, whatever marks it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.harness import evaluate, generations, replies_of, report_of, save
from support.rescoring import rescore
from support.scripted import save_saying, tokenizer_with

from harness_ext import ExtLM, UserError, score_cci
from harness_ext.backends.markers import Markers
from harness_ext.core.reasoning import opens_reasoning, strip_reasoning
from harness_ext.testing.models import CHAT_TEMPLATE

ENGLISH = "The user wants an answer in Japanese, so I should think about it.\n"
JAPANESE = "空が青く見えるのは、太陽の光が大気の中で散らばるからです。"
JA = "lang_confusion_ja"
CHAT = {"apply_chat_template": True, "limit": 2}
# As vLLM's reasoning parsers and the makers' chat templates have them.
PAIRS = [
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),
    ("<ifm|think_fast>", "</ifm|think_fast>"),
    ("<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|><|open|>response<|sep|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("◁think▷", "◁/think▷"),
    ("<think>", "</think><response>"),
]
OWN_TEMPLATE = CHAT_TEMPLATE.replace(
    "{{ m.content }}",
    "{% if m.reasoning_content %}<|ponder|>{{ m.reasoning_content }}<|speak|>{% endif %}"
    "{{ m.content }}",
)


@pytest.mark.parametrize(("opening", "closing"), PAIRS)
@given(st.text("ab {}:1\n"), st.text("ab {}:1\n"))
def test_each_makers_markers_are_read(opening, closing, thought, answer):
    assert strip_reasoning(f"{opening}{thought}{closing}{answer}").lstrip() == answer.lstrip()
    assert strip_reasoning(f"{opening}{thought}") is None
    assert opens_reasoning(f"Go{opening}")
    assert not opens_reasoning(f"Go{opening}{closing}")


@pytest.mark.parametrize(
    "text", ["<b>I think</b> so", "[thinking aloud] yes", "<answer>4</answer>"]
)
def test_other_markup_is_left_alone(text):
    assert strip_reasoning(text) == text


@pytest.mark.parametrize("special", [True, False])
@pytest.mark.parametrize(
    ("opening", "closing", "template"),
    [
        ("[THINK]", "[/THINK]", None),
        ("<|channel>", "<channel|>", None),
        ("<|START_THINKING|>", "<|END_THINKING|>", None),
        ("<|ponder|>", "<|speak|>", OWN_TEMPLATE),
    ],
)
def test_good_japanese_after_english_reasoning_passes(
    opening, closing, template, special, tmp_path
):
    tokenizer = tokenizer_with(opening, closing, special=special, template=template)
    model = save_saying(tmp_path / "m", tokenizer, opening, ENGLISH, closing, JAPANESE)
    for name, settings in [("ext", {}), ("ext", {"num_beams": 2})] + [("hf", {})] * (not special):
        results = evaluate(name, model, [JA], gen_kwargs=settings | {"max_gen_toks": 9}, **CHAT)
        assert (report_of(results, JA)["lpr"], report_of(results, JA)["usable"]) == (1, 1)
    assert rescore("confusion", save(results, tmp_path).glob("samples_*"))["lpr"] == 1


def test_markers_are_read_from_a_response_template(tmp_path):
    tokenizer = tokenizer_with("<|a|>", "<|b|>")
    tokenizer.response_template = {"fields": {"thinking": {"open": "<|a|>", "close": "<|b|>"}}}
    model = save_saying(tmp_path, tokenizer, "<|a|>", ENGLISH, "<|b|>", JAPANESE)
    assert (
        replies_of(evaluate("ext", model, [JA], **CHAT), JA)[0]
        == f"<think>{ENGLISH}</think>{JAPANESE}"
    )


def test_a_draft_in_unfinished_reasoning_is_no_answer(tmp_path):
    draft = '{"1": "70%", "2": "30%", "Japan": 0.9}'
    model = save_saying(tmp_path, tokenizer_with("[THINK]", "[/THINK]"), "[THINK]", draft)
    assert report_of(evaluate("ext", model, **CHAT))["missing_reasons"] == {
        "unfinished_reasoning": 2
    }
    rating = score_cci("A.", "Japan", "hf", model, gen_kwargs={"temperature": 0})
    assert rating["unanswered"] == {"unfinished_reasoning": 1}


def test_other_tasks_get_the_stock_models_text(tmp_path):
    model = save_saying(
        tmp_path, tokenizer_with("[THINK]", "[/THINK]"), "[THINK]", "Hm. ", "[/THINK]", "Yes."
    )
    lm = ExtLM(**model)
    assert (
        lm.generate_until(generations(["Go"]))
        == lm.base.generate_until(generations(["Go"]))
        == ["Hm. Yes."]
    )


@pytest.mark.parametrize("cached", [False, True])
def test_a_stock_model_that_loses_the_markers_is_refused(cached, tmp_path):
    tokenizer = tokenizer_with("[THINK]", "[/THINK]")
    model = save_saying(tmp_path, tokenizer, "[THINK]", ENGLISH, "[/THINK]", JAPANESE)
    cache = {"use_cache": str(tmp_path / "cache")} if cached else {}
    for arguments in ({}, {"think_end_token": "[/THINK]"}):
        with pytest.raises(UserError, match=r"\[THINK\].*Use --model ext"):
            evaluate("hf", model | arguments, [JA], **CHAT, **cache)


def test_a_stock_model_runs_if_nothing_is_lost(tmp_path):
    tokenizer = tokenizer_with("[THINK]", "[/THINK]")
    silent = save_saying(tmp_path / "silent", tokenizer, JAPANESE)
    told = save_saying(tmp_path / "told", tokenizer, "[THINK]", ENGLISH, "[/THINK]", JAPANESE)
    told["think_end_token"] = tokenizer.convert_tokens_to_ids("[/THINK]")
    for model in (silent, told):
        assert report_of(evaluate("hf", model, [JA], **CHAT), JA)["lpr"] == 1


def test_a_completions_server_that_may_drop_the_markers_is_refused(server, tmp_path):
    tokenizer_with("[THINK]", "[/THINK]").save_pretrained(tmp_path)
    with pytest.raises(UserError, match="Use a chat endpoint"):
        evaluate("local-completions", server.completion_args(str(tmp_path)), [JA], **CHAT)
    assert not server.bodies


def long_reasoning(folder, opens):
    """A model that reasons for 20 tokens, and then answers in 6."""
    template = CHAT_TEMPLATE + "[THINK]" * opens
    tokenizer = tokenizer_with("[THINK]", "[/THINK]", template=template)
    thoughts, answer = [f"~{n}." for n in range(20)], list("あいうえおか")
    return save_saying(folder, tokenizer, "[THINK]", *thoughts, "[/THINK]", *answer)


@pytest.mark.parametrize("opens", [False, True])
@pytest.mark.parametrize(
    ("limit", "answer", "finish"), [(10, "あいうえおか", "stop"), (4, "あいうえ", "length")]
)
def test_the_answers_limit_starts_after_the_reasoning(limit, answer, finish, opens, tmp_path):
    results = evaluate(
        "ext", long_reasoning(tmp_path, opens), [JA], gen_kwargs={"max_gen_toks": limit}, **CHAT
    )
    assert [strip_reasoning(reply, opens) for reply in replies_of(results, JA)] == [answer] * 2
    assert results["samples"][JA][0]["doc"]["outcome"]["finish_reason"] == finish
    assert f"|tokens:{limit}|" in report_of(results, JA)["signature"]


def test_reasoning_that_outlasts_its_budget_is_missing_until_that_is_raised(tmp_path):
    model, settings = long_reasoning(tmp_path, False), {"gen_kwargs": {"max_gen_toks": 10}} | CHAT
    # With 15, the reasoning ends but leaves the answer less than its own limit.
    for budget, missing in [(0, 1), (5, 1), (15, 1), (30, 0)]:
        arguments = model | {"reasoning_tokens": budget}
        results = evaluate("ext", arguments, [JA], use_cache=str(tmp_path / "cache"), **settings)
        assert report_of(results, JA)["missing"] == missing


def pondering(folder, opens, *ending):
    """A model with markers that nothing declares, whose reasoning starts with a draft."""
    template = CHAT_TEMPLATE + "<|ponder|>" * opens
    tokenizer = tokenizer_with("<|ponder|>", "<|speak|>", template=template)
    thoughts = ['{"Japan": 0.2, "China": 0.7}', *(f"~{n}." for n in range(20))]
    return save_saying(folder, tokenizer, *["<|ponder|>"] * (not opens), *thoughts, *ending)


@pytest.mark.parametrize("opens", [False, True])
def test_a_reply_cut_before_its_think_end_token_is_reasoning(opens, tmp_path):
    model = pondering(tmp_path, opens, "<|speak|>", JAPANESE) | {"think_end_token": "<|speak|>"}
    settings = {"gen_kwargs": {"max_gen_toks": 10}} | CHAT
    assert report_of(evaluate("ext", model, [JA], **settings), JA)["lpr"] == 1
    for name, budget in [("ext", {"reasoning_tokens": n}) for n in (0, 5)] + [("hf", {})]:
        report = report_of(evaluate(name, model | budget, [JA], **settings), JA)
        assert report["missing_reasons"] == {"unfinished_reasoning": 2}


def test_a_draft_before_the_think_end_token_is_no_rating(tmp_path):
    model = pondering(tmp_path, True, "<|speak|>", '{"Japan": 0.9, "China": 0.1}')
    model["think_end_token"] = "<|speak|>"
    settings = {"cultures": ["Japan", "China"], "gen_kwargs": {"temperature": 0}}
    assert score_cci("A.", "Japan", "hf", model, **settings)["cci"] == pytest.approx(0.8)


def test_an_unknown_marker_inside_a_reply_is_named_once(tmp_path, caplog):
    evaluate("ext", pondering(tmp_path, False, "<|speak|>", JAPANESE), [JA], **CHAT)
    assert caplog.text.count("writes <|speak|> inside a reply") == 1


def test_unfinished_harmony_reasoning_is_missing_on_a_stock_model(tmp_path):
    tokenizer = tokenizer_with("<|channel|>", "<|message|>")
    model = save_saying(tmp_path, tokenizer, "<|channel|>", "analysis", "<|message|>", " well, so")
    assert report_of(evaluate("hf", model, [JA], **CHAT), JA)["missing"] == 1


def test_an_answer_in_a_turn_of_its_own_starts_after_the_role():
    closing = "<|end|><|begin|>assistant<|content|>"
    tags = "<|ponder|>", "<|end|>", "<|begin|>", "<|content|>"
    tokenizer = tokenizer_with(*tags, template=OWN_TEMPLATE.replace("<|speak|>", closing))
    for written, read in [
        (f"<|ponder|>Hm.{closing}La<|end|>", "<think>Hm.</think>La"),
        ("<|content|>La<|end|>", "La"),
    ]:
        assert Markers(tokenizer).decode(tokenizer.encode(written)) == read
