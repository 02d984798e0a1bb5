"""An OpenAI-style server on the loopback interface."""

import json
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Http:
    """A response as it is to be sent."""

    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


def completion(text, finish="stop", usage=None, **message):
    choice = {"index": 0, "text": text, "message": {"content": text, **message}}
    return Http(200, {"choices": [choice | {"finish_reason": finish}], "usage": usage})


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # A test has killed its client.
            super().handle_error(request, client_address)


class FakeOpenAI:
    """Records each request and answers with `reply(body)`: a text, bytes, a status or `Http`."""

    def __init__(self):
        self.bodies, self.requests = [], []
        self.reply = lambda body: '{"1": "70%", "2": "30%"}'
        fake = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                fake.bodies.append(body)
                fake.requests.append((self.path, self.headers))
                reply = fake.reply(body)
                if isinstance(reply, int):
                    self.send_error(reply)
                    return
                if not isinstance(reply, Http):
                    reply = Http(200, reply) if isinstance(reply, bytes) else completion(reply)
                self.send_response(reply.status)
                for header in ({"Content-Type": "application/json"} | reply.headers).items():
                    self.send_header(*header)
                self.end_headers()
                is_raw = isinstance(reply.body, bytes)
                self.wfile.write(reply.body if is_raw else json.dumps(reply.body).encode())

            def log_message(self, *args):
                pass

        self._server = _Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    @property
    def chat_args(self):
        return {"model": "fake", "base_url": f"{self.url}/chat/completions"}

    def completion_args(self, tokenizer):
        return {
            "model": "fake",
            "base_url": f"{self.url}/completions",
            "tokenizer": tokenizer,
            "tokenizer_backend": "huggingface",
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()
