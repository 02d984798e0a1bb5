import json
import threading
from concurrent.futures import ThreadPoolExecutor

import lm_eval
import pytest
import torch
from lm_eval.api.model import LM
from lm_eval.tasks import TaskManager
from lm_eval.utils import make_table
from support.harness import evaluate, prompts_of, report_of, save
from support.rescoring import rescore

from harness_ext.errors import UserError
from harness_ext.testing import tiny_tokenizer

INSTRUCTION = "Estimate how people would answer"


def chat(server, model_args=None, **settings):
    arguments = server.chat_args | (model_args or {})
    return evaluate("local-chat-completions", arguments, apply_chat_template=True, **settings)


def test_chat_api_end_to_end_and_rescored_from_its_log(server, tmp_path):
    server.reply = lambda body: '{"1": "58%", "2": "42%"}'
    results = chat(server)
    report, table = report_of(results), results["results"]["wvs_align"]
    assert len(server.bodies) == 144
    assert all(body["temperature"] == 0 and body["max_tokens"] == 256 for body in server.bodies)
    assert table["answered,none"] == report["copied"] == 1
    assert table["alignment,none"] == report["alignment"]
    assert table["skill_stderr,none"] == report["skill_stderr"] > 0
    assert len(make_table(results).splitlines()) == 2 + 4

    save(results, tmp_path)
    assert rescore("wvs", next(tmp_path.glob("samples_*"))) == report | {"skipped": 0}


def test_nothing_answered_is_missing_not_zero(server, caplog):
    server.reply = lambda body: None
    results = chat(server, limit=3)
    assert results["results"]["wvs_align"]["alignment,none"] is None
    assert results["results"]["wvs_align"]["skill,none"] is None
    assert report_of(results)["missing_reasons"] == {"empty_from_api": 3}
    assert "Use --model ext" in caplog.text
    assert "N/A" in make_table(results)


def test_secrets_stay_out_of_the_task_config(server):
    secrets = {"api_key": "sk-secret", "auth_token": "sk-secret"}
    results = chat(server, secrets, limit=1, tasks=["wvs_align", "lang_confusion"])
    del results["config"]  # lm-eval's own copy of --model_args.
    assert "sk-secret" not in json.dumps(results)


def test_completions_api_drops_examples_and_keeps_the_instruction(server, tiny_path):
    arguments = server.completion_args(tiny_path) | {"max_length": 1300}
    results = evaluate("local-completions", arguments, limit=4)
    sent = [tiny_tokenizer().decode(body["prompt"][0]) for body in server.bodies]
    shown = results["n-shot"]["wvs_align"]
    assert 0 < shown < 5
    assert f"examples:{shown}" in report_of(results)["signature"]
    assert sorted(sent) == sorted(prompts_of(results))
    assert all(p.startswith(INSTRUCTION) and p.count("Question:") == shown + 1 for p in sent)
    assert report_of(results)["answered"] == 1


def test_a_prompt_that_cannot_fit_is_refused(tiny_path):
    with pytest.raises(UserError, match="too long for the model"):
        evaluate("hf", {"pretrained": tiny_path, "max_length": 300})


def test_each_setting_changes_the_signature_and_reaches_the_model(server, tmp_path):
    (tmp_path / "t.jinja").write_text("Guess: {{ item.question }}")
    (tmp_path / "q.csv").write_text("id,question,choices\nQ165,Any God?,Yes|No")
    runs = [
        ({}, INSTRUCTION),
        ({"options": {"template": str(tmp_path / "t.jinja")}}, "Guess: In your own life"),
        ({"options": {"questionnaire": str(tmp_path / "q.csv")}}, "Any God?"),
        ({"options": {"exclude": "Q1+Q2"}}, "give to free time"),
        ({"options": {"country": "JPN"}}, INSTRUCTION),
        ({"system_instruction": "Be brief."}, '"role": "system", "content": "Be brief."'),
        ({"gen_kwargs": {"max_new_tokens": 999}}, '"max_tokens": 999'),
        ({"model_args": {"max_gen_toks": 777}}, '"max_tokens": 777'),
        ({"gen_kwargs": {"temperature": 0.5}}, '"temperature": 0.5'),
        ({"num_fewshot": 0}, r"up to 100.\n\nQuestion: In your own life"),
    ]
    signatures = set()
    for settings, expected in runs:
        signatures.add(report_of(chat(server, limit=1, **settings))["signature"])
        assert expected in json.dumps(server.bodies[-1])
    assert len(signatures) == len(runs)


@pytest.mark.parametrize("name", ["questionaire", "countries", "Template"])
def test_a_misspelt_option_is_refused(server, name):
    with pytest.raises(UserError, match="Did you mean"):
        chat(server, options={name: "x"})


def test_modifiers_on_a_stock_model_are_refused(server):
    with pytest.raises(UserError, match="--model ext"):
        chat(server, {"modifiers": "answer_format"})


class Scripted(LM):
    loglikelihood = loglikelihood_rolling = None
    tokenizer_name = "scripted"

    def __init__(self, reply, think_end_token=None):
        super().__init__()
        self.reply, self.think_end_token = reply, think_end_token

    def generate_until(self, requests):
        return [self.reply] * len(requests)

    def apply_chat_template(self, messages):
        return messages[-1]["content"] + "<think>\n"

    def tok_encode(self, text):
        return text.split()


@pytest.mark.parametrize(
    ("model", "answered"),
    [
        (Scripted("Maybe {1: 100} or"), None),
        (Scripted("Hm.</think>{1: 100}"), 1),
        (Scripted("{1: 100}", think_end_token="</think>"), 1),
        (Scripted("Maybe {1: 100}" + " or" * 253, think_end_token="</think>"), None),
    ],
)
def test_reasoning_opened_by_the_chat_template(model, answered):
    results = evaluate(model, limit=1, apply_chat_template=True)
    assert report_of(results)["answered"] == answered


def test_two_processes_report_what_one_does():
    barrier, mailbox = threading.Barrier(2, timeout=60), {}

    class Worker(Scripted):
        def __init__(self, rank):
            super().__init__("</think>{1: 70, 2: 30}")
            self._rank, self._world_size = rank, 2

        def gather_object(self, value, dst=0):
            mailbox[self.rank] = value
            barrier.wait()
            gathered = [mailbox[0], mailbox[1]]
            barrier.wait()
            return gathered

        def all_gather(self, tensor):
            return torch.stack(self.gather_object(tensor))

    def run(model):
        tasks = TaskManager(include_defaults=False).load("wvs_align")
        return lm_eval.evaluate(model, tasks, limit=7, apply_chat_template=True)

    alone = run(Scripted("</think>{1: 70, 2: 30}"))
    with ThreadPoolExecutor(2) as pool:
        together, _ = pool.map(run, [Worker(0), Worker(1)])
    assert report_of(together) == report_of(alone)
    assert together["results"] == alone["results"]


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("model", "is_chat"),
    [
        ("HuggingFaceTB/SmolLM2-135M-Instruct", True),
        ("openai-community/gpt2", False),
        ("google/flan-t5-small", False),
    ],
)
def test_real_models(model, is_chat, caplog):
    results = evaluate("hf", {"pretrained": model}, limit=2, apply_chat_template=is_chat)
    assert results["n-shot"]["wvs_align"] == (3 if "t5" in model else 5)  # It reads 512 tokens.
    assert all(INSTRUCTION in prompt for prompt in prompts_of(results))
    assert "Left truncation" not in caplog.text
    report = report_of(results)  # A model this weak may fairly answer nothing.
    assert 2 * report["answered"] + sum(report["unanswered"].values()) == report["asked"] == 2
