"""A signature and a cache key hold what really shaped the replies, and nothing else."""

import os
from datetime import date, datetime
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from support.families import tiny_family
from support.harness import evaluate, ext, generations, prompts_of, replies_of, report_of, stock
from tokenizers.models import BPE
from transformers import AutoModelForSeq2SeqLM, T5Config

from harness_ext import ExtLM, UserError, score_cci
from harness_ext.backends import weights
from harness_ext.harness.asking import for_sample
from harness_ext.testing import tiny_model, tiny_tokenizer
from harness_ext.testing.models import CHAT_TEMPLATE

JA = "lang_confusion_ja"


def run(lm, **gen_kwargs):
    settings = {
        k: gen_kwargs.pop(k) for k in ("system_instruction", "use_cache") if k in gen_kwargs
    }
    gen_kwargs = {"max_gen_toks": 12} | gen_kwargs
    return evaluate(
        lm, None, [JA], apply_chat_template=True, limit=3, gen_kwargs=gen_kwargs, **settings
    )


def signed(results):
    return report_of(results, JA)["signature"], replies_of(results, JA)


def with_own(family="llama", **settings):
    model = tiny_model(family)
    model.generation_config.update(**settings)
    return model


@pytest.mark.parametrize("wrap", [stock, ext])
def test_a_checkpoints_own_penalty_is_signed_as_if_it_were_asked_for(wrap):
    plain, own = run(wrap(tiny_model())), run(wrap(with_own(repetition_penalty=3.0)))
    assert signed(own) == signed(run(wrap(tiny_model()), repetition_penalty=3.0))
    assert all(a != b for a, b in zip(signed(own), signed(plain), strict=True))
    assert "--gen_kwargs repetition_penalty=1" in report_of(own, JA)["notes"][-1]
    assert signed(run(wrap(with_own(repetition_penalty=3.0)), repetition_penalty=1)) == signed(
        plain
    )


def test_sampling_settings_are_signed_only_in_sampling():
    model = with_own(do_sample=True, top_p=0.8)
    assert signed(run(ext(model))) == signed(run(ext(tiny_model())))
    assert "top_p:0.8" in signed(run(ext(model), temperature=0.5))[0]


@pytest.mark.parametrize(
    ("family", "settings"), [("llama", {}), ("gemma2", {}), ("llama", {"num_beams": 2})]
)
def test_a_checkpoints_own_limit_is_signed_by_the_stock_model_and_unused_by_ours(family, settings):
    limited, plain = with_own(family, max_new_tokens=3), tiny_model(family)
    assert signed(run(stock(limited), **settings)) == signed(
        run(stock(plain), max_gen_toks=3, **settings)
    )
    assert signed(run(ext(limited), **settings)) == signed(run(stock(plain), **settings))


@pytest.mark.parametrize(
    "template",
    [
        "{{ messages[-1].content }}",
        "{% if messages[0].role == 'system' %}{{ raise_exception('No') }}{% endif %}"
        + CHAT_TEMPLATE,
    ],
)
@pytest.mark.parametrize("wrap", [stock, ext])
def test_a_dropped_system_instruction_is_not_signed(wrap, template):
    lm = wrap(tiny_model())
    assert "system:none" not in signed(run(lm, system_instruction="Hi."))[0]
    lm.tokenizer.chat_template = template
    dropped = run(lm, system_instruction="Hi.")
    assert signed(dropped) == signed(run(lm))
    assert "drops the system instruction" in report_of(dropped, JA)["notes"][-1]


@pytest.mark.parametrize("wrap", [stock, ext])
def test_a_templates_date_is_the_same_on_every_day(wrap):
    lm, found = wrap(tiny_model()), []
    lm.tokenizer.chat_template = "Today is {{ strftime_now('%d %b %Y') }}. " + CHAT_TEMPLATE
    for day in (1, 2):
        with mock.patch("transformers.utils.chat_template_utils.datetime") as clock:
            clock.now.return_value = datetime(2031, 3, day)
            results = run(lm)
            assert "2031" in lm.tokenizer.apply_chat_template(
                [{"role": "user", "content": ""}], tokenize=False
            )
        found.append((signed(results), prompts_of(results, JA)))
    assert found[0] == found[1]
    assert found[0][1][0].startswith("Today is 15 Jun 2026.")


def test_a_date_that_cannot_be_fixed_is_signed():
    lm = stock(tiny_model())
    render = lm.apply_chat_template
    lm.apply_chat_template = lambda chat, **_: f"{date.today()} {render(chat)}"
    assert signed(run(lm))[0].endswith(f"|date:{date.today()}")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_any_one_weight_changes_a_models_identity(dtype):
    model = tiny_model().to(dtype)
    lm, generator = ext(model), torch.Generator().manual_seed(0)
    identities = {lm.identity(), ext(tiny_model().to(dtype)).identity()}
    assert len(identities) == 1
    for weight in model.parameters():
        weight.data.view(-1)[torch.randint(weight.numel(), (), generator=generator)] *= -1
        identities.add(lm.identity())
    assert len(identities) == 1 + len(list(model.parameters()))


def test_ten_rescaled_neurons_get_no_reply_or_rating_of_the_old_model(tmp_path):
    model, ratings = tiny_model(intermediate_size=4000), tmp_path / "ratings.jsonl"
    tiny_tokenizer().save_pretrained(tmp_path / "m")

    def replies(cache):
        model.save_pretrained(tmp_path / "m")
        lm = ExtLM(pretrained=str(tmp_path / "m"))
        score_cci("A.", "Japan", lm, ratings=ratings, repeats=1, gen_kwargs={"max_gen_toks": 4})
        return signed(run(lm, use_cache=cache))[1], len(ratings.read_text().splitlines())

    before = replies(str(tmp_path / "cache"))
    assert replies(str(tmp_path / "cache")) == before
    model.model.layers[1].mlp.up_proj.weight.data[1:11] *= 500
    after = replies(str(tmp_path / "cache"))
    assert after == replies(None)
    assert (after[0] != before[0], before[1], after[1]) == (True, 1, 2)


def test_a_checkpoint_is_known_by_its_contents_and_read_once(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "user_cache_path", lambda name: tmp_path / "cache")
    (folder := tmp_path / "m").mkdir()
    (file := folder / "model.safetensors").write_bytes(bytes(20_000_000))
    first, times = weights.checkpoint_digest(folder), file.stat()
    with mock.patch.object(weights, "file_digest", side_effect=AssertionError):
        assert weights.checkpoint_digest(folder) == first
    file.touch()
    assert weights.checkpoint_digest(folder) == first
    file.write_bytes(bytes(19_999_999) + b"\1")
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert weights.checkpoint_digest(folder) != first


def test_vllms_seed_reaches_each_sample():
    def generate():
        pass

    generate.__module__ = "lm_eval.models.vllm_causallms"
    lm = SimpleNamespace(_model_generate=generate, model_args={"seed": 7})
    assert [for_sample(lm, {"do_sample": True}, n)["seed"] for n in (0, 1)] == [7, 8]


def test_an_encoder_decoders_limit_is_kept_by_ours_and_signed_by_the_stock_model():
    torch.manual_seed(0)
    shape = {"d_model": 16, "d_kv": 4, "d_ff": 16, "num_layers": 1, "eos_token_id": None}
    config = T5Config(vocab_size=len(tiny_tokenizer()), decoder_start_token_id=5, **shape)
    model, task = AutoModelForSeq2SeqLM.from_config(config).eval(), "lang_confusion_ja"
    for wrap, tokens in [(stock, "4+prompt"), (ext, "4")]:
        results = evaluate(wrap(model), None, [task], limit=1, gen_kwargs={"max_gen_toks": 4})
        assert f"|tokens:{tokens}|" in report_of(results, task)["signature"]
    with mock.patch.object(model, "generate", wraps=model.generate) as generate:
        ext(model).generate_until(generations(["How far is it?"], max_gen_toks=4, num_beams=2))
    assert generate.call_args.kwargs["max_length"] == 5


def test_a_tokenizers_rules_are_part_of_a_models_identity_and_its_use_is_not():
    lm = ext(tiny_model())
    before = lm.identity()
    lm.base.tok_batch_encode(["a", "b c"], truncation=True)
    assert lm.identity() == before
    rules = lm.tokenizer.backend_tokenizer
    vocabulary = rules.get_vocab() | {"xy": rules.get_vocab_size()}
    identities = set()
    for merges in ([], [("x", "y")]):
        rules.model = BPE(vocabulary, merges)
        identities.add(lm.identity())
    assert len(identities) == 2


@pytest.mark.parametrize("family", ["llama", "mamba"])
@pytest.mark.parametrize(
    "own",
    [
        {"num_return_sequences": 2, "num_beams": 2},
        {"penalty_alpha": 0.6, "top_k": 4},
        {"stop_strings": ["key"]},
        {"dola_layers": "high"},
    ],
)
def test_a_checkpoints_unusable_setting_is_refused_with_a_remedy_that_works(own, family):
    model, name = tiny_family(family), next(iter(own))
    vars(model.generation_config).update(own)
    off = 1 if name == "num_return_sequences" else None
    with pytest.raises(UserError, match=f"generation_config.json.*--gen_kwargs {name}={off}"):
        ext(model).generate_until(generations(["Go"]))
    assert ext(model).generate_until(generations(["Go"], **{name: off}))
