"""llama.cpp's server as a peer. Build it on this machine: a generic build is many times slower."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

import psutil
import torch
from measure import timed

_open = build_opener(ProxyHandler({})).open


@contextmanager
def serving(program: str, *flags: object) -> Iterator[tuple[str, int]]:
    """Start a server, and give its address for completions and its process id."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = list(map(str, [program, *flags, "--host", "127.0.0.1", "--port", port]))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                try:
                    _open(f"http://127.0.0.1:{port}/health").close()
                    break
                except URLError:
                    time.sleep(0.2)
            else:
                raise SystemExit(f"{program} did not start with {flags}.")
            yield f"http://127.0.0.1:{port}/completion", server.pid
        finally:
            server.terminate()


def post(url: str, body: dict[str, Any]) -> Any:
    with _open(url, json.dumps(body).encode()) as response:
        return json.load(response)


def completions(
    program: str, model: Path, asked: Sequence[Any], slots: int
) -> tuple[float, float, list[str]]:
    """Give the seconds, the gigabytes and the greedy replies, with each slot's prompt cached."""
    flags = ["--parallel", slots, "--ctx-size", 1280 * slots, "--threads", torch.get_num_threads()]
    with serving(program, "--model", model, *flags) as (url, pid):

        def reply(args: Any) -> str:
            prompt, settings = args
            limits = {"n_predict": settings["max_gen_toks"], "stop": settings["until"]}
            return post(url, {"prompt": prompt, "temperature": 0, **limits})["content"]

        with ThreadPoolExecutor(slots) as pool:
            seconds, replies = timed(lambda: list(pool.map(reply, asked)))
        return seconds, psutil.Process(pid).memory_info().rss / 1e9, replies
