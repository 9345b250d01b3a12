import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from surveytao import InputError
from surveytao.remote import fetch
from surveytao.remote.fetch import Fetcher

BODY = b"country,year\n"
SHA256 = hashlib.sha256(BODY).hexdigest()


@pytest.fixture
def server(monkeypatch):
    """Answers with each of `server.answers` in turn."""
    monkeypatch.setattr(fetch, "RETRY_WAITS", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = server.answers.pop(0)
            self.send_response(status)
            self.send_header("Content-Length", str(max(len(body), len(BODY))))
            self.send_header("Location", "/moved")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.answers = f"http://127.0.0.1:{server.server_port}/a.csv?token=secret", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_passing_faults_are_retried_and_a_file_is_fetched_once(server, tmp_path):
    server.answers += [(503, BODY), (200, BODY[:4]), (302, BODY), (200, BODY)]
    for _ in range(2):
        Fetcher().fetch(server.url, SHA256, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes() == BODY
    assert server.answers == []


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([(404, BODY)], "404"),
        ([(500, BODY)] * 3, "500.*--local"),
        ([(200, BODY * 2)], f"not {SHA256}"),
    ],
)
def test_a_failed_download_leaves_nothing_and_shows_no_token(server, tmp_path, answers, message):
    server.answers += answers
    with pytest.raises(InputError, match=message) as failure:
        Fetcher().fetch(server.url, SHA256, tmp_path / "a.csv")
    assert "secret" not in str(failure.value)
    assert list(tmp_path.iterdir()) == server.answers == []


def test_a_local_copy_is_matched_by_checksum_and_not_by_name(server, write, tmp_path):
    write("local/a.csv", "something else")
    write("local/deep/renamed.txt", BODY.decode())
    Fetcher([tmp_path / "local"]).fetch(server.url, SHA256, tmp_path / "got.csv")
    assert (tmp_path / "got.csv").read_bytes() == BODY
