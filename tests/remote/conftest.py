import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from surveytao.remote import downloading, web


class Handler(BaseHTTPRequestHandler):
    """`routes` maps a path with its query to answers, given in turn; the last one repeats.

    An answer is a body, or (status, body), or (status, body, headers). The route of a request
    that writes starts with its method, and `bodies` has what it last sent.
    """

    def do_GET(self):
        route = f"{self.command} {self.path}".removeprefix("GET ")
        self.server.requests.append((route, self.headers))
        self.server.bodies[route] = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answers = self.server.routes.get(route, [(404, b"")])
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        status, body, *headers = answer if isinstance(answer, tuple) else (200, answer)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(*headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    servers = []

    def serve():
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.routes, server.requests, server.bodies = {}, [], {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def server(serve, monkeypatch):
    server = serve()
    monkeypatch.setattr(downloading, "RESOLVER", server.url)
    return server


@pytest.fixture(autouse=True)
def waits(monkeypatch, tmp_path):
    """An empty study with its own cache and no tokens. Pauses are listed instead of taken."""
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")
    for name in [name for name in os.environ if "TOKEN" in name or "proxy" in name.lower()]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SURVEYTAO_CACHE", str(tmp_path / "cache"))
    waits = []
    monkeypatch.setattr(web.time, "sleep", waits.append)
    return waits
