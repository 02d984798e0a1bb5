"""On every causal family, `ext` gives the stock model's results or refuses in one line.

`make test` runs the most used families, none of which may be refused, and `make test-families` all.
"""

import os
import random

import pytest
import torch
from lm_eval.models.huggingface import HFLM
from support.families import FAMILIES, MOST_USED, tiny_family
from support.harness import declaring, generations, request

from harness_ext import (
    AddUnits,
    BiasLogits,
    ExtLM,
    MaskLogits,
    ScaleUnits,
    Site,
    UserError,
    fit,
    load_corpus,
    load_modifier,
    modify,
)
from harness_ext.testing import tiny_tokenizer

ALL = bool(os.environ.get("HARNESS_EXT_ALL_FAMILIES"))
_rng = random.Random(0)
_STEM = "".join(_rng.choices("abcdefg xyz", k=40))
# On both sides of the tiny windows and rotary limits, with and without a shared prefix.
# None is one token, which RecurrentGemma would take for a step of the request before.
PROMPTS = [
    "a?",
    "How far",
    "What is your view of work?",
    _STEM[:17],
    _STEM + "q",
    _STEM + " and so",
]
SCHEMA = {"type": "array", "items": {"enum": [1, 22]}, "minItems": 3}


def results(lm, **doc):
    pairs = [request("loglikelihood", prompt, " so much") for prompt in PROMPTS]
    texts = [request("loglikelihood_rolling", prompt) for prompt in PROMPTS[1:4]]
    return {
        "likelihoods": lambda: (
            [s for s, _ in lm.loglikelihood(pairs)] + lm.loglikelihood_rolling(texts)
        ),
        "replies": lambda: lm.generate_until(generations(PROMPTS, doc, max_gen_toks=6)),
    }


class Family:
    def __init__(self, name, folder, record, **arguments):
        self.name, self.folder, self.record = name, folder, record
        self.lm = ExtLM(pretrained=str(folder), tokenizer=str(folder / "tokenizer"), **arguments)
        self.stock = HFLM(self.lm.model, tokenizer=self.lm.tokenizer, backend="causal")

    def check(self, job, found, expected):
        """The two agree, or ours is refused. What the stock model fails on has to be."""
        try:
            ours = found()
        except UserError as refusal:
            return self.refused(job, refusal)
        theirs = expected()
        assert ours == (theirs if isinstance(ours[0], str) else pytest.approx(theirs, 1e-3)), job
        return ours

    def refused(self, job, refusal):
        self.record(f"{self.name}: {job}: {refusal}")
        assert len(str(refusal)) < 600
        assert self.name not in MOST_USED or (self.name, job) in NO_SUCH_SITE, refusal


# Their MLPs are all routed experts or, in LFM2, have no module for the activation.
NO_SUCH_SITE = {(name, "lape_neuron") for name in ("mixtral", "qwen3_moe", "gpt_oss", "lfm2")}


@pytest.fixture(scope="module", params=FAMILIES if ALL else MOST_USED)
def checkpoint(request, tmp_path_factory):
    name, folder = request.param, tmp_path_factory.mktemp("family")
    try:
        tiny_family(name).save_pretrained(folder)
    except Exception as error:
        if name in MOST_USED:
            raise
        pytest.skip(f"{name} cannot be built from a config: {type(error).__name__}")
    # Every other family, so that both kinds of tokenizer meet every path.
    tiny_tokenizer(byte_fallback=FAMILIES.index(name) % 2).save_pretrained(folder / "tokenizer")
    return name, folder


@pytest.fixture
def family(checkpoint, record_property):
    name, folder = checkpoint
    return Family(name, folder, lambda line: record_property("refused", line))


def test_generation_and_likelihoods_equal_the_stock_models(family):
    for job, ours in results(family.lm).items():
        family.check(job, ours, results(family.stock)[job])


def fitted(name, family, corpus_path, **options):
    lm, file = family.lm, family.folder / f"{name}.safetensors"
    fit(name, lm.model, lm.tokenizer, load_corpus(corpus_path, ["en", "ja"]), file, **options)
    return load_modifier(name, file=file, language="ja")


def declared(family):
    info = family.lm.backend.model_info
    edits = [AddUnits(site, 0.3, [0]) for site in info.widths]
    edits += [ScaleUnits(Site.residual(0), 0.5, [1, 2])] * (Site.residual(0) in info.widths)
    return declaring(*edits, BiasLogits([5, 6], 2.0), MaskLogits([7]))


@pytest.mark.parametrize("name", ["ap_neuron", "lape_neuron", "language_vector", "every site"])
def test_under_an_edit_a_batch_equals_single_rows(family, name, corpus_path):
    options = {
        "ap_neuron": {"k": 40},
        "lape_neuron": {"share": 0.5, "percentile": 50},
        "language_vector": {"new_tokens": 1, "held_out": 1},
    }
    try:
        modifier = (
            fitted(name, family, corpus_path, **options[name])
            if name in options
            else declared(family)
        )
    except UserError as refusal:
        return family.refused(name, refusal)
    for job, ours in results(ExtLM(family.lm.base, [modifier])).items():

        def single_rows(job=job):
            with modify(family.lm.model, modifier):
                return results(family.stock)[job]()

        found = family.check(f"{name} {job}", ours, single_rows)
        if found and job == "likelihoods":
            assert found != results(family.stock)[job]()
    return None


@pytest.mark.parametrize(
    ("name", "options"), [("answer_format", {}), ("script_guard", {"language": "ja"})]
)
def test_under_a_constraint_a_batch_equals_single_rows(family, name, options):
    modifiers = [load_modifier(name, **options)]
    single = HFLM(
        family.lm.model, tokenizer=family.lm.tokenizer, backend="causal", max_batch_size=1
    )
    batch, rows = (
        results(ExtLM(lm, modifiers), answer_schema=SCHEMA) for lm in (family.lm.base, single)
    )
    replies = family.check(name, batch["replies"], rows["replies"])
    for reply in replies or ():
        assert (
            reply.lstrip().startswith("[")
            if name == "answer_format"
            else "a" not in reply.partition("`")[0]
        )


def test_in_bfloat16_likelihoods_are_as_near_float32_as_the_stock_models(family):
    half = Family(family.name, family.folder, family.record, dtype="bfloat16")
    try:
        ours = results(half.lm)["likelihoods"]()
        replies = results(half.lm)["replies"]()
    except UserError as refusal:
        return family.refused("bfloat16", refusal)
    exact = torch.tensor(results(family.stock)["likelihoods"]())
    errors = [
        (torch.tensor(found) - exact).abs().mean()
        for found in (ours, results(half.stock)["likelihoods"]())
    ]
    assert errors[0] <= 2 * errors[1] + 0.05
    # Rounding can flip a random model's token, but not the first of many replies.
    assert (
        sum(a[:1] == b[:1] for a, b in zip(replies, results(half.stock)["replies"](), strict=True))
        >= 3
    )
    return None
