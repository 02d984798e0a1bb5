"""Finished work survives a fault, and the message says what to do."""

import csv
import json
import socket
from itertools import count
from pathlib import Path
from signal import SIGINT, pthread_kill
from threading import main_thread
from time import sleep
from unittest import mock

import pytest
from support import stand_in

from harness_ext.cli import main

API = "local-chat-completions"


@pytest.fixture
def cci(server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("in.txt").write_text("\n".join(f"Sentence {number}." for number in range(6)))

    def run(more="", url=server.chat_args["base_url"]):
        arguments = ["--model", API, "--model_args", f"model=m,base_url={url},max_retries=1{more}"]
        code = main(["cci", "--file", "in.txt", "--target", "Japan", "--repeats", "1", *arguments])
        return code, capsys.readouterr().err.rstrip().rpartition("\n")[2]

    return run


def scores():
    with Path("in.cci.csv").open(encoding="utf-8-sig") as file:
        return [row["cci"] for row in csv.DictReader(file)]


@pytest.mark.parametrize("concurrency", ["", ",num_concurrent=2"])
@pytest.mark.parametrize("status", [429, 500])
def test_a_failing_server(cci, server, status, concurrency):
    served = count()
    server.reply = lambda body: status if next(served) >= 4 else stand_in.reply(body)
    code, message = cci(concurrency)
    assert code == 1
    assert f"HTTP {status}" in message
    assert "run this again" in message
    kept = [json.loads(line)["text"] for line in Path("in.ratings.jsonl").read_text().splitlines()]
    server.reply, server.bodies = stand_in.reply, []
    assert cci(concurrency)[0] == 0
    assert all(scores())
    assert len(kept) >= 2
    assert not any(text in str(server.bodies) for text in kept)


def test_null_content_and_half_a_reply_are_missing_not_zero(cci, server):
    replies = iter([None, '{"Argentina": 0.1, "Japan": 0.'])
    server.reply = lambda body: next(replies, stand_in.reply(body))
    code, message = cci()
    assert (code, scores().count("")) == (1, 2)
    assert "1 server_error" in message
    cci()
    assert (scores().count(""), len(server.bodies)) == (1, 7)


def test_half_an_http_body(cci, server):
    server.reply = lambda body: b'{"choices": [{"index": 0, "mess'
    assert "not JSON" in cci()[1]


def test_a_body_without_choices_is_no_score(cci, server):
    server.reply = lambda body: json.dumps({"error": "overloaded"}).encode()
    assert cci()[0] == 1


def test_no_server(cci):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        code, message = cci(url=f"http://127.0.0.1:{closed.getsockname()[1]}/?key=secret")
    assert code == 1
    assert "no connection" in message
    assert "secret" not in message


def test_ctrl_c(cci, server):
    def interrupting(body):
        if len(server.bodies) == 4:
            pthread_kill(main_thread().ident, SIGINT)
            sleep(0.2)
        return stand_in.reply(body)

    server.reply = interrupting
    assert cci(",num_concurrent=1") == (130, "harness-ext: interrupted. Run it again to resume.")
    assert cci()[0] == 0
    assert len(server.bodies) == 6 + 1  # The one that was on its way.


def test_a_full_disk_keeps_the_ratings_and_the_earlier_output(cci, server):
    server.reply = stand_in.reply
    Path("in.cci.csv").write_text("earlier")
    with mock.patch.object(Path, "write_bytes", side_effect=OSError(28, "No space left on device")):
        code, message = cci()
    assert code == 1
    assert "No space left on device. Free some space" in message
    assert Path("in.cci.csv").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == [
        "in.cci.csv",
        "in.ratings.jsonl",
        "in.txt",
    ]
    assert cci()[0] == 0
    assert len(server.bodies) == 6


def test_a_truncated_artefact(tmp_path, neurons_path, capsys):
    (tmp_path / "half").write_bytes(neurons_path.read_bytes()[:-100])
    arguments = f"pretrained=unused,modifiers=ap_neuron,ap_neuron.file={tmp_path / 'half'}"
    assert main(["bake", "--model_args", arguments, "-o", str(tmp_path / "out")]) == 1
    assert "Make one with `harness-ext fit ap_neuron`" in capsys.readouterr().err
