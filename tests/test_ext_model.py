"""`--model ext`: arguments, request-level plugins, languages and the cache."""

import json
import shutil
from pathlib import Path

import datasets
import pytest
from lm_eval.api.model import CachingLM
from lm_eval.api.registry import get_model
from support.harness import (
    declaring,
    evaluate,
    ext,
    generations,
    replies_of,
    report_of,
    request,
    stock,
)

import harness_ext
from harness_ext import AddUnits, ExtLM, Site, UserError, load_modifier, modify
from harness_ext.cli import main
from harness_ext.testing import tiny_model, tiny_tokenizer

EXAMPLE = str(Path(__file__).parent.parent / "examples/no-digits/no_digits.py")
SHORT = {"limit": 3, "gen_kwargs": {"max_gen_toks": 8}}


def choice_task():
    rows = datasets.Dataset.from_list([{"q": "Is it?", "a": 0}, {"q": "Why not?", "a": 1}])
    return {
        "task": "choice",
        "custom_dataset": lambda **_: {"test": rows},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "q",
        "doc_to_target": "a",
        "doc_to_choice": ["yes", "no"],
    }


def test_every_public_name_loads():
    assert all(getattr(harness_ext, name) for name in harness_ext.__all__)


def test_both_likelihood_calls_are_modified():
    model, modifier = tiny_model(), declaring(AddUnits(Site.residual(0), 1.0, [3]))
    pairs = [request("loglikelihood", "How far", text) for text in (" do you", " so", " so")]
    texts = [request("loglikelihood_rolling", text) for text in ("Not at all.", "Never so much")]

    def scores(lm):
        return [score for score, _ in lm.loglikelihood(pairs)] + lm.loglikelihood_rolling(texts)

    plain = scores(stock(model))
    with modify(model, modifier):
        expected = scores(stock(model))
    assert scores(ext(model, modifier)) == pytest.approx(expected, abs=1e-3)
    assert scores(ext(model)) == pytest.approx(plain, abs=1e-3) != expected


def test_identity_reaches_the_results_and_follows_contents(tiny_path, neurons_path, tmp_path):
    def identity(file, **options):
        return load_modifier("ap_neuron", file=file, **options).describe()["identity"]

    arguments = {
        "pretrained": tiny_path,
        "plugins": EXAMPLE,
        "modifiers": "no_digits+ap_neuron",
        "ap_neuron.file": str(neurons_path),
        "no_digits.strength": 3,
    }
    first, second = evaluate("ext", arguments, device=None, **SHORT)["config"]["modifiers"]
    assert (first["name"], first["options"]) == ("no_digits", {"strength": 3})
    copy = Path(shutil.copy(neurons_path, tmp_path))
    assert second["identity"] == identity(copy) != identity(copy, language="ja")
    copy.write_bytes(copy.read_bytes()[:-1] + b"\1")
    assert identity(copy) != second["identity"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("modifiers=ap_nueron", "Did you mean ap_neuron"),
        ("modifiers=ap_neuron", "ap_neuron.file is required"),
        ("modifiers=ap_neuron,ap_neuron.file=absent", "ap_neuron.file=absent"),
        ("modifiers=answer_format,answer_format.x=1", "answer_format has no option x"),
        ("ap_neuron.file=x", "ap_neuron is not in modifiers="),
        ("modifiers=answer_format+answer_format", "twice"),
        ("modifiers=system_prompt", "Set either"),
        (f"plugins={EXAMPLE},modifiers=no_digits,no_digits.strength=x", "valid number"),
        (f"base=local-completions,plugins={EXAMPLE},modifiers=no_digits", "needs BiasLogits"),
        ("base=dummy,modifiers=answer_format", "which dummy cannot apply"),
        ("base=nonesuch", "base=nonesuch"),
        ("plugins=absent.py", "no such Python file"),
        ("modifier=answer_format", "Did you mean modifiers"),
    ],
)
def test_mistakes_are_refused_before_the_model_loads(arguments, message):
    with pytest.raises(UserError, match=message):
        get_model("ext").create_from_arg_string(f"pretrained=/no/model,{arguments}")


def test_a_misspelt_hook_is_named(tmp_path, capsys):
    source = Path(EXAMPLE).read_text().replace("harness_ext_modifiers", "harness_ext_modifier")
    (tmp_path / "typo.py").write_text(source)
    assert main(["plugins", "--plugins", str(tmp_path / "typo.py")]) == 1
    assert "unknown hook 'harness_ext_modifier'" in capsys.readouterr().err


def test_plugins_command(capsys):
    assert main(["plugins", "--json"]) == 0
    plugins = json.loads(capsys.readouterr().out)
    assert plugins["ap_neuron"]["backends"] == ["hf", "vllm"]
    assert plugins["system_prompt"]["backends"] == ["hf", "vllm", "openai", "other"]
    assert plugins["ap_neuron"]["fit"]["k"]["default"] == 1000
    assert plugins["ap_neuron"]["options"]["file"]["required"]


def test_each_request_gets_its_own_language(neurons_path):
    model, prompt = tiny_model(), "Question: " * 30
    modifier = load_modifier("ap_neuron", file=neurons_path)
    expected = {}
    for language in ("ja", "ru"):
        with modify(model, modifier, language=language):
            (expected[language],) = stock(model).generate_until(generations([prompt]))
    assert expected["ja"] != expected["ru"]
    order = ["ja", "ru", "ja"]
    mixed = [generations([prompt], {"target_language": language})[0] for language in order]
    assert ext(model, modifier).generate_until(mixed) == [expected[language] for language in order]
    fixed = load_modifier("ap_neuron", file=neurons_path, language="ru")
    assert ext(model, fixed).generate_until(mixed) == [expected["ru"]] * 3


def test_a_task_without_a_language_stops_the_run_before_any_reply(neurons_path, monkeypatch):
    lm = ext(tiny_model(), load_modifier("ap_neuron", file=neurons_path))
    monkeypatch.setattr(lm.backend, "run", None)
    with pytest.raises(UserError, match=r"Set ap_neuron\.language"):
        evaluate(lm, tasks=["wvs_align", choice_task()], **SHORT)


def test_a_modifier_with_nothing_to_act_on_is_refused():
    with pytest.raises(UserError, match="nothing to act on in choice"):
        evaluate(ext(tiny_model(), load_modifier("answer_format")), tasks=[choice_task()])


@pytest.mark.parametrize("chat", [True, False])
def test_system_prompt_equals_lm_evals_system_instruction(chat):
    model, settings = tiny_model(), SHORT | {"apply_chat_template": chat}
    lm = ext(model, load_modifier("system_prompt", text="Be brief."))
    expected = replies_of(evaluate(stock(model), system_instruction="Be brief.", **settings))
    assert replies_of(evaluate(lm, **settings)) == expected
    assert expected != replies_of(evaluate(stock(model), **settings))


def test_system_prompt_changes_likelihoods():
    def scores(lm, **settings):
        results = evaluate(lm, tasks=[choice_task()], apply_chat_template=True, **settings)
        return [score for score, _ in replies_of(results, "choice")]

    model = tiny_model()
    expected = scores(stock(model), system_instruction="Hi.")
    modified = scores(ext(model, load_modifier("system_prompt", text="Hi.")))
    assert modified == pytest.approx(expected, abs=1e-3) != scores(stock(model))


def test_a_template_that_drops_the_system_message_is_an_error():
    lm = ext(tiny_model(), load_modifier("system_prompt", text="Hi."))
    lm.tokenizer.chat_template = "{{ messages[-1].content }}"
    with pytest.raises(UserError, match="chat template drops"):
        evaluate(lm, apply_chat_template=True, **SHORT)


def test_prompts_are_fitted_after_rewriting():
    def examples(*modifiers):
        lm = ext(tiny_model(), *modifiers, max_length=1300)
        return evaluate(lm, **SHORT)["n-shot"]["wvs_align"]

    assert examples(load_modifier("system_prompt", text="z" * 600)) < examples()


def on_api(server, arguments, **settings):
    arguments = server.chat_args | {"base": "local-chat-completions"} | arguments
    return evaluate("ext", arguments, apply_chat_template=True, limit=3, **settings)


@pytest.mark.parametrize("concurrent", [1, 2])
def test_request_plugins_on_an_api(server, tmp_path, concurrent):
    (tmp_path / "system.txt").write_text("Be brief, please.\n")
    arguments = {
        "modifiers": "system_prompt+answer_format",
        "system_prompt.file": str(tmp_path / "system.txt"),
        "api_key": "sk-secret",
        "num_concurrent": concurrent,
    }
    server.reply = lambda body: json.dumps(dict.fromkeys("1234", "25%"))
    results = on_api(server, arguments, system_instruction="Be kind.")
    assert len(server.bodies) == 3
    for body in server.bodies:
        assert body["messages"][0] == {"role": "system", "content": "Be brief, please.\n\nBe kind."}
        assert body["response_format"]["json_schema"]["schema"]["required"] == list("1234")
    assert "sk-secret" not in json.dumps(results, default=str)


def test_a_server_that_ignores_the_schema_is_an_error(server):
    server.reply = lambda body: "About half."
    with pytest.raises(UserError, match="ignored response_format"):
        on_api(server, {"modifiers": "answer_format"})


def test_an_interrupted_run_keeps_its_replies_but_not_its_failures(server, tmp_path):
    replies = iter(["{1: 100}", None])
    server.reply = lambda body: next(replies, 500)
    settings = {"use_cache": str(tmp_path / "cache")}
    assert report_of(on_api(server, {"max_retries": 1}, **settings))["missing"] == 2 / 3
    server.reply = lambda body: "{2: 100}"
    assert sorted(replies_of(on_api(server, {}, **settings))) == ["{1: 100}", *["{2: 100}"] * 2]


@pytest.mark.parametrize("order", [1, -1])
def test_runs_that_share_a_cache_never_share_replies(order, tiny_path, neurons_path, tmp_path):
    other = tmp_path / "other"
    tiny_model(seed=1).save_pretrained(other)
    tiny_tokenizer().save_pretrained(other)
    neurons = {"modifiers": "ap_neuron", "ap_neuron.file": str(neurons_path)}
    runs = [
        ("hf", {}),
        ("ext", neurons),
        ("ext", neurons | {"ap_neuron.language": "ja"}),
        ("ext", {"modifiers": "answer_format"}),
        ("ext", {"pretrained": str(other)}),
        ("ext", {}),
    ][::order]

    def replies(**settings):
        return [
            tuple(replies_of(evaluate(name, {"pretrained": tiny_path} | more, **SHORT, **settings)))
            for name, more in runs
        ]

    expected = replies()
    assert len(set(expected)) == len(runs) - 1
    for _ in range(2):
        assert replies(use_cache=str(tmp_path / "cache")) == expected


def test_the_cache_answers_repeats_and_tells_languages_and_weights_apart(neurons_path, tmp_path):
    model, modifier = tiny_model(), load_modifier("ap_neuron", file=neurons_path)

    def ask(language, cached=True):
        lm = ext(model, modifier)
        if cached is None:
            lm.backend.run = None
        lm = lm if cached is False else CachingLM(lm, str(tmp_path / "cache.db"))
        pair = request("loglikelihood", "How", " far", target_language=language)
        texts = generations(["How far"], {"target_language": language})
        return lm.generate_until(texts), lm.loglikelihood([pair])

    assert ask("ja") == ask("ja", cached=None) != ask("ru") == ask("ru", cached=False)
    model.lm_head.weight.data.neg_()
    assert ask("ja") == ask("ja", cached=False)


@pytest.mark.parametrize("family", ["llama", "gemma2"])
def test_answer_format_makes_a_random_model_answer(family):
    lm = ext(tiny_model(family), load_modifier("answer_format"))
    results = evaluate(lm, samples={"wvs_align": [0, 6, 35, 82]}, num_fewshot=0)
    assert set(report_of(results)["unanswered"]) <= {"bad_sum"}
    for sample in results["samples"]["wvs_align"]:
        assert list(json.loads(sample["resps"][0][0])) == sample["doc"]["choice_keys"]


@pytest.mark.real_model
def test_answer_format_on_a_real_model():
    lm = ExtLM(pretrained="HuggingFaceTB/SmolLM2-135M-Instruct", modifiers="answer_format")
    report = report_of(evaluate(lm, apply_chat_template=True, limit=48))
    assert set(report["unanswered"]) <= {"bad_sum"}
    assert report["answered"] > 0.75


@pytest.mark.real_model
def test_answer_format_refuses_a_tokenizer_without_braces():
    lm = ExtLM(pretrained="google/flan-t5-small", modifiers="answer_format")
    with pytest.raises(UserError, match="cannot write JSON"):
        evaluate(lm, limit=1)


def test_a_checkpoint_that_lacks_weights_is_refused(tmp_path):
    model = tiny_model()
    kept = {k: v for k, v in model.state_dict().items() if "1.mlp.up_proj" not in k}
    model.save_pretrained(tmp_path, state_dict=kept)
    tiny_tokenizer().save_pretrained(tmp_path)
    with pytest.raises(UserError, match=r"lacks 1 weights, such as model\.layers\.1\.mlp\.up_proj"):
        ExtLM(pretrained=str(tmp_path))
