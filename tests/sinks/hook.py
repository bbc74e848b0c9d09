"""A webhook's receiver, and the recipes of the manual."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from tests.rig.servers import free_port

SECRET = "whsec_aHVudGVyMi1odW50ZXIyLWh1bnRlcjIh"
MANUAL = Path(__file__).parents[2] / "docs/frontiers.md"


def recipe(words):
    """The one block of code in the manual that has these words."""
    (block,) = [block for block in re.findall(r"^```\w+\n(.*?)^```", MANUAL.read_text(), re.M | re.S) if words in block]
    return block


class Post(NamedTuple):
    path: str
    headers: dict
    body: bytes
    at: float

    @property
    def events(self):
        return json.loads(self.body)["events"]


class Hook(ThreadingHTTPServer):
    """Gives `answers`, then the `usual`. One is a status, with or without headers, or a function of the handler."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", free_port()), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.answers, self.posts = [], []
        self.usual = lambda _post: 204
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    @property
    def events(self):
        return [event for post in self.posts for event in post.events]

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Feeders are killed on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append(post := Post(self.path, dict(self.headers), body, time.monotonic()))
        answer = self.server.answers.pop(0) if self.server.answers else self.server.usual(post)
        if callable(answer):
            self.close_connection = True
            return answer(self)
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        self.send_response(status)
        for name, value in {"Content-Length": "0", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
