"""Likelihoods under `ext` equal the stock model's, and each shared token runs once."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lm_eval.models.huggingface import HFLM
from support.harness import counting, declaring, ext, generations, request, stock

from harness_ext import AddUnits, ExtLM, MaskLogits, Site, UserError
from harness_ext.backends.hf import batching
from harness_ext.backends.hf.likelihoods import Continuation, PrefixTree
from harness_ext.testing import tiny_model, tiny_tokenizer


def choices(seed=0):
    """Two sets of examples, short and long choices, a bare text and a text divided twice."""
    rng = random.Random(seed)

    def text(length):
        return "".join(rng.choices("abcdefg xyz", k=length))

    stems, pairs = [text(300), text(70), ""], [("", "zq zq"), ("zzqq", "jj"), ("zzq", "qjj")]
    for n in range(9):
        context = stems[n % 3] + text(rng.randint(1, 30)) + "?"
        pairs += [(context, end) for end in ("z", "q", " " + text(20), " zq" + text(3))]
    return [request("loglikelihood", *pair) for pair in pairs]


def assert_same(found, expected):
    assert [score for score, _ in found] == pytest.approx([s for s, _ in expected], abs=1e-3)
    assert [greedy for _, greedy in found] == [greedy for _, greedy in expected]


@pytest.mark.parametrize("step", [7, 256])
@pytest.mark.parametrize(
    ("family", "config", "arguments"),
    [
        ("llama", {}, {}),
        ("llama", {}, {"max_length": 100}),
        ("gpt2", {}, {}),
        ("mistral", {"sliding_window": 16}, {}),
        ("gemma3_text", {"sliding_window": 80}, {}),
    ],
)
def test_same_likelihoods(family, config, arguments, step, monkeypatch):
    monkeypatch.setattr(batching, "CPU_STEP", batching.StepSize(step, step, 0))
    model, asked = tiny_model(family, **config), choices()
    plain = stock(model, logits_cache=False, **arguments)
    (greedy,) = plain.generate_until(generations(["How far"], max_gen_toks=1))
    asked += [request("loglikelihood", "How far", greedy)] * bool(greedy)
    assert_same(ext(model, **arguments).loglikelihood(asked), plain.loglikelihood(asked))


def test_the_greedy_continuation_is_known_as_such():
    tokenizer = tiny_tokenizer()
    only_z = declaring(MaskLogits([n for n in range(400) if tokenizer.decode([n]) != "z"]))
    asked = [request("loglikelihood", "How far?", end) for end in ("zzz", "zqz")]
    assert ext(tiny_model(), only_z).loglikelihood(asked) == [(0, True), (-np.inf, False)]


@pytest.mark.parametrize("positions", ["prompt", "reply"])
def test_a_scoped_edit_gives_each_request_what_it_gets_alone(positions, monkeypatch):
    monkeypatch.setattr(batching, "CPU_STEP", batching.StepSize(50, 50, 0))
    modifier = declaring(AddUnits(Site.residual(0), 0.7, [1, 2], positions=positions))
    lm, asked = ext(tiny_model(), modifier), choices()[1:]
    together = lm.loglikelihood(asked)
    lm.backend._packed_bytes = None
    assert_same(together, [lm.loglikelihood([one])[0] for one in asked])


def test_examples_and_a_question_run_once_for_all_choices():
    model, examples = tiny_model(), "z" * 500
    lm = ext(model)
    lm.loglikelihood([request("loglikelihood", "a", "z")])
    asked = [request("loglikelihood", examples + q * 9, c * 3) for q in "qj" for c in "xkz"]
    with counting(model) as passes:
        lm.loglikelihood(asked)
    assert sum(passes) == 500 + 2 * (9 + 3 * 2)


def test_an_empty_choice_is_refused_in_a_line():
    with pytest.raises(UserError, match="test has an empty choice"):
        ext(tiny_model()).loglikelihood([request("loglikelihood", "How far?", "")])


def test_a_subclass_keeps_its_own_scoring():
    class Flattened(HFLM):
        def _model_call(self, *args, **kwargs):
            return super()._model_call(*args, **kwargs) / 2

    lm, asked = Flattened(tiny_model(), tokenizer=tiny_tokenizer()), choices()[3:9]
    assert_same(ExtLM(lm).loglikelihood(asked), lm.loglikelihood(asked))


_tokens = st.lists(st.integers(0, 2), min_size=1, max_size=5)


@given(st.lists(st.tuples(_tokens, _tokens), min_size=1))
def test_the_tree_has_each_start_once_and_each_row_as_a_path(pairs):
    rows = [Continuation(*(np.array(part, np.int32) for part in pair)) for pair in pairs]
    tree, texts = PrefixTree(rows, False), [prompt + reply[:-1] for prompt, reply in pairs]
    assert len(tree.tokens) == len({tuple(t[: n + 1]) for t in texts for n in range(len(t))})
    for text, (_, reply), nodes in zip(texts, pairs, tree.predicting, strict=True):
        path = np.flatnonzero(tree.ends[: nodes[-1] + 1] > nodes[-1])
        assert tree.tokens[path].tolist() == text
        assert tree.positions[path].tolist() == list(range(len(text)))
        assert path[-len(reply) :].tolist() == nodes.tolist()
