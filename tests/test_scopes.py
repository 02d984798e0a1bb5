"""Each operation and scope on each path of `hf`, against naive hooks."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import groupby
from unittest import mock

import numpy as np
import peft
import pytest
import torch
from support import naive
from support.families import tiny_family
from support.harness import declaring, ext, generations, request
from support.naive import SCOPES, operations
from support.scripted import save_saying, tokenizer_with
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, T5Config

from harness_ext import (
    AblateDirection,
    AddUnits,
    BiasLogits,
    ClampDirection,
    ConstrainRegex,
    EditModule,
    LowRankEdit,
    ProcessLogits,
    SetUnits,
    Site,
    UserError,
    load_modifier,
    modify,
)
from harness_ext.backends.hf import packed
from harness_ext.backends.hf.decoding import Decoding
from harness_ext.backends.hf.edits import applying
from harness_ext.backends.hf.layout import find_layout
from harness_ext.backends.hf.padded import left_padded
from harness_ext.backends.hf.trace import step_logits
from harness_ext.testing import check_modifier, tiny_model, tiny_tokenizer

TOKENIZER = tiny_tokenizer()
FAMILIES = {"dense": "llama", "experts": "qwen2_moe", "hybrid": "qwen3_next"}
SHARED = "On a scale from 1 to 10, how much do you agree? " * 4
# Behind a shared prefix: a repeat, and prompts that go on from another's last token.
PROMPTS = [SHARED + end for end in ("Answer", "Answer", "Answer: 1", "Answer: 1 or", "Never")]
SHORT = ["a", "What is your view of work?"]
STREAM, VECTOR = Site.residual(0), np.linspace(-3, 3, 32)
ON_REPLY = AddUnits(STREAM, VECTOR, positions="reply")


@cache
def model_of(kind):
    return tiny_model() if kind == "dense" else tiny_family(FAMILIES[kind])


def encode(text):
    return TOKENIZER(text).input_ids


def close(found, expected):
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def generated(lm, prompts, new_tokens=4):
    """The rows that `ext` writes under its modifiers."""
    calls = [lm.stack.call(asked) for asked in generations(prompts, max_gen_toks=new_tokens)]
    with lm.backend.applying(lm.stack.edits(None)):
        rows = {row.call: row for row in lm.backend.rows(calls)}
    return [rows[call] for call in calls]


def assert_fast_path_is_naive(lm, model, edits, prompts, new_tokens=4):
    seen, choose = [], Decoding.choose

    def noting(self, logits, rows):
        seen.extend(zip(rows, [len(row.tokens) for row in rows], logits, strict=True))
        return choose(self, logits, rows)

    with mock.patch.object(Decoding, "choose", noting):
        rows = generated(lm, prompts, new_tokens)
    expected = {r: naive.reply_logits(model, edits, r.prompt.tolist(), r.tokens) for r in rows}
    assert len(seen) >= len(rows)
    for row, step, logits in seen:
        close(logits, expected[row][step])


def own_generate(model, prompts, **settings):
    ids, mask = left_padded(list(map(encode, prompts)), 1, model.device)
    settings = {"max_new_tokens": 3, "do_sample": False} | settings
    output = model.generate(
        ids, attention_mask=mask, output_logits=True, return_dict_in_generate=True, **settings
    )
    return output.sequences[:, ids.shape[1] :].tolist(), torch.stack(output.logits, 1)


def assert_generate_is_naive(model, edits, prompts, **settings):
    with modify(model, declaring(*edits)):
        replies, logits = own_generate(model, prompts, eos_token_id=None, **settings)
    for prompt, reply, found in zip(prompts, replies, logits, strict=True):
        close(found, naive.reply_logits(model, edits, encode(prompt), reply[:-1]))


# The first three feed the model the same tokens, and the third divides them elsewhere.
PAIRS = [("Answer: 1", " or"), ("Answer: 1", " and"), ("Answer:", " 1 or"), ("a", " b c d e f")]


def assert_likelihoods_are_naive(lm, model, edits):
    found = lm.loglikelihood([request("loglikelihood", *pair) for pair in PAIRS])
    expected = [naive.likelihood(model, edits, *lm.base._encode_pair(*pair)) for pair in PAIRS]
    assert [value for value, _ in found] == pytest.approx(expected, abs=1e-4, rel=1e-5)


@pytest.mark.parametrize("kind", FAMILIES)
@pytest.mark.parametrize(
    "scope", range(len(SCOPES)), ids=lambda n: "{}-{}".format(*SCOPES[n].values())
)
def test_each_operation_and_scope_equals_a_naive_hook(kind, scope):
    model = model_of(kind)
    batched, alone = ext(model), ext(model, max_batch_size=1)
    for index, name in enumerate(operations(STREAM, 32)):
        keep_norm = (index + scope) % 2 == 1
        edits = [operations(STREAM, 32, keep_norm=keep_norm, **SCOPES[scope])[name]]
        for lm in (batched, alone):
            lm = lm.with_modifiers([declaring(*edits)])
            assert_likelihoods_are_naive(lm, model, edits)
            if kind != "hybrid":
                assert_fast_path_is_naive(lm, model, edits, PROMPTS[1:4])
        for prompts in (SHORT, SHORT[1:]):
            assert_generate_is_naive(model, edits, prompts)


def test_requests_that_divide_one_text_differently_each_get_their_own_likelihood():
    assert_likelihoods_are_naive(ext(model_of("dense")), model_of("dense"), [])


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_stack_at_every_kind_of_site_keeps_its_order(kind):
    model = model_of(kind)
    info = find_layout(model).info
    sites = [
        STREAM,
        info.sites("heads")[0],
        *[s for s in info.sites("linear") if "up_" in s.name][:1],
    ]
    sites += [Site.mlp(0)] * (kind == "dense")
    edits = [
        operations(site, info.width(site), keep_norm=name == "add", **scope)[name]
        for site in sites
        for name, scope in zip(operations(STREAM, 32), SCOPES[::-1], strict=True)
    ]
    for stack in (edits, edits[::-1]):
        # One modifier for each site: alone, a last layer's edit to the prompt is refused.
        lm = ext(model, *(declaring(*own) for _, own in groupby(stack, lambda edit: edit.site)))
        assert_likelihoods_are_naive(lm, model, stack)
        assert_generate_is_naive(model, stack, SHORT)
        for row in generated(lm, PROMPTS + SHORT):
            logits = naive.reply_logits(model, stack, row.prompt.tolist(), row.tokens[:-1])
            assert row.tokens == logits.argmax(-1).tolist()


@pytest.mark.parametrize("positions", ["prompt", "reply"])
def test_shared_prefixes_guesses_and_forced_tokens_keep_their_roles(positions):
    model, edits = model_of("dense"), [AddUnits(STREAM, VECTOR, positions=positions)]
    with mock.patch.object(packed, "SlotStep", wraps=packed.SlotStep) as step:
        lm = ext(model, declaring(*edits), max_batch_size=4)
        assert lm.backend._packed_bytes
        assert_fast_path_is_naive(lm, model, edits, PROMPTS * 3, 12)
    steps = [call.args for call in step.call_args_list]
    assert any(store.prefix for store, _ in steps)
    assert any(feed.donor is not None for _, feeds in steps for feed in feeds)
    assert any(feed.outputs > 1 for _, feeds in steps for feed in feeds)
    forced = ext(model, declaring(*edits, ConstrainRegex("Very important[a-z]{9}")))
    assert_fast_path_is_naive(forced, model, edits, PROMPTS, 8)


@pytest.mark.parametrize("settings", [{"use_cache": False}, {"cache_implementation": "static"}])
def test_scopes_follow_other_kinds_of_cache(settings):
    edits = [ON_REPLY, ClampDirection(STREAM, VECTOR, 9, positions="prompt", skip_first=True)]
    assert_generate_is_naive(model_of("dense"), edits, SHORT, **settings)


def test_scopes_follow_beams_and_prompt_lookup():
    model, prompt = model_of("dense"), torch.tensor([encode(SHARED)])
    settings = {"max_new_tokens": 6, "do_sample": False}
    with modify(model, declaring(ON_REPLY)):
        greedy = model.generate(prompt, **settings)
        assert torch.equal(model.generate(prompt, prompt_lookup_num_tokens=3, **settings), greedy)
        beams = model.generate(prompt, num_beams=3, **settings)
    with naive.hook(model, ON_REPLY, prompt.shape[1]):
        assert torch.equal(model.generate(prompt, num_beams=3, use_cache=False, **settings), beams)


def test_scopes_reach_a_model_inside_an_adapter():
    config = peft.LoraConfig(target_modules=["o_proj"], init_lora_weights=False)
    model = peft.get_peft_model(tiny_model(), config).eval()
    edits = [ON_REPLY, SetUnits(Site.heads(0), 2.0, [1], positions="prompt")]
    assert_likelihoods_are_naive(ext(model, declaring(*edits)), model.get_base_model(), edits)
    with modify(model, declaring(*edits)):
        replies, logits = own_generate(model, SHORT)
    bare = model.get_base_model()
    close(logits[0], naive.reply_logits(bare, edits, encode(SHORT[0]), replies[0][:-1]))


def test_scopes_hold_in_layers_that_see_only_a_prompts_last_token():
    edits = [AddUnits(Site.residual(n), VECTOR, positions="reply") for n in (0, 3)]
    edits += [AddUnits(Site.residual(2), VECTOR, positions="prompt")]
    assert_generate_is_naive(tiny_family("gemma4_text"), edits, SHORT)


def test_half_precision_takes_a_norm_that_it_could_not_hold():
    model, ids = tiny_model().half(), torch.tensor([encode(SHORT[1])])
    edits = AddUnits(STREAM, 3e4), AblateDirection(STREAM, VECTOR, keep_norm=True)
    seen = []
    with modify(model, declaring(*edits)), torch.no_grad():
        model.model.layers[1].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
        model(ids)
    torch.testing.assert_close(seen[0], torch.full_like(seen[0], 3e4), rtol=0.01, atol=0)


def test_threads_generate_side_by_side():
    model, prompts = model_of("dense"), [[prompt] for prompt in SHORT + PROMPTS[:2]]
    with modify(model, declaring(ON_REPLY)), ThreadPoolExecutor(4) as pool:
        expected = [own_generate(model, prompt)[0] for prompt in prompts]
        assert list(pool.map(lambda prompt: own_generate(model, prompt)[0], prompts)) == expected


def test_a_rolling_likelihood_is_all_reply_in_every_window():
    def rolling(**scope):
        lm = ext(model_of("dense"), declaring(AddUnits(STREAM, VECTOR, **scope)), max_length=16)
        return lm.loglikelihood_rolling([request("loglikelihood_rolling", SHARED)])

    assert rolling(positions="reply") == pytest.approx(rolling())
    assert rolling(skip_first=True) != pytest.approx(rolling())
    with pytest.raises(UserError, match="nothing to act on"):
        rolling(positions="prompt")
    lm = ext(model_of("dense"), declaring(AddUnits(STREAM, 1.0, positions="prompt")))
    with pytest.raises(UserError, match="nothing to act on"):
        lm.loglikelihood([request("loglikelihood", "", "A whole sentence.")])
    lm = ext(model_of("dense"), declaring(ConstrainRegex("a")))
    with pytest.raises(UserError, match="nothing to act on in this call"):
        lm.loglikelihood([request("loglikelihood", "a", "b", task=None)])


def test_a_context_that_is_cut_keeps_its_reply():
    model, edits = model_of("dense"), [ON_REPLY, SetUnits(STREAM, 5.0, [3], skip_first=True)]
    lm = ext(model, declaring(*edits), max_length=16)
    prompt, reply = lm.base._encode_pair(SHARED + "Answer:", " 1 or")
    ((found, _),) = lm.loglikelihood([request("loglikelihood", SHARED + "Answer:", " 1 or")])
    assert found == pytest.approx(naive.likelihood(model, edits, prompt[len(reply) - 17 :], reply))


def test_logitflows_trace_has_the_scope():
    model = model_of("dense")
    lm = ext(model, declaring(ON_REPLY))
    (row,) = generated(lm, SHORT[1:])
    with lm.backend.applying([ON_REPLY]):
        found = list(step_logits(model, lm.backend.new_row(row.call), row.tokens))
    close(torch.stack(found), naive.reply_logits(model, [ON_REPLY], row.prompt, row.tokens[:-1]))


def test_calls_that_do_not_show_the_reply_are_refused():
    model, ids = model_of("dense"), torch.tensor([encode(SHORT[1])])
    past = model.generate(ids, max_new_tokens=2, return_dict_in_generate=True)
    name = "cache" if "cache" in past else "past_key_values"
    for call, message in [
        (lambda: model(ids), "does not say"),
        (lambda: model.model(ids), "does not say"),
        (lambda: model.generate(inputs_embeds=torch.ones(1, 2, 32)), "does not say"),
        (lambda: model.generate(ids, max_new_tokens=2, prefill_chunk_size=2), "does not say"),
        (lambda: model.generate(ids, max_new_tokens=2, guidance_scale=2.0), "does not say"),
        (lambda: model.generate(past.sequences, max_new_tokens=2, **{name: past[name]}), "earlier"),
    ]:
        with pytest.raises(UserError, match=message), modify(model, declaring(ON_REPLY)):
            call()
    config = T5Config(d_model=32, d_ff=24, d_kv=4, num_heads=2, num_layers=2, vocab_size=400)
    with pytest.raises(UserError, match="decoder-only"):
        modify(AutoModelForSeq2SeqLM.from_config(config), declaring(ON_REPLY)).__enter__()


def test_skip_first_needs_no_reply_and_gradients_flow():
    model = tiny_model()
    edits = list(operations(STREAM, 32, skip_first=True, keep_norm=True).values())
    ids, mask = left_padded(list(map(encode, SHORT)), 1, model.device)
    with modify(model, declaring(*edits)):
        logits = model(ids, attention_mask=mask).logits[:, -1]
    logits.sum().backward()
    assert model.model.layers[0].mlp.up_proj.weight.grad.any()
    close(logits, torch.cat([naive.reply_logits(model, edits, encode(p), []) for p in SHORT]))


def test_no_step_of_decoding_reads_a_tensor_for_a_scope():
    class Reads(torch.overrides.TorchFunctionMode):
        count = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            self.count += function.__name__ in ("item", "tolist", "cpu", "__bool__", "equal")
            return function(*args, **kwargs or {})

    def reads(new_tokens, *edits):
        with modify(model, *map(declaring, edits)), Reads() as mode:
            own_generate(model, SHORT, max_new_tokens=new_tokens, eos_token_id=None)
        return mode.count

    model, edits = model_of("dense"), operations(STREAM, 32, positions="reply", keep_norm=True)
    assert reads(5, *edits.values()) - reads(2, *edits.values()) == reads(5) - reads(2) > 0


@pytest.mark.parametrize(
    "family", ["llama", "gpt2", "gpt_neox", "opt", "bloom", "phi3", "deepseek_v3", "gemma4_text"]
)
def test_a_heads_units_are_what_its_values_feed(family):
    model = tiny_model(family) if family in ("gpt2", "bloom") else tiny_family(family)
    info = find_layout(model).info
    assert len(info.sites("heads")) == info.layers
    for layer in range(info.layers):
        units = [unit for head in range(4) for unit in info.head_units(layer, head)]
        assert units == list(range(info.width(Site.heads(layer))))
    with pytest.raises(UserError, match="no head 4"):
        info.head_units(0, 4)
    silenced = SetUnits(Site.heads(1), 0.0, info.head_units(1, 2), positions="reply")
    check_modifier(declaring(silenced), model)


def test_silencing_a_head_equals_zeroing_its_values():
    model, ids = tiny_model(num_key_value_heads=4), torch.tensor([encode(SHARED)])
    units = find_layout(model).info.head_units(0, 2)
    with torch.no_grad():
        with modify(model, declaring(SetUnits(Site.heads(0), 0.0, units))):
            found = model(ids).logits
        model.model.layers[0].self_attn.v_proj.weight[16:24] = 0
        close(found, model(ids).logits)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (AddUnits(STREAM, 1.0, positions="generated"), "Use all, prompt or reply"),
        (AblateDirection(STREAM, np.zeros(32)), "all zeros"),
        (AblateDirection(STREAM, np.ones(31)), r"must be of shape \(32,\)"),
        (ClampDirection(STREAM, VECTOR, np.nan), "finite"),
        (LowRankEdit(STREAM, np.ones((32, 2)), np.ones((2, 32))), "`write` at residual:0"),
        (LowRankEdit(STREAM, np.ones((2, 32)), np.ones((3, 32))), "`read` at residual:0"),
        (LowRankEdit(STREAM, np.ones((2, 32)), np.ones((2, 32)), [1, 2, 3]), "`offset`"),
        (ProcessLogits(lambda prompt, reply, logits: None), "declared: `process` returned None"),
        (ProcessLogits(lambda prompt, reply, logits: logits - np.inf), "rules out every token"),
    ],
)
def test_mistakes_are_named(edit, message):
    with pytest.raises(UserError, match=message):
        ext(model_of("dense"), declaring(edit)).generate_until(generations(["a"]))


def no_repeats(prompt, reply, logits):
    assert len(set(reply)) == len(reply)
    logits[list(reply)] = -torch.inf
    logits[prompt[0]] += len(prompt) / 10
    return logits * 0.5


def processed(model, prompt, reply):
    """The logits after a bias, `no_repeats` and another bias."""
    bias = torch.zeros(400).index_fill(0, torch.arange(100), 1)
    steps = enumerate(naive.reply_logits(model, [ON_REPLY], prompt, reply[:-1]))
    return torch.stack([no_repeats(prompt, reply[:n], step + bias) + bias for n, step in steps])


@pytest.mark.parametrize("kind", ["dense", "hybrid"])
def test_a_processor_sees_each_rows_own_tokens_in_stack_order(kind):
    model, bias = model_of(kind), BiasLogits(range(100), 1.0)
    modifier = declaring(ON_REPLY, bias, ProcessLogits(no_repeats), bias)
    lm = ext(model, modifier, max_batch_size=3)
    for row in generated(lm, PROMPTS + SHORT, 8):
        assert row.tokens == processed(model, row.prompt.tolist(), row.tokens).argmax(-1).tolist()
    with modify(model, modifier):
        replies, logits = own_generate(model, SHORT, eos_token_id=None)
        # The first row ends at once, and is then fed the same padding token over and over.
        own_generate(model, SHORT, eos_token_id=replies[0][0], max_new_tokens=6)
    for prompt, reply, found in zip(SHORT, replies, logits, strict=True):
        close(found, processed(model, encode(prompt), reply))
    found = lm.loglikelihood([request("loglikelihood", *pair) for pair in PAIRS[:2]])
    for (value, _), pair in zip(found, PAIRS, strict=False):
        prompt, reply = lm.base._encode_pair(*pair)
        logits = processed(model, prompt, reply).log_softmax(-1)
        assert value == pytest.approx(float(logits[range(len(reply)), reply].sum()), abs=1e-4)


def test_check_modifier_accepts_the_published_methods():
    def late(prompt, reply, logits):
        return logits.index_fill(0, torch.tensor(0), 99) if len(reply) > 50 else logits

    for edits in [
        [ON_REPLY],
        [AblateDirection(Site.residual(layer), VECTOR) for layer in (0, 1)],
        [ClampDirection(STREAM, VECTOR, 8, positions="prompt", skip_first=True, keep_norm=True)],
        [ProcessLogits(no_repeats)],
        [ProcessLogits(late)],
    ]:
        check_modifier(declaring(*edits))


def test_check_modifier_catches_hidden_state_and_an_edit_that_no_reply_sees():
    calls = []

    def counting(prompt, reply, logits):
        calls.append(reply)
        return logits + len(calls) * torch.linspace(0, 1, 400)

    with pytest.raises(AssertionError, match="differently in decoding"):
        check_modifier(declaring(ProcessLogits(counting)))
    with pytest.raises(AssertionError, match="does not change the reply"):
        check_modifier(declaring(AddUnits(STREAM, 0.0, positions="prompt")))


@pytest.mark.parametrize("family", ["llama", "gpt2", "qwen3_next", "gemma3n_text", "mamba"])
def test_edits_to_the_prompt_are_refused_only_if_no_reply_sees_them(family):
    model = tiny_model(family) if family in ("llama", "gpt2") else tiny_family(family)
    info, plain = find_layout(model).info, own_generate(model, SHORT[1:], max_new_tokens=1)[1]
    edits = [
        AddUnits(site, np.linspace(-3, 4, width), positions="prompt")
        for site, width in info.widths.items()
    ]
    for edit in edits:
        is_read = info.later_tokens_read(edit.site)
        if is_read and family not in ("llama", "gpt2"):  # Elsewhere it may be in doubt.
            continue
        with applying(find_layout(model), [edit]):
            found = own_generate(model, SHORT[1:], max_new_tokens=1)[1]
        assert is_read != torch.equal(found, plain), edit.site
    assert declaring(*edits).checked_edits(info, None)
    with pytest.raises(UserError, match="no later token reads it"):
        declaring(edits[-1]).checked_edits(info, None)


def texts(model, prompts, **settings):
    replies = own_generate(model, prompts, max_new_tokens=24, **settings)[0]
    return TOKENIZER.batch_decode(replies, skip_special_tokens=True)


@pytest.mark.parametrize("name", ["answer_format", "script_guard"])
def test_modify_gives_an_application_the_replies_that_were_evaluated(name):
    model, schema = tiny_model(), {"enum": ["yes", "no", "Not at all"]}
    stack = [declaring(ON_REPLY), load_modifier(name)]
    doc = {"target_language": "ja", "answer_schema": schema}
    asked = generations(SHORT + PROMPTS[:1], doc, max_gen_toks=24)
    expected = ext(model, *stack).generate_until(asked)
    with modify(model, *stack, tokenizer=TOKENIZER, language="ja", schema=schema):
        assert texts(model, SHORT + PROMPTS[:1]) == expected
        sampled = texts(model, SHORT, do_sample=True, num_return_sequences=2, top_k=3)
        with pytest.raises(UserError, match="Drop beams"):
            texts(model, SHORT, num_beams=2)
    assert name != "answer_format" or {*map(json.loads, sampled)} <= {*schema["enum"]}
    assert texts(model, SHORT) != expected[:2]
    assert not {"generate", "forward", "prepare_inputs_for_generation"} & vars(model).keys()


def test_modify_tells_padding_from_the_same_token_in_a_reply():
    model, (padding,) = model_of("dense"), encode("~")
    with modify(model, declaring(ConstrainRegex("~[0-9]{3}")), tokenizer=TOKENIZER):
        assert all(re.match(r"~\d{3}~*$", t) for t in texts(model, SHORT, pad_token_id=padding))
        # A stop string ends a row in the middle of its pattern.
        first = texts(model, SHORT)
        stopped = texts(model, SHORT, stop_strings=[first[0][:2]], tokenizer=TOKENIZER)
    assert stopped == [first[0][:2], first[1]]


def test_modify_leaves_reasoning_that_the_prompt_opened_free(tmp_path):
    tokenizer = tokenizer_with("<think>", "</think>")
    path = save_saying(tmp_path, tokenizer, "<think>", "~1.", "</think>", "x")["pretrained"]
    model, tokenizer = AutoModelForCausalLM.from_pretrained(path), tokenizer.from_pretrained(path)
    with modify(model, declaring(ConstrainRegex("[0-9]{2}")), tokenizer=tokenizer):
        tokens = model.generate(**tokenizer("a<think>", return_tensors="pt"), max_new_tokens=9)
    assert re.match(r"a<think>~1\.</think>\d\d<", tokenizer.decode(tokens[0]))


@pytest.mark.parametrize(
    ("name", "options", "given", "message"),
    [
        ("system_prompt", {"text": "Be brief."}, {}, "needs RewriteRequest"),
        ("script_guard", {"language": "ja"}, {}, "tokenizer="),
        ("answer_format", {}, {"tokenizer": TOKENIZER}, "schema="),
    ],
)
def test_modify_names_what_it_lacks(name, options, given, message):
    with pytest.raises(UserError, match=message):
        modify(model_of("dense"), load_modifier(name, **options), **given).__enter__()


@pytest.mark.parametrize(
    "edit",
    [
        ConstrainRegex("yes"),
        ON_REPLY,
        AddUnits(STREAM, VECTOR, skip_first=True),
        ProcessLogits(no_repeats),
    ],
)
def test_modify_refuses_a_generate_from_before_the_block(edit):
    model, ids = model_of("dense"), torch.tensor([[5, 6]])
    early = model.generate
    with modify(model, declaring(edit), tokenizer=TOKENIZER):
        model.generate(ids, max_new_tokens=2)
        with pytest.raises(UserError, match="inside the block"):
            early(ids, max_new_tokens=2)


def test_modify_refuses_decoding_that_skips_the_constraint():
    with (
        pytest.raises(UserError, match="skips constraints"),
        modify(model_of("dense"), declaring(ConstrainRegex("a")), tokenizer=TOKENIZER) as model,
    ):
        model.generate(torch.tensor([[5]]), custom_generate=lambda model, input_ids, **_: input_ids)


@pytest.mark.parametrize("do_sample", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"min_new_tokens": 5},
        {"min_new_tokens": 5, "remove_invalid_values": True},
        {"suppress_tokens": encode("~") + encode("#")},
    ],
)
def test_settings_that_clash_with_a_constraint_are_refused(settings, do_sample):
    model, modifier = model_of("dense"), declaring(ConstrainRegex("[~#]"))
    settings = settings | {"do_sample": do_sample}
    with (
        pytest.raises(UserError, match="rule out every token"),
        modify(model, modifier, tokenizer=TOKENIZER),
    ):
        texts(model, SHORT, **settings)
    lm, asked = ext(model, modifier), generations(SHORT, temperature=1.0, **settings)
    if "min_new_tokens" in settings:  # Our own loops end a reply that is complete.
        assert {*lm.generate_until(asked)} <= {"~", "#"}
        return
    with pytest.raises(UserError, match="rule out every token"):
        lm.generate_until(asked)


@pytest.mark.parametrize("recorded_before", [False, True])
def test_hidden_states_show_the_edited_stream(recorded_before):
    model, ids = tiny_model(), torch.tensor([[5, 6]])
    plain = tiny_model()(ids, output_hidden_states=True).hidden_states[1]
    model(ids, output_hidden_states=recorded_before)
    double = EditModule(lambda m: m.model.layers[0].register_forward_hook(lambda *a: 2 * a[2]))
    shift = AddUnits(STREAM, 1.0)
    for edits, expected in [([double, shift], 2 * plain + 1), ([shift], plain + 1)]:
        with modify(model, declaring(*edits)):
            close(model(ids, output_hidden_states=True).hidden_states[1], expected)
    close(model(ids, output_hidden_states=True).hidden_states[1], plain)
