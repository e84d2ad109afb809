"""Mocks of a model: a prover with scripted output, and an HTTP server on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prover.models.base import ModelProver
from prover.models.inference import Candidate
from prover.models.prompts import PROMPT_FORMATS

#: The default prover does not find this witness, so a proof of it comes from the model.
WITNESS_GOAL = "∃ n, n * n * n + n = 1881672302291796830"
WITNESS_PROOF = "exact ⟨1234567, rfl⟩"


class ScriptedProver(ModelProver):
    def __init__(self, reply, prompt="llmstep", alone=False, repairs=0, max_requests=100):
        super().__init__(alone=alone, max_requests=max_requests, repairs=repairs)
        self.reply, self.prompt, self.inputs = reply, prompt, []

    def load_model(self):
        return PROMPT_FORMATS[self.prompt]

    def generate_candidates(self, model_input, control):
        self.inputs.append(model_input)
        return [Candidate(text) for text in (self.reply(model_input) if callable(self.reply) else self.reply)]


def create_chat_reply(text, finish_reason="stop", **fields):
    return 200, {}, {"choices": [{"message": {"content": text, **fields}, "finish_reason": finish_reason}]}


def create_error_reply(status, message, **fields):
    return status, {}, {"error": {"message": message, **fields}}


@contextmanager
def serve_replies(*replies, models=()):
    """Serves `replies` in order, and then repeats the last. A callable reply is called with the handler.

    The handler's `body` is the request's JSON. Only POST requests are recorded.
    """
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            model_list = {"object": "list", "data": [{"id": name} for name in models]}
            self.send_reply(*((200, {}, model_list) if self.path == "/v1/models" else (404, {}, b"404 page not found")))

        def do_POST(self):
            self.body = body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append({"path": self.path, "key": self.headers["Authorization"], **body})
            reply = replies[min(len(requests), len(replies)) - 1]
            if callable(reply) and not (reply := reply(self)):
                return
            self.send_reply(*reply)

        def send_reply(self, status, headers, content):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()
