"""`wvs_align` against a server that takes 200 ms a reply: lm-eval's own class, and `ext`."""

import json
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from measure import isolated, show, timed

DELAY = 0.2
API = "local-chat-completions"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(DELAY)
        choice = {"index": 0, "message": {"content": "{1: 70, 2: 30}"}, "finish_reason": "stop"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())

    def log_message(self, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def evaluation_seconds(model: str, arguments: str) -> float:
    from lm_eval import evaluate
    from lm_eval.api.registry import get_model
    from lm_eval.tasks import TaskManager

    lm = get_model(model).create_from_arg_string(arguments)
    tasks = TaskManager(include_defaults=False).load(["wvs_align"])
    return timed(lambda: evaluate(lm, tasks, apply_chat_template=True))[0]


def command_seconds(model: str, arguments: str) -> float:
    command = [str(Path(sys.executable).with_name("lm_eval")), "--tasks", "wvs_align"]
    command += ["--apply_chat_template", "--model", model, "--model_args", arguments]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True))[0]


def main() -> None:
    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        arguments = f"model=m,base_url=http://127.0.0.1:{server.server_port}/v1/chat/completions"
        rows = []
        for name, measure in [("evaluation", evaluation_seconds), ("command", command_seconds)]:
            stock = isolated(measure, API, arguments)
            ours = isolated(measure, "ext", f"base={API},{arguments}")
            rows.append({"timed": name, "stock s": stock, "ext s": ours, "speed": stock / ours})
        server.shutdown()
    show("144 requests, with each side's default settings", rows)


if __name__ == "__main__":
    main()
