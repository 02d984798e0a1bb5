"""Edits on a plain transformers model."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import peft
import pytest
import torch
from support.families import tiny_family
from support.harness import declaring, ext, generations, stock
from transformers import AutoModelForSeq2SeqLM, T5Config

from harness_ext import (
    AddUnits,
    BiasLogits,
    ConstrainRegex,
    EditModule,
    MaskLogits,
    RewriteRequest,
    ScaleUnits,
    SetUnits,
    Site,
    UserError,
    load_modifier,
    modify,
)
from harness_ext.backends.hf.edits import applying
from harness_ext.backends.hf.layout import find_layout
from harness_ext.modifiers.edits import UnitEdit
from harness_ext.testing import check_modifier, tiny_model

TOKENS = torch.tensor([[5, 80, 33, 200]])
DOWN = Site.linear("layers.0.mlp.down_proj")


def logits(model, *edits):
    with torch.no_grad(), modify(model, *map(declaring, edits)):
        return model(TOKENS).logits


def test_unit_edits_equal_the_same_change_to_the_weights():
    def changed(change):
        model = tiny_model(mlp_bias=True)
        with torch.no_grad():
            change(model.model.layers[0].mlp)
        return logits(model)

    model, vector = tiny_model(mlp_bias=True), torch.linspace(-1, 1, 32)
    for edit, change in [
        (AddUnits(Site.residual(0), vector), lambda mlp: mlp.down_proj.bias.add_(vector)),
        (ScaleUnits(DOWN, 3.0, [4]), lambda mlp: mlp.down_proj.weight[4].mul_(3)),
        (SetUnits(Site.mlp(0), 0.0, [7]), lambda mlp: mlp.down_proj.weight[:, 7].zero_()),
        (
            SetUnits(DOWN, [2.0], [1]),
            lambda mlp: (mlp.down_proj.weight[1].zero_(), mlp.down_proj.bias[1].fill_(2)),
        ),
    ]:
        torch.testing.assert_close(logits(model, edit), changed(change), atol=1e-4, rtol=0)
        assert not torch.allclose(logits(model, edit), logits(model), atol=1e-3)


def test_modifiers_stack_in_the_order_given():
    model, set_one, double = tiny_model(), SetUnits(DOWN, 1.0), ScaleUnits(DOWN, 2.0)
    assert torch.equal(logits(model, set_one, double), logits(model, SetUnits(DOWN, 2.0)))
    assert torch.equal(logits(model, double, set_one), logits(model, set_one))


def test_a_raw_hook_keeps_its_place_in_the_stack():
    model, set_one = tiny_model(), SetUnits(DOWN, 1.0)
    module = model.model.layers[0].mlp.down_proj
    double = EditModule(lambda _: module.register_forward_hook(lambda _, __, out: 2 * out))
    assert torch.equal(logits(model, set_one, double), logits(model, SetUnits(DOWN, 2.0)))
    assert torch.equal(logits(model, double, set_one), logits(model, set_one))


def with_lora(model):
    config = peft.LoraConfig(target_modules=["down_proj"], init_lora_weights=False)
    return peft.get_peft_model(model, config).eval()


@pytest.mark.parametrize("model", [tiny_model("gemma2"), with_lora(tiny_model())], ids=type)
def test_logit_edits_act_after_soft_capping_and_under_peft(model):
    change = logits(model, BiasLogits([3], 100.0), MaskLogits([4])) - logits(model)
    assert change[0, :, 3].tolist() == pytest.approx([100] * 4)
    assert change[..., 4].isneginf().all()
    assert not change[..., 5:].any()


def test_a_lora_layer_is_one_site():
    assert find_layout(with_lora(tiny_model())).info.widths == find_layout(tiny_model()).info.widths


@pytest.mark.parametrize(
    "family", ["llama", "gpt2", "bloom", "gemma3_text", "phi3", "gpt_neox", "opt", "mamba"]
)
def test_sites_come_from_the_module_tree(family):
    model = tiny_model(family)
    info = find_layout(model).info
    assert (info.layers, info.width(Site.residual(1))) == (2, 32)
    assert not any("lm_head" in site.name for site in info.widths)
    sites = [*info.sites("linear")[-1:], *info.sites("mlp")[:1], Site.residual(0)]
    check_modifier(declaring(*(AddUnits(site, 0.5, [0, 3]) for site in sites)), model)


def test_encoder_decoder_sites():
    config = T5Config(d_model=16, d_ff=24, d_kv=4, num_heads=2, num_layers=2, vocab_size=400)
    info = find_layout(AutoModelForSeq2SeqLM.from_config(config).eval()).info
    assert (info.layers, info.width(Site.mlp(1))) == (2, 24)


def test_each_layer_is_edited_in_its_own_dtype():
    model = tiny_model()
    with torch.autocast("cpu", torch.bfloat16):
        edited = logits(model, SetUnits(DOWN, [1.0], [2]), AddUnits(Site.residual(0), 1.0))
        assert not torch.equal(edited, logits(model))


def test_gradients_flow_through_edits():
    model = tiny_model(hidden_act="relu")
    with modify(model, declaring(SetUnits(Site.mlp(0), 1.0, [0]))):
        model(TOKENS).logits.sum().backward()
    gradient = model.model.layers[0].mlp.gate_proj.weight.grad
    assert not gradient[0].any()
    assert gradient[1:].any()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (SetUnits(Site.residual(2), 0.0), "never computes residual:2"),
        (SetUnits(Site.linear("layers.0.mlp.down"), 0.0), "Did you mean linear:layers.0.mlp.down_"),
        (SetUnits(DOWN, 0.0, [32]), "from 0 to 31"),
        (SetUnits(DOWN, 0.0, [-1]), "from 0 to 31"),
        (SetUnits(DOWN, 0.0, [1, 1]), "twice"),
        (SetUnits(DOWN, 0.0, []), "never act"),
        (AddUnits(DOWN, [1.0, 2.0]), "one finite value, or 32"),
        (AddUnits(DOWN, np.nan), "finite"),
        (MaskLogits([400]), "from 0 to 399"),
    ],
)
def test_edits_that_do_not_fit_are_refused(edit, message):
    with pytest.raises(UserError, match=message):
        logits(tiny_model(), edit)


def test_an_edit_that_never_fires_is_an_error():
    model = tiny_model()
    with pytest.raises(UserError, match=r"at model\.layers never fired"):
        logits(model, EditModule(lambda m: m.model.layers.register_forward_hook(print)))
    skipped = declaring(SetUnits(Site.residual(1), 0.0))
    with pytest.raises(UserError, match="at residual:1 never fired"), modify(model, skipped):
        model.config.num_hidden_layers = 1
        model(TOKENS)


def hooking(change, per_token=False):
    def attach(model):
        return model.model.layers[0].mlp.register_forward_hook(lambda _, __, out: change(out))

    return declaring(EditModule(attach, per_token))


@contextmanager
def restoring_only_on_success(model):
    weight = model.lm_head.weight.data
    weight *= 2
    yield
    weight /= 2


@pytest.mark.parametrize(
    ("modifier", "message"),
    [
        (declaring(EditModule(restoring_only_on_success)), "after an error does not restore"),
        (hooking(lambda out: out), "does not act in prefill"),
        (hooking(lambda out: out + (out.shape[1] > 1)), "differently in decoding"),
        (hooking(lambda out: out * (len(out) + 1)), "Batching changes"),
    ],
)
def test_the_conformance_check_catches(modifier, message):
    with pytest.raises(AssertionError, match=message):
        check_modifier(modifier)


def test_the_conformance_check_passes_sound_modifiers():
    check_modifier(hooking(torch.tanh, per_token=True))
    check_modifier(load_modifier("system_prompt", text="Be brief."))


def test_an_edit_of_an_unknown_kind_is_refused():
    class ClampUnits(UnitEdit):
        pass

    model, edit = tiny_model(), ClampUnits(Site.residual(0), 1.0)
    with pytest.raises(UserError, match="ClampUnits"), applying(find_layout(model), [edit]):
        pass
    for use in (check_modifier, lambda modifier: ext(model, modifier)):
        with pytest.raises(UserError, match="ClampUnits"):
            use(declaring(edit))


def test_a_raw_edit_that_attaches_nothing_is_refused():
    @contextmanager
    def one_embedding(model):
        model.get_input_embeddings().weight.data[399].neg_()
        yield
        model.get_input_embeddings().weight.data[399].neg_()

    asked = generations(["a"])
    with pytest.raises(UserError, match="changes nothing"):
        ext(tiny_model(), declaring(EditModule(lambda model: ExitStack()))).generate_until(asked)
    assert ext(tiny_model(), declaring(EditModule(one_embedding))).generate_until(asked)


@pytest.mark.parametrize("family", ["qwen3_next", "qwen3_5_text", "lfm2", "mamba"])
def test_no_edit_reaches_a_recurrent_state_through_padding(family, caplog):
    model, asked = tiny_family(family), generations(["a", "How far", "What is your view of it?"])
    sites = find_layout(model).outputs
    declared = declaring(*(SetUnits(site, 2.0, [0]) for site in sites))
    first = next(output.module for site, output in sites.items() if site.kind == "linear")
    raw = declaring(EditModule(lambda _: first.register_forward_hook(lambda *io: io[-1] + 1)))
    for modifier, batches in [(declared, True), (raw, False)]:
        with modify(model, modifier):
            expected = stock(model).generate_until(asked)
        with mock.patch("harness_ext.backends.hf.backend.logger") as logger:
            assert ext(model, modifier).generate_until(asked) == expected
        assert not (batches and logger.warning.called)


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        (None, "declared: `edits` returned NoneType"),
        (AddUnits(DOWN, 1.0), "declared: `edits` returned AddUnits"),
        ([[AddUnits(DOWN, 1.0)]], "declared: .* list, which no backend applies. Use SetUnits"),
        ([AddUnits("layers.0.mlp.down_proj", 1.0)], "declared: .* is no Site"),
        ([EditModule(lambda model: None)], "declared: `attach` returned NoneType"),
        ([RewriteRequest(lambda request: None)], "declared: `rewrite` returned NoneType"),
        ([MaskLogits(range(400))], "declared: It masks every token"),
        ([MaskLogits(range(9)), MaskLogits(range(9, 400))], "mask every token"),
        ([ConstrainRegex("(a")], "regex parse error: unclosed group"),
    ],
)
def test_a_plugins_mistakes_are_named(edits, message):
    modifier = declaring()
    type(modifier).edit_types = AddUnits, EditModule, RewriteRequest, MaskLogits, ConstrainRegex
    type(modifier).edits = lambda self, context: edits
    with pytest.raises(UserError, match=message):
        ext(tiny_model(), modifier).generate_until(generations(["a"]))


def test_values_can_be_any_tensor_and_attach_can_return_several_handles():
    model, ones = tiny_model(), torch.ones(32, dtype=torch.bfloat16, requires_grad=True)
    expected, down = logits(model, AddUnits(DOWN, 1.0)), model.model.layers[0].mlp.down_proj
    assert torch.equal(logits(model, AddUnits(DOWN, ones, torch.arange(32))), expected)
    halves = EditModule(
        lambda _: [down.register_forward_hook(lambda _, __, out: out + 0.5) for _ in range(2)]
    )
    assert torch.allclose(logits(model, halves), expected, atol=1e-4)
    assert not down._forward_hooks
