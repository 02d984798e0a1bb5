"""Generation under `ext` gives the stock model's replies, with less work."""

import random
from collections import Counter
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lm_eval.models.huggingface import HFLM
from support.harness import counting, declaring, evaluate, ext, generations, replies_of, stock
from transformers import AutoModelForSeq2SeqLM, T5Config

from harness_ext import (
    AddUnits,
    BiasLogits,
    EditModule,
    ExtLM,
    MaskLogits,
    Site,
    load_modifier,
    modify,
)
from harness_ext.backends.hf import attention, drafts, prefixes, slots
from harness_ext.backends.hf.attention import packed_attention
from harness_ext.backends.hf.likelihoods import Continuation, reply_logits
from harness_ext.backends.hf.packing_trial import packed_bytes_per_token
from harness_ext.backends.hf.slots import Cache, Feed, SlotStep
from harness_ext.testing import tiny_model, tiny_tokenizer

_MIXED = {"layer_types": ["sliding_attention", "full_attention"]}


def prompts(count=10, seed=0):
    """Two families with a long prefix, strays, a repeat, and one that is another's prefix."""
    rng = random.Random(seed)

    def text(length):
        return "".join(rng.choices("abcdefg xyz", k=length))

    stems = [text(700), text(90), ""]
    made = [stems[n % 3] + text(rng.randint(1, 40)) for n in range(count)]
    return [*made, made[0], stems[0], "a"]


def warm(lm):
    lm.generate_until(
        generations(["a"], max_gen_toks=1, **{"doc": {"answer_schema": {"const": 1}}})
    )
    return lm


@pytest.mark.parametrize(
    ("family", "config", "packs"),
    [
        ("llama", {}, True),
        ("qwen2", {}, True),
        ("qwen3", {}, True),
        ("gemma", {}, True),
        ("gpt2", {}, True),
        ("gpt_neox", {"num_key_value_heads": 4}, True),
        ("mixtral", {"num_local_experts": 3}, True),
        ("mistral", {"sliding_window": 16}, True),
        ("mistral", {"sliding_window": 100}, True),
        ("gemma3_text", {"sliding_window": 16, **_MIXED}, True),
        ("cohere2", {"sliding_window": 712, **_MIXED}, True),
        ("olmo3", {"sliding_window": 16, **_MIXED}, True),
        ("gemma2", {"sliding_window": 16}, False),
        ("gemma2", {"layer_types": ["full_attention"] * 2}, False),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}, True),
        ("bloom", {}, False),
        ("mamba", {}, False),
    ],
)
def test_same_greedy_replies(family, config, packs):
    model, asked = tiny_model(family, **config), generations(prompts(), until=["e"])
    assert bool(packed_bytes_per_token(model)) == packs
    modifier = declaring(AddUnits(Site.residual(0), 0.7, [1, 2]), MaskLogits([9]))
    expected = stock(model).generate_until(asked)
    with modify(model, modifier):
        modified = stock(model).generate_until(asked)
    assert modified != expected
    assert ext(model, modifier, max_batch_size=4).generate_until(asked) == modified
    assert ext(model).generate_until(asked) == expected


@pytest.mark.parametrize("window", [None, 16, 100])
def test_same_replies_with_the_attention_that_a_gpu_uses(window, monkeypatch):
    for module in (attention, slots):
        monkeypatch.setattr(module, "has_fused_kernel", lambda *_: False)
    model, asked = tiny_model("mistral", sliding_window=window), generations(prompts(16))
    assert ext(model).generate_until(asked) == stock(model).generate_until(asked)


def test_steps_keep_their_tensors_on_the_models_device(monkeypatch):
    """The meta device stands in for a GPU: it too refuses operands from the CPU."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # It has none.
    model, texts = (
        tiny_model("mistral", sliding_window=16).to("meta"),
        np.arange(40, dtype=np.int32),
    )
    with torch.no_grad(), packed_attention(model):
        SlotStep(prefix := Cache(1, 30), [Feed([5] * 30, 0, True)]).logits(model)
        store, new = Cache(3, 40, prefix), [Feed([5] * 20, 0, True), Feed([6], 9, True, donor=0)]
        SlotStep(store, new).logits(model)
        store.move([1], [0])
        feeds = [Feed([5, 6], 10, outputs=2), Feed([5], 10), Feed([7] * 12, 0, True)]
        assert SlotStep(store, feeds).logits(model).shape == (4, 400)
        rows = [Continuation(texts[:end], texts[:3]) for end in (20, 40)]
        assert [own.shape for own in reply_logits(model, rows, False, 16)] == [(3, 400)] * 2


def test_a_window_that_only_the_mask_applies_takes_the_plain_path():
    model = tiny_model("gemma3_text", sliding_window=16, **_MIXED)
    model.model.layers[0].self_attn.sliding_window = None
    assert not packed_bytes_per_token(model)


def test_only_requests_past_the_rotary_limit_take_the_plain_path():
    factors = {"short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
    rope = {"rope_type": "longrope", "rope_theta": 1e4, **factors}
    model = tiny_model("phi3", original_max_position_embeddings=100, rope_parameters=rope)
    lm, texts = warm(ext(model)), ["z" * 80 + "q", "z" * 80 + "j", "x" * 99]
    with counting(model) as passes:
        replies = lm.generate_until(generations(texts, max_gen_toks=4))
    assert passes[:2] == [80, 2]
    assert replies == stock(model).generate_until(generations(texts, max_gen_toks=4))


def test_new_rows_add_no_operations_to_a_step():
    model = tiny_model()

    def operations(rows):
        feeds = [Feed([5 + row] * (20 + row % 3), 0, is_new=True) for row in range(rows)]
        with torch.no_grad(), packed_attention(model), torch.profiler.profile() as profile:
            SlotStep(Cache(rows, 22), feeds).logits(model)
        return sum(event.cpu_parent is None for event in profile.events())

    assert operations(4) == operations(64)


def test_a_guess_is_made_only_where_it_pays():
    rng, guesser = random.Random(0), drafts.Drafts(step_cost=24)
    for _ in range(300):  # A context's sequel comes again one time in four.
        guesser.learn([rng.randrange(4) for _ in range(9)], 0)
    reply = [[1, 2, 3]]
    assert guesser.guess(reply, [9]) != [[]]
    assert guesser.guess(reply * 64, [9] * 64) == [[]] * 64
    for _ in range(20):
        guesser.learn(list(range(10, 40)), 0)
    assert guesser.guess([list(range(10, 20))] * 64, [3] * 64) == [[20, 21, 22]] * 64


def test_encoder_decoder_takes_the_plain_path():
    torch.manual_seed(0)
    shape = {"d_model": 16, "d_ff": 24, "d_kv": 4, "num_heads": 2, "num_layers": 2}
    tokens = {"vocab_size": 400, "decoder_start_token_id": 1, "pad_token_id": 1, "eos_token_id": 0}
    config = T5Config(**shape, **tokens, initializer_factor=5.0)
    model, asked = AutoModelForSeq2SeqLM.from_config(config).eval(), generations(prompts(4))
    # lm-eval lets such a model run past max_gen_toks by the length of the prompt.
    expected = stock(model).generate_until(generations(prompts(4), max_length=13))
    assert ext(model).generate_until(asked) == expected
    assert len(set(expected)) > 1


@pytest.mark.parametrize(
    ("own", "settings", "arguments"),
    [
        ({"repetition_penalty": 1.8, "do_sample": True, "top_k": 5}, {}, {}),
        ({"eos_token_id": list(range(0, 400, 9))}, {}, {}),
        ({}, {"no_repeat_ngram_size": 1, "min_new_tokens": 5}, {"max_batch_size": 1}),
        ({}, {"num_beams": 2}, {"max_batch_size": 1}),
        ({}, {"do_sample": True, "temperature": 0.5, "top_k": 1}, {}),
        ({}, {}, {"max_length": 100}),
        ({}, {"max_length": 730}, {}),
        ({}, {}, {"think_end_token": "e"}),
    ],
)
def test_same_replies_under_other_settings(own, settings, arguments):
    model, asked = tiny_model(), generations(prompts(5), **settings)
    model.generation_config.update(**own)
    expected = stock(model, **arguments).generate_until(asked)
    assert ext(model, **arguments).generate_until(asked) == expected


def test_a_shared_prefix_and_a_repeated_request_are_computed_once():
    model, stem = tiny_model(), "z" * 500
    lm = warm(ext(model))
    with counting(model) as passes:
        lm.generate_until(generations([stem + end for end in "qwjkqwjk"], max_gen_toks=3))
    assert sum(passes) <= 500 + 4 * 3


def test_repeated_samples_share_a_prefill_and_follow_the_models_distribution():
    model, prompt = tiny_model(), "z" * 200
    lm, tokenizer = warm(ext(model)), tiny_tokenizer()
    torch.manual_seed(0)
    with counting(model) as passes:
        settings = {"do_sample": True, "temperature": 0.8, "top_k": 0, "max_gen_toks": 1}
        drawn = Counter(lm.generate_until(generations([prompt] * 1000, **settings)))
    assert sum(passes) == 199 + 1000
    logits = model(tokenizer(prompt, return_tensors="pt").input_ids).logits[0, -1]
    expected = Counter()
    for token, chance in enumerate((logits / 0.8).softmax(-1).tolist()):
        expected[tokenizer.decode([token], skip_special_tokens=True)] += chance
    for text, chance in expected.most_common(3):
        assert drawn[text] / 1000 == pytest.approx(chance, abs=0.05)


def test_a_predictable_reply_takes_few_steps():
    model = tiny_model()
    lm = warm(ext(model, declaring(BiasLogits(tiny_tokenizer()("z").input_ids, 99.0))))
    with counting(model) as passes:
        assert lm.generate_until(generations(["a"], max_gen_toks=100)) == ["z" * 100]
    assert len(passes) < 20


@pytest.mark.parametrize("modifier", [[], [load_modifier("answer_format")]])
def test_right_and_wrong_drafts_leave_replies_as_they_were(modifier, monkeypatch):
    model = tiny_model(initializer_range=0.1)
    model.generation_config.repetition_penalty = 1.05
    few_tokens = declaring(BiasLogits(tiny_tokenizer()("z q1").input_ids, 3.0))
    doc = {"answer_schema": {"type": "array", "items": {"enum": ["zq", "q z", "1"]}, "minItems": 9}}
    asked = generations(prompts(9), doc, max_gen_toks=60)

    def run():
        with counting(model) as passes:
            return ext(model, few_tokens, *modifier, max_batch_size=3).generate_until(asked), passes

    replies, passes = run()
    monkeypatch.setattr(drafts, "MAX_DRAFT", 0)
    expected, plain_passes = run()
    assert replies == expected
    assert len(passes) < len(plain_passes)
    assert sum(passes) > sum(plain_passes)


def test_a_long_reply_does_not_hold_up_the_others(monkeypatch):
    monkeypatch.setattr(drafts, "MAX_DRAFT", 0)
    model = tiny_model()
    lm = warm(ext(model, declaring(MaskLogits([0])), max_batch_size=2))
    short = generations([f"b{letter}" for letter in "bcdf"], max_gen_toks=10)
    with counting(model) as passes:
        lm.generate_until(generations(["a" * 2], max_gen_toks=19) + short)
    assert len(passes) == 30


def test_forced_tokens_take_no_step():
    model = tiny_model()
    lm = warm(ext(model, load_modifier("answer_format")))
    properties = {"a rather long key": {"enum": [1, 2]}, "and another": {"enum": [3, 4]}}
    schema = {"properties": properties, "required": list(properties), "type": "object"}
    doc = {"answer_schema": schema | {"additionalProperties": False}}
    with counting(model) as passes:
        (reply,) = lm.generate_until(generations(["Go"], doc, max_gen_toks=99))
    assert reply.startswith('{"a rather long key": ')
    assert len(passes) <= 4 < len(tiny_tokenizer()(reply).input_ids) / 5


def scripted(model, text):
    """A modifier that makes a batch of one say `text`, on the plain path."""
    tokens = iter(tiny_tokenizer()(text).input_ids)

    def force(module, inputs, logits):
        logits[..., next(tokens, 0)] = 1e4

    return declaring(EditModule(lambda m: m.lm_head.register_forward_hook(force)))


@pytest.mark.parametrize(
    ("prompt", "text", "kept"),
    [
        ("Go", "{1: 9, 2: 1} and more", "{1: 9, 2: 1}"),
        ("Go", "<think>{1: 5, 2: 5}</think>{1: 9} more", "<think>{1: 5, 2: 5}</think>{1: 9}"),
        ("Go<think>", "{1: 5, 2: 5}</think>{1: 9} more", "{1: 5, 2: 5}</think>{1: 9}"),
        ("Go", "Maybe {1: 5, 2: 5}, no: {1: 9}.", "Maybe {1: 5, 2: 5}, no: {1: 9}."),
    ],
)
def test_stops_at_a_complete_answer_but_never_inside_reasoning(prompt, text, kept):
    def reply(doc):
        model = tiny_model()
        asked = generations([prompt], doc, max_gen_toks=99)
        return ext(model, scripted(model, text)).generate_until(asked)

    assert reply({"answer_schema": {"type": "object"}}) == [kept]
    assert reply({}) == [text]


def test_a_constraint_waits_for_reasoning_that_the_prompt_opened():
    model = tiny_model()
    lm = ext(model, scripted(model, "Hm.</think>no"), load_modifier("answer_format"))
    asked = generations(["Go<think>"], {"answer_schema": {"const": "yes"}}, max_gen_toks=99)
    assert lm.generate_until(asked) == ['Hm.</think>"yes"']


def test_a_failure_leaves_the_model_as_it_was():
    model = tiny_model()
    lm = warm(ext(model, declaring(AddUnits(Site.residual(0), 1.0))))
    asked = generations(prompts(3))
    expected = stock(model).generate_until(asked)
    with model.lm_head.register_forward_hook(lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        lm.generate_until(asked)
    assert stock(model).generate_until(asked) == expected


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=8), min_size=1), st.integers(1, 9))
def test_prefix_groups_hold_each_prompt_once_and_really_share(lists, worthwhile):
    arrays = [np.array(tokens, np.int32) for tokens in lists]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prefixes, "MIN_SAVED_TOKENS", worthwhile)
        groups = list(prefixes.prefix_groups(arrays))
    assert sorted(index for _, members in groups for index in members) == list(range(len(lists)))
    for length, members in groups:
        assert len({tuple(lists[index][:length]) for index in members}) == 1
        assert all(len(lists[index]) > length for index in members)


def test_each_long_prefix_gets_a_group():
    arrays = [np.array([7] * 20 + [n % 2] * 500 + [n, n], np.int32) for n in range(20)]
    assert [(n, len(members)) for n, members in prefixes.prefix_groups(arrays)] == [(520, 10)] * 2


@pytest.mark.real_model
def test_same_replies_on_a_real_model():
    lm = ExtLM(pretrained="HuggingFaceTB/SmolLM2-135M-Instruct", dtype="float32")
    # Through its chat template this model ends its turn at once, which would prove nothing.
    settings = {"limit": 3, "gen_kwargs": {"max_gen_toks": 16}}
    expected = replies_of(evaluate(lm.base, **settings))
    assert all(expected)
    assert replies_of(evaluate(lm, **settings)) == expected


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_attention_over_a_prefix_is_as_near_float32_as_the_stock_models(dtype):
    """Qwen2's keys have a large bias, which every score shares and a softmax takes off again."""
    model = tiny_model("qwen2", initializer_range=0.1, rope_parameters={"rope_theta": 1e30})
    for layer in model.model.layers:
        layer.self_attn.k_proj.bias.data[3::4] = 200
        layer.self_attn.q_proj.bias.data[3::4] = 8
    tokens = torch.randint(2, 400, (1, 90), generator=torch.Generator().manual_seed(0))
    ids = tokens[0].tolist()
    with torch.no_grad():
        theirs = model.to(dtype)(tokens).logits[0, 61:]
        with packed_attention(model):
            SlotStep(prefix := Cache(1, 60), [Feed(ids[:60], 0, is_new=True)]).logits(model)
            store = Cache(1, 30, prefix)
            SlotStep(store, [Feed(ids[60:61], 0, is_new=True)]).logits(model)
            ours = SlotStep(store, [Feed(ids[61:], 1, outputs=29)]).logits(model)
        exact = model.float()(tokens).logits[0, 61:]
    assert (ours - exact).abs().mean() <= 1.05 * (theirs - exact).abs().mean()


def test_a_byte_fallback_tokenizer_stops_and_decodes_as_in_the_stock_model():
    model, tokenizer = tiny_model(), tiny_tokenizer(byte_fallback=True)
    assert tokenizer.tokenize("日")[-3:] == ["<0xE6>", "<0x97>", "<0xA5>"]
    asked = generations(
        [f"日本 {prompt}" for prompt in prompts()], until=[" ", "e"], max_gen_toks=30
    )
    lm = HFLM(model, tokenizer=tokenizer)
    assert ExtLM(lm).generate_until(asked) == lm.generate_until(asked)
