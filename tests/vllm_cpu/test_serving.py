"""The `vllm serve` line of docs/sweep.md, against the same stack on transformers."""

import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import pytest
import torch

from harness_ext import fit, load_corpus, load_modifier, modify
from harness_ext.testing import tiny_model, tiny_tokenizer

PAGE = Path(__file__).parents[2] / "docs/sweep.md"
ON_A_CPU = "--dtype float32 --enforce-eager --max-model-len 256 --no-enable-prefix-caching"


def documented_line(model, more_modifiers, more_options):
    line = re.search(r"^vllm serve .*?'$", PAGE.read_text(), re.MULTILINE | re.DOTALL)[0]
    line = line.replace("\\\n", "").replace(" M ", f" {model} ")
    line = line.replace("=language_vector,", f"=language_vector+{more_modifiers},{more_options},")
    program, *words = shlex.split(f"{line} {ON_A_CPU}")
    compilation = json.dumps({"custom_ops": ["none"]})
    return [Path(sys.executable).with_name(program), *words, "--compilation-config", compilation]


def test_the_server_gives_the_log_probabilities_of_the_modified_model(corpus_path, tmp_path):
    model, tokenizer = tiny_model(hidden_size=64, head_dim=32), tiny_tokenizer()
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "model")
    vector, corpus = tmp_path / "vector.safetensors", load_corpus(corpus_path)
    fit("language_vector", model, tokenizer, corpus, vector, held_out=1, new_tokens=1)
    np.save(direction := tmp_path / "v.npy", np.sin(np.arange(64)))
    options = {"file": direction, "layers": "all", "op": "ablate", "positions": "reply"}
    stack = [
        load_modifier("language_vector", file=vector, language="ja"),
        load_modifier("steering_vector", **options),
    ]
    written = ",".join(f"steering_vector.{name}={value}" for name, value in options.items())
    ids = tokenizer("What is your view of work?", return_tensors="pt").input_ids

    @torch.no_grad()
    def on_transformers(*modifiers):
        with modify(model, *modifiers):
            output = model.generate(
                ids, max_new_tokens=4, output_logits=True, return_dict_in_generate=True
            )
        return [float(step.log_softmax(-1).max()) for step in output.logits]

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = documented_line("model", "steering_vector", written)
    command += ["--host", "127.0.0.1", "--port", str(port)]
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
    body = {"prompt": ids[0].tolist(), "max_tokens": 4, "temperature": 0, "logprobs": 1}
    with client, subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as server:
        try:
            response, deadline = None, time.monotonic() + 600
            while response is None:
                assert server.poll() is None and time.monotonic() < deadline
                with suppress(httpx.ConnectError):
                    response = client.post("/v1/completions", json=body)
                time.sleep(0.5)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
    served = response.json()["choices"][0]["logprobs"]["token_logprobs"]
    assert served == pytest.approx(on_transformers(*stack), abs=1e-3)
    for alone in stack:
        assert served != pytest.approx(on_transformers(alone), abs=1e-2)
