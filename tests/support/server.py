"""An OpenAI-style server on the loopback interface."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FakeOpenAI:
    """Records each request's body and answers with `reply(body)`: a text, raw bytes or a status."""

    def __init__(self):
        self.bodies = []
        self.reply = lambda body: '{"1": "70%", "2": "30%"}'
        fake = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                fake.bodies.append(body)
                text = fake.reply(body)
                if isinstance(text, int):
                    self.send_error(text)
                    return
                choice = {"index": 0, "text": text, "message": {"content": text}}
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                is_raw = isinstance(text, bytes)
                self.wfile.write(text if is_raw else json.dumps({"choices": [choice]}).encode())

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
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
