"""A canary key reaches the server, and no file and no terminal."""

import json
import logging
import os
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import pytest
import yaml
from support import stand_in
from support.harness import evaluate
from support.hosted import JA, hosted, one_in
from support.server import Http

from harness_ext import UserError
from harness_ext.cli import main
from harness_ext.harness.arguments import parse_arguments
from harness_ext.io.model_args import without_secrets

CANARY = "canary"
SECRETS = {
    name: f"{CANARY}-{name}-5b1e" for name in ("variable", "key", "password", "query", "hub")
}


@pytest.fixture
def leaky(server):
    """A server that fails on some prompts, and quotes the request when it does."""

    def reply(body):
        path, headers = server.requests[-1]
        echo = {"error": {"message": f"Slow down, {headers['Authorization']} at {path}"}}
        if len(server.bodies) == 1:
            return Http(429, echo, {"Retry-After": "0.01"})
        return Http(500, echo) if one_in(3, body) else stand_in.reply(body)

    server.reply = reply
    url = server.chat_args["base_url"].replace("://", f"://me:{SECRETS['password']}@")
    url = url.replace("/v1/", f"/{SECRETS['key']}/{SECRETS['variable']}/{CANARY}{'5b1e' * 4}/v1/")
    return {
        "model": "m",
        "base_url": f"{url}?key={SECRETS['query']}",
        "api_key": SECRETS["key"],
        "hf_token": SECRETS["hub"],
        "max_retries": 1,
    }


def assert_hidden(folder, program, *arguments):
    debugging = {
        "OPENAI_LOG": "debug",
        "LMEVAL_LOG_LEVEL": "DEBUG",
        "OPENAI_API_KEY": SECRETS["variable"],
    }
    done = subprocess.run(
        [Path(sys.executable).with_name(program), *arguments],
        capture_output=True,
        cwd=folder,
        env=os.environ | debugging,
    )
    written = {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.suffix != ".yaml"}
    assert b"HTTP 500" in done.stderr + done.stdout
    assert b"Traceback" not in done.stderr
    for place, content in {"stdout": done.stdout, "stderr": done.stderr, **written}.items():
        assert CANARY.encode() not in content, place
        assert b64encode(f"me:{SECRETS['password']}".encode()) not in content, place
    return written


def as_text(arguments):
    return ",".join(f"{name}={value}" for name, value in arguments.items())


def test_lm_eval_with_a_stock_task(leaky, tmp_path):
    (tmp_path / "rows.jsonl").write_text(json.dumps({"q": "Why?", "a": "So."}))
    task = {
        "task": "mine",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": "rows.jsonl"},
        "test_split": "train",
        "doc_to_text": "q",
        "doc_to_target": "a",
        "metric_list": [{"metric": "exact_match"}],
    }
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(task))
    arguments = as_text(leaky | {"base": "local-chat-completions", "score_missing": True})
    flags = f"--tasks mine,{JA} --include_path . --limit 9 --apply_chat_template --log_samples"
    flags += " --output_path out --use_cache cache --show_config --model ext --model_args"
    written = assert_hidden(tmp_path, "lm_eval", *flags.split(), arguments)
    assert any(path.name.startswith("results_") for path in written)


def test_a_suite(leaky, tmp_path):
    suite = {"models": [leaky | {"base": "local-chat-completions"}], "tasks": JA, "limit": 9}
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(suite))
    assert assert_hidden(tmp_path, "harness-ext", "run", "s.yaml")


def test_cci(leaky, tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(f"Sentence {n}." for n in range(9)))
    flags = "cci --file in.txt --target Japan --model local-chat-completions --model_args"
    assert len(assert_hidden(tmp_path, "harness-ext", *flags.split(), as_text(leaky))) == 3


def test_a_programs_own_log_and_results(server, caplog):
    caplog.set_level(logging.DEBUG)
    results = hosted(server, limit=1, api_key=SECRETS["key"], header={"X-Org": SECRETS["hub"]})
    logging.getLogger("any.library").error("Sent %r", dict(server.requests[0][1]))
    assert server.requests[0][1]["Authorization"] == f"Bearer {SECRETS['key']}"
    assert "Initializing ext" in caplog.text
    assert CANARY not in caplog.text + json.dumps(results, default=str)


def test_a_key_among_the_generation_settings_is_refused(server):
    with pytest.raises(UserError, match="Put keys and headers in --model_args"):
        evaluate("ext", server.chat_args, gen_kwargs={"extra_headers": {"X-Key": SECRETS["key"]}})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model=m,api_key:canary=="], "The argument after model is not name=value"),
        (['{"api_key": "canary",}'], "Invalid JSON"),
        (["modifiers=a,b"], "Join modifiers with +"),
        (["api_key=canary1,api_key=canary2", "api_key=canary3"], "Put keys and headers in"),
    ],
)
def test_lm_eval_quotes_no_mistaken_argument(arguments, message):
    flags = f"--model ext --tasks {JA} --gen_kwargs api_key=canary4 --model_args".split()
    program = Path(sys.executable).with_name("lm_eval")
    done = subprocess.run([program, *flags, *arguments], capture_output=True, text=True)
    assert message in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert CANARY not in done.stderr + done.stdout


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ('"base=local-chat-completions,api_key=canary"', "write them as a mapping"),
        ("{base: local-chat-completions, api_key:canary}", "has a colon"),
        ('{base: "local-chat-completions,api_key=canary"}', "api_key=***"),
    ],
)
def test_a_suite_quotes_no_mistaken_model(model, message, tmp_path, capsys):
    (tmp_path / "s.yaml").write_text(f"models: [{model}]\ntasks: {JA}\nlimit: 1")
    assert main(["run", str(tmp_path / "s.yaml"), "--dry-run"]) == 1
    printed = capsys.readouterr().err
    assert message in printed
    assert CANARY not in printed


def test_arguments_may_have_spaces_after_commas_and_no_commas_in_lists():
    assert parse_arguments("model=m, seed=1, ") == {"model": "m", "seed": 1}
    with pytest.raises(UserError, match=r"Join modifiers with \+"):
        parse_arguments("modifiers=a,b")


def test_addresses_that_differ_in_a_hidden_part_stay_apart():
    first, second = (without_secrets({"base_url": f"http://h/{n * 32}/v1"}) for n in "12")
    assert without_secrets(first) == first != second
    named = {"base_url": "https://averylongnameforaresource.test/gpt-4o-mini-2024-07-18/v1"}
    assert without_secrets(named) == named
