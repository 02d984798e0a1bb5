"""PEFT adapters act under `ext` as they do under the stock model."""

import peft
import pytest
import torch
from lm_eval.models.huggingface import HFLM
from safetensors.torch import load_file, save_file
from support.harness import declaring, generations, request

from harness_ext import AddUnits, ExtLM, Site, UserError, fit, load_corpus, load_modifier, modify
from harness_ext.testing import tiny_model, tiny_tokenizer

PROMPTS = [f"{'How far ' * n}is it?" for n in range(8)]
CAUSAL, LEARNT = {"task_type": "CAUSAL_LM"}, {"task_type": "CAUSAL_LM", "num_virtual_tokens": 5}
LORA = CAUSAL | {"init_lora_weights": False, "lora_alpha": 64}
CONFIGS = {
    "prompt": lambda: peft.PromptTuningConfig(**LEARNT),
    "prefix": lambda: peft.PrefixTuningConfig(**LEARNT),
    "p-tuning": lambda: peft.PromptEncoderConfig(**LEARNT, encoder_hidden_size=16),
    "lora": lambda: peft.LoraConfig(**LORA),
    "activated lora": lambda: peft.LoraConfig(
        **LORA, alora_invocation_tokens=tiny_tokenizer()("?").input_ids
    ),
    "ia3": lambda: peft.IA3Config(**CAUSAL, init_ia3_weights=False),
}


def adapted(config, tiny_path, folder):
    torch.manual_seed(0)
    peft.get_peft_model(tiny_model(), config).save_pretrained(folder)
    return {"pretrained": tiny_path, "peft": str(folder), "device": "cpu"}


@pytest.mark.parametrize("kind", CONFIGS)
def test_replies_and_likelihoods_are_the_adapted_models(kind, tiny_path, tmp_path):
    arguments, asked = adapted(CONFIGS[kind](), tiny_path, tmp_path), generations(PROMPTS)
    pairs = [request("loglikelihood", prompt, " so") for prompt in PROMPTS]
    stock, lm = HFLM(**arguments), ExtLM(**arguments)
    expected = stock.generate_until(asked)
    assert lm.generate_until(asked) == expected != ExtLM(pretrained=tiny_path).generate_until(asked)
    ours, theirs = ([score for score, _ in m.loglikelihood(pairs)] for m in (lm, stock))
    assert ours == pytest.approx(theirs, abs=1e-3)
    modifier = declaring(AddUnits(Site.residual(0), 2.0, [1, 2]))
    with modify(stock.model, modifier):
        modified = stock.generate_until(asked)
    assert ExtLM(lm.base, [modifier]).generate_until(asked) == modified != expected


def test_an_adapters_scale_is_part_of_the_models_identity(tiny_path, tmp_path):
    configs = [peft.LoraConfig(**LORA | {"lora_alpha": alpha}) for alpha in (8, 8, 16)]
    first, same, other = (ExtLM(**adapted(c, tiny_path, tmp_path)).identity() for c in configs)
    assert first == same != other


def test_a_fit_that_would_bypass_the_adapter_is_refused(tiny_path, corpus_path, tmp_path):
    lm = ExtLM(**adapted(CONFIGS["prompt"](), tiny_path, tmp_path))
    with pytest.raises(UserError, match="bypass this kind of adapter"):
        fit("ap_neuron", lm.model, lm.tokenizer, load_corpus(corpus_path), tmp_path / "out")


@pytest.mark.parametrize("renamed", ["layers.", "layers.1."])
def test_an_adapter_whose_weights_do_not_all_load_is_refused(renamed, tiny_path, tmp_path):
    arguments = adapted(CONFIGS["lora"](), tiny_path, tmp_path)
    weights = load_file(file := tmp_path / "adapter_model.safetensors")
    save_file({k.replace(renamed, f"decoder.{renamed}"): v for k, v in weights.items()}, file)
    with pytest.raises(UserError, match=r"would not apply.*merge"):
        ExtLM(**arguments)


def test_an_artefact_applies_under_an_adapter_that_resizes_the_embeddings(corpus_path, tmp_path):
    model, tokenizer, file = tiny_model(vocab_size=512), tiny_tokenizer(), tmp_path / "out"
    model.save_pretrained(tmp_path / "m")
    tokenizer.save_pretrained(tmp_path / "m")
    fit("ap_neuron", model, tokenizer, load_corpus(corpus_path), file, k=5)
    arguments = adapted(CONFIGS["prefix"](), str(tmp_path / "m"), tmp_path / "adapter")
    lm = ExtLM(modifiers=[load_modifier("ap_neuron", file=file, language="ja")], **arguments)
    assert lm.generate_until(generations(["Go"]))
    assert lm.backend.model_info.vocab_size == len(tokenizer) < 512
