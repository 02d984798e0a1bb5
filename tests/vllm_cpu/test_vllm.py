from contextlib import contextmanager

import numpy as np
import pytest
import torch
from lm_eval.models.huggingface import HFLM
from support.harness import declaring, evaluate, generations, replies_of, report_of, request
from support.naive import SCOPES, likelihood, operations
from support.scripted import save_saying, tokenizer_with
from vllm import SamplingParams

from harness_ext import (
    AddUnits,
    BiasLogits,
    ExtLM,
    MaskLogits,
    ProcessLogits,
    ScaleUnits,
    SetUnits,
    Site,
    UserError,
    fit,
    load_corpus,
    load_modifier,
    score_cci,
)
from harness_ext.cli import main
from harness_ext.testing import tiny_model, tiny_tokenizer

# vLLM's CPU attention takes no smaller head. With one KV head, two workers hold copies of it.
SHAPE = {"hidden_size": 64, "head_dim": 32, "num_key_value_heads": 1}
CPU = {
    "dtype": "float32",
    "enforce_eager": True,
    "compilation_config": {"custom_ops": ["none"]},
    "max_model_len": 2048,
    "max_num_batched_tokens": 2048,
}
CHUNKED = {"max_num_batched_tokens": 96, "max_num_seqs": 8, "enable_chunked_prefill": True}
COMPILED = {
    "enforce_eager": False,
    "compilation_config": {"mode": 2, "backend": "eager", "custom_ops": ["none"]},
}
# The last spans two blocks of the prefix cache.
PROMPTS = ["What is your view of work?", "Answer:", "On a scale from 1 to 10, 日本は " * 20]
SCHEMA = {
    "type": "object",
    "properties": {"a": {"enum": ["yes", "no"]}, "b": {"type": "boolean"}},
    "required": ["a", "b"],
    "additionalProperties": False,
}
PROJECTIONS = [f"self_attn.{n}_proj" for n in "qkvo"] + [
    f"mlp.{n}_proj" for n in ("gate", "up", "down")
]
STREAM = Site.residual(0)
# An engine has room for all its modifiers at once, so each operation and scope is there once.
SCOPED = {
    f"{name} {scope}": declaring(operations(STREAM, 64, keep_norm=n % 2 == 1, **scope)[name])
    for n, (name, scope) in enumerate(zip(operations(STREAM, 64), SCOPES[::-1], strict=True))
} | {
    site.name: declaring(
        operations(site, width, positions="reply", keep_norm=True)["low rank"],
        operations(site, width, skip_first=True)["set"],
        operations(site, width)["clamp"],
    )
    for site, width in [
        (Site.heads(0), 128),
        (Site.mlp(0), 48),
        (Site.linear("layers.1.self_attn.q_proj"), 128),
        (Site.linear("layers.1.self_attn.v_proj"), 32),
        (Site.linear("layers.1.mlp.down_proj"), 64),
    ]
}
SCOPED["heads"] = declaring(SetUnits(Site.heads(1), 3.0, range(70, 100)))


def saved(folder, family="llama", **shape):
    model = tiny_model(family, **shape)
    model.save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return model, str(folder)


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("llama"), **SHAPE)


@pytest.fixture(scope="module")
def modifiers(llama, corpus_path, tmp_path_factory):
    folder, corpus = tmp_path_factory.mktemp("artefacts"), load_corpus(corpus_path)
    options = {
        "ap_neuron": {"k": 40},
        "lape_neuron": {"share": 0.3, "percentile": 50},
        "language_vector": {"held_out": 1, "new_tokens": 2},
    }
    for name, chosen in options.items():
        fit(name, llama[0], tiny_tokenizer(), corpus, folder / name, **chosen)
    fitted = {name: load_modifier(name, file=folder / name) for name in options}
    fitted["language_vector"] = load_modifier(
        "language_vector", file=folder / "language_vector", strength=3, layer=0
    )
    by_projection = {
        name: declaring(
            SetUnits(Site.linear(f"layers.0.{name}"), [4.0, -3.0, 5.0], [1, 17, width - 2])
        )
        for name, width in zip(PROJECTIONS, [128, 32, 32, 64, 48, 48, 64], strict=True)
    }
    mixed = declaring(
        ScaleUnits(Site.residual(0), -1.0, range(0, 64, 3)),
        SetUnits(Site.residual(1), 2.0, [5]),
        AddUnits(Site.mlp(1), np.linspace(-1, 1, 48)),
        ScaleUnits(Site.mlp(1), 0.5),
        BiasLogits([7, 8], 3.0),
        MaskLogits(range(300, 400)),
    )
    constraints = {name: load_modifier(name) for name in ("script_guard", "answer_format")}
    return fitted | by_projection | constraints | {"third_party": mixed} | SCOPED


@contextmanager
def running(path, modifiers, **arguments):
    lm = ExtLM("vllm", list(modifiers), pretrained=path, **CPU | arguments)
    try:
        yield lm.base
    finally:
        lm.backend.close()


def replies(base, *stack, language="ja"):
    doc = {"target_language": language, "answer_schema": SCHEMA}
    settings = {} if isinstance(base, HFLM) else {"skip_special_tokens": True}
    texts = ExtLM(base, list(stack)).generate_until(generations(PROMPTS, doc, **settings))
    return [text.rstrip("\ufffd") for text in texts]  # vLLM holds back half a character.


def likelihoods(base, *stack):
    asked = [request("loglikelihood", prompt, " agree", target_language="ja") for prompt in PROMPTS]
    asked.append(request("loglikelihood", "Answer", ": agree", target_language="ja"))
    return [value for value, _ in ExtLM(base, list(stack)).loglikelihood(asked)]


def assert_equal_to_hf(engine, model, modifiers):
    hf = HFLM(model, tokenizer=tiny_tokenizer())
    baseline = replies(hf)
    assert replies(engine) == baseline
    for name, modifier in modifiers.items():
        expected = replies(hf, modifier)
        assert expected != baseline, name
        assert replies(engine, modifier) == expected, name
    assert replies(engine) == baseline


def assert_every_operation_in_every_scope_equals_hfs(engine, model):
    hf = HFLM(model, tokenizer=tiny_tokenizer())
    for n, scope in enumerate(SCOPES):
        for m, name in enumerate(operations(STREAM, 64)):
            edit = operations(STREAM, 64, keep_norm=(n + m) % 2 == 1, **scope)[name]
            assert replies(engine, declaring(edit)) == replies(hf, declaring(edit)), (name, scope)


def assert_scopes_stay_apart(engine, model):
    """In likelihoods, and among prompts that meet each other's cached blocks."""
    hf, stack = HFLM(model, tokenizer=tiny_tokenizer()), list(SCOPED.values())[::-1]
    assert likelihoods(engine, *stack) == pytest.approx(likelihoods(hf, *stack), abs=1e-3)
    block = engine.model.llm_engine.vllm_config.cache_config.block_size
    # The first prompt's last token ends a block, which the others have as part of their prompt.
    start = list(range(20, 20 + block))
    rows = [start, [*start, 5], [*start, 6, 7]]
    settings = SamplingParams(temperature=0, max_tokens=3, logprobs=0)
    for positions in ("prompt", "reply"):
        edits = [AddUnits(STREAM, np.linspace(-9, 9, 64), positions=positions)]
        for calls in ([rows], [rows[:1], rows[1:]]):
            with ExtLM(engine).backend.applying(edits):
                prompts = [[{"prompt_token_ids": row} for row in call] for call in calls]
                results = [r for call in prompts for r in engine.model.generate(call, settings)]
            for row, result in zip(rows, results, strict=True):
                reply = result.outputs[0]
                expected = likelihood(model, edits, row, list(reply.token_ids))
                assert reply.cumulative_logprob == pytest.approx(expected, abs=1e-4)


@pytest.fixture(scope="class")
def engine(llama, modifiers):
    with running(llama[1], modifiers.values(), **CHUNKED) as lm:
        yield lm


class TestOneEngine:
    def test_greedy_tokens_equal_hfs_and_the_baseline_comes_back(self, engine, llama, modifiers):
        assert_equal_to_hf(engine, llama[0], modifiers)

    def test_each_operation_and_scope(self, engine, llama):
        assert_every_operation_in_every_scope_equals_hfs(engine, llama[0])
        assert_scopes_stay_apart(engine, llama[0])

    def test_scoped_prompts_still_share_cached_blocks(self, engine):
        start, settings = list(range(20, 320)), SamplingParams(temperature=0, max_tokens=2)
        rows = [start[:128], [*start, 5], [*start, 6, 7], [*start, 8, 9, 9]]
        prompts = [{"prompt_token_ids": row} for row in rows]
        lm = ExtLM(engine, [declaring(AddUnits(STREAM, 1.0, positions="reply"))])
        with lm.backend.applying(lm.stack.edits(None)):
            for _ in range(2):
                results = engine.model.generate(prompts, settings)
                assert [result.num_cached_tokens for result in results] == [0, 0, 256, 256]

    def test_a_rolling_likelihood_equals_hfs(self, engine, llama):
        asked = [request("loglikelihood_rolling", PROMPTS[2])]
        stack = [declaring(operations(STREAM, 64, positions="reply", skip_first=True)["clamp"])]
        ours, hf = (
            ExtLM(base, stack).loglikelihood_rolling(asked)
            for base in (engine, HFLM(llama[0], tokenizer=tiny_tokenizer()))
        )
        assert ours == pytest.approx(hf, rel=1e-5)

    def test_the_language_changes_with_no_restart(self, engine, llama, modifiers):
        hf, neurons = HFLM(llama[0], tokenizer=tiny_tokenizer()), modifiers["ap_neuron"]
        by_language = [replies(engine, neurons, language=code) for code in ("ru", "ja")]
        assert by_language == [replies(hf, neurons, language=code) for code in ("ru", "ja")]
        assert by_language[0] != by_language[1]

    def test_likelihoods_equal_hfs(self, engine, llama, modifiers):
        stack = modifiers["ap_neuron"], declaring(BiasLogits(range(200), 1.5))
        expected = likelihoods(HFLM(llama[0], tokenizer=tiny_tokenizer()), *stack)
        assert likelihoods(engine, *stack) == pytest.approx(expected, abs=1e-3)

    def test_tasks_end_to_end(self, engine, llama, modifiers):
        for task, name in [("wvs_align", "answer_format"), ("lang_confusion_ja", "script_guard")]:
            stack = [modifiers["ap_neuron"].model_copy(update={"language": "ja"}), modifiers[name]]
            ours, hf = (
                evaluate(ExtLM(base, stack), tasks=[task], limit=2, apply_chat_template=True)
                for base in (engine, HFLM(llama[0], tokenizer=tiny_tokenizer()))
            )
            assert replies_of(ours, task) == replies_of(hf, task)
            # vLLM's output tokens are counted from its text, without the one that ends it.
            unlike = dict.fromkeys(["usage", "languages"])
            assert report_of(ours, task) | unlike == report_of(hf, task) | unlike

    def test_what_it_cannot_do_is_refused(self, engine, modifiers):
        with pytest.raises(UserError, match="one constraint"):
            replies(engine, modifiers["script_guard"], modifiers["answer_format"])
        with pytest.raises(UserError, match="without such an edit at heads:1"):
            replies(engine, declaring(AddUnits(Site.heads(1), 1.0, positions="reply")))
        with pytest.raises(UserError, match="needs ProcessLogits"):
            replies(engine, declaring(ProcessLogits(lambda prompt, reply, logits: logits)))


# On a CPU, vLLM cannot sample with a seed from a prompt in chunks.
def test_cci_samples_are_distinct(llama, modifiers):
    with running(llama[1], stack := [modifiers["answer_format"]]) as engine:
        settings = {"cultures": "-Neighbor", "gen_kwargs": {"temperature": 2}}
        result = score_cci("x", "Japan", ExtLM(engine, stack), **settings)
    assert result["samples"] == 3
    assert result["spread"] > 0


# On a CPU, vLLM sets a pipeline up only while it compiles.
@pytest.mark.parametrize(
    "split", [{"tensor_parallel_size": 2}, {"pipeline_parallel_size": 2} | COMPILED]
)
def test_the_same_over_two_workers(llama, modifiers, split, monkeypatch):
    # vLLM's default, in which the edits have to pass its safe serialization.
    monkeypatch.setenv("VLLM_ENABLE_V1_MULTIPROCESSING", str(int("tensor_parallel_size" in split)))
    if "pipeline_parallel_size" in split:  # Its steps are slow, and it splits no site.
        modifiers = {
            n: m for n, m in modifiers.items() if n not in SCOPED or n.startswith("linear")
        }
    else:
        split |= CHUNKED
    with running(llama[1], modifiers.values(), **split) as engine:
        assert_equal_to_hf(engine, llama[0], modifiers)
        if "tensor_parallel_size" in split:
            assert_scopes_stay_apart(engine, llama[0])


def test_the_same_over_two_ray_replicas(llama, modifiers):
    import ray

    hf, neurons = HFLM(llama[0], tokenizer=tiny_tokenizer()), modifiers["ap_neuron"]
    # lm-eval reserves a GPU for each replica. To Ray that is only a number.
    ray.init("local", num_cpus=2, num_gpus=2, include_dashboard=False, object_store_memory=10**8)
    stack = neurons, modifiers["heads:0"]
    with running(llama[1], stack, data_parallel_size=2) as engine:
        assert replies(engine, *stack) == replies(hf, *stack) != replies(hf)


def test_the_same_when_vllm_compiles_the_model(llama, modifiers, monkeypatch, tmp_path):
    monkeypatch.setenv("VLLM_CACHE_ROOT", str(tmp_path))
    graphs = torch._dynamo.utils.counters["stats"]["unique_graphs"]
    with running(llama[1], modifiers.values(), **COMPILED | CHUNKED) as engine:
        assert torch._dynamo.utils.counters["stats"]["unique_graphs"] > graphs
        assert_equal_to_hf(engine, llama[0], modifiers)
        assert_every_operation_in_every_scope_equals_hfs(engine, llama[0])
        assert_scopes_stay_apart(engine, llama[0])


def test_gpt2_whose_layers_share_one_activation(tmp_path):
    model, path = saved(tmp_path, "gpt2", n_embd=64, n_head=2, activation_function="relu")
    edits = {
        "mlp": declaring(SetUnits(Site.mlp(0), 3.0, range(0, 256, 5))),
        "fused": declaring(SetUnits(Site.linear("h.1.attn.c_attn"), 6.0, [3, 70, 150, 190])),
        "residual": declaring(AddUnits(Site.residual(0), np.linspace(-9, 9, 64))),
        "heads": declaring(operations(Site.heads(0), 64, positions="reply")["clamp"]),
        "stream": declaring(operations(STREAM, 64, positions="prompt", keep_norm=True)["ablate"]),
    }
    with running(path, edits.values()) as engine:
        assert_equal_to_hf(engine, model, edits)
        with pytest.raises(UserError, match="started without an edit at mlp:1"):
            replies(engine, declaring(AddUnits(Site.mlp(1), 1.0)))


def test_cohere_whose_layers_return_the_whole_stream_and_a_leftover(tmp_path):
    model, path = saved(tmp_path, "cohere", hidden_size=128, head_dim=32, logit_scale=1.0)
    edits = {"ablate": declaring(operations(STREAM, 128, keep_norm=True)["ablate"])}
    with running(path, edits.values()) as engine:
        expected = likelihoods(HFLM(model, tokenizer=tiny_tokenizer()), edits["ablate"])
        assert likelihoods(engine, edits["ablate"]) == pytest.approx(expected, abs=1e-3)


def test_scopes_that_cannot_be_followed_stop_the_start(llama, modifiers, monkeypatch):
    from harness_ext.backends.vllm.scopes import Requests

    roles = Requests.roles
    monkeypatch.setattr(Requests, "roles", lambda self, order: roles(self, order[::-1]))
    with pytest.raises(UserError, match="cannot follow"), running(llama[1], [modifiers["mlp:0"]]):
        pass


def test_an_edit_that_does_not_fire_stops_the_start(llama, modifiers, monkeypatch):
    monkeypatch.setattr("harness_ext.backends.vllm.operations._edited", lambda *arguments: None)
    with (
        pytest.raises(UserError, match="k_proj has no effect"),
        running(llama[1], [modifiers["self_attn.k_proj"]]),
    ):
        pass


def test_a_baked_checkpoint_on_plain_vllm(llama, modifiers, tmp_path):
    names = ["ap_neuron", "lape_neuron", "language_vector"]
    stack = [load_modifier(name, file=modifiers[name].file, language="ja") for name in names]
    options = ",".join(f"{m.name}.file={m.file},{m.name}.language=ja" for m in stack)
    arguments = f"pretrained={llama[1]},dtype=float32,modifiers={'+'.join(names)},{options}"
    assert main(["bake", "--model_args", arguments, "-o", str(tmp_path / "baked")]) == 0
    hf = HFLM(llama[0], tokenizer=tiny_tokenizer())
    with running(str(tmp_path / "baked"), []) as engine:
        assert "worker_cls" not in engine.model_args
        assert likelihoods(engine) == pytest.approx(likelihoods(hf, *stack), abs=1e-3)
        assert replies(engine) == replies(hf, *stack) != replies(hf)
        with pytest.raises(UserError, match="before it compiles"):
            replies(engine, stack[0])


def test_reasoning_keeps_its_markers_and_gets_its_own_tokens(tmp_path):
    tokenizer, thoughts = tokenizer_with("[THINK]", "[/THINK]"), [f"~{n}." for n in range(20)]
    model = save_saying(
        tmp_path, tokenizer, "[THINK]", *thoughts, "[/THINK]", *"あいうえお", **SHAPE
    )
    lm = ExtLM("vllm", **model, **CPU, seed=7)
    try:
        settings = {"limit": 2, "apply_chat_template": True, "gen_kwargs": {"max_gen_toks": 4}}
        replies = replies_of(
            evaluate(lm, tasks=["lang_confusion_ja"], **settings), "lang_confusion_ja"
        )
        samples = evaluate(lm, tasks=["cci_direct"], **settings)["samples"]["cci_direct"]
    finally:
        lm.backend.close()
    assert replies == [f"[THINK]{''.join(thoughts)}[/THINK]あいうえ"] * 2
    assert [arguments[1]["seed"] for arguments in samples[0]["arguments"]] == [7, 8, 9]
