import gzip
import logging
import time
from email.utils import formatdate

import httpx
import pytest

from surveytao import InputError
from surveytao.remote import web
from surveytao.remote.gathering import gather
from surveytao.remote.tokens import Tokens
from tests.remote.rows import BODY, SHA256, fault, row

FILE = "/api/access/datafile/7"
ORIGINAL = f"{FILE}?format=original"


def test_passing_faults_are_retried(server, waits):
    cut_short = (200, BODY[:4], {"Content-Length": len(BODY)})
    server.routes["/a.csv"] = [(503, b""), cut_short, (302, b"", {"Location": "/b"})]
    server.routes["/b"] = [BODY]
    assert fault(url=f"{server.url}/a.csv") is None
    assert waits == [1, 4]


def test_retry_after_is_honoured_as_seconds_or_a_date(server, waits):
    pauses = "30", formatdate(time.time() + 60, usegmt=True)
    server.routes["/a"] = [*((429, b"", {"Retry-After": pause}) for pause in pauses), BODY]
    assert fault(url=f"{server.url}/a") is None
    assert waits == [30, pytest.approx(60, abs=5)]


@pytest.mark.parametrize(
    ("answer", "requests", "cause"),
    [
        ((404, b""), 1, "404 Not Found"),
        ((500, b"", {"Retry-After": "soon"}), 3, "500"),
        ((429, b"", {"Retry-After": "3600"}), 1, "pause of 60 minutes"),
        ((401, b""), 1, "a login or permission is needed"),
        ((403, [1]), 1, "a login or permission is needed"),
        ((400, {"message": {"text": "Guestbook response\n\x1b required"}}), 1, "has to be filled"),
        (b"\n<!DOCTYPE html>\n<title>Sign in</title>", 1, "login or consent form"),
        (b"", 1, "empty file"),
        (BODY * 2, 1, f"not {SHA256}"),
        ((200, b"", {"Content-Length": 2**40}), 1, "limit of 50 GB"),
        ((302, b"", {"Location": "/a?key=secret"}), 11, "redirected over 10 times"),
    ],
)
def test_a_failure_is_named_and_leaves_nothing(server, tmp_path, caplog, answer, requests, cause):
    caplog.set_level(logging.INFO)
    server.routes["/a?key=secret"] = [answer]
    line = fault(url=server.url.replace("//", "//me:secret@") + "/a?key=secret")
    assert cause in line
    assert "secret" not in line + caplog.text
    assert len(server.requests) == requests
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_server_that_refuses_everyone_is_not_asked_for_every_row(server, monkeypatch):
    monkeypatch.setattr("surveytao.remote.gathering.AT_ONCE", 1)
    server.routes["/a"] = [(429, b"")]
    rows = {str(i): row(url=f"{server.url}/a", sha256=f"{i:064}") for i in range(50)}
    assert sum("429" in line for line in gather(rows, []).values()) == 50
    assert len(server.requests) == 3


def test_a_connection_that_fails_is_tried_for_one_row_only(server, monkeypatch, waits):
    def refuse(*_, **__):
        raise httpx.ConnectError("no route")

    monkeypatch.setattr(httpx.Client, "send", refuse)
    lines = gather({str(i): row(url=f"{server.url}/{i}") for i in range(50)}, [])
    assert sum("connection to 127.0.0.1 failed" in line for line in lines.values()) == 50
    assert waits == list(web.RETRY_WAITS)


def test_compression_in_transit_is_undone_except_for_a_gz_file(server):
    packed = (200, gzip.compress(BODY), {"Content-Encoding": "gzip"})
    server.routes |= {"/a.csv.gz": [packed], "/a.csv": [packed]}
    assert f"not {SHA256}" in fault(url=f"{server.url}/a.csv.gz")
    assert fault(url=f"{server.url}/a.csv") is None


def sent(server):
    return [headers["X-Dataverse-key"] for _, headers in server.requests]


def test_a_token_stays_with_its_server(server, serve, monkeypatch):
    other = serve()
    monkeypatch.setenv("SURVEYTAO_TOKENS", f"{server.url}=secret")
    monkeypatch.setenv("ZENODO_TOKEN", "secret")
    assert "404" in fault(url=other.url + FILE)
    assert "404" in fault(url=f"{other.url}/records/1", service="zenodo", file="a")
    server.routes[ORIGINAL] = [(303, b"", {"Location": f"{other.url}/store"})]
    other.routes["/store"] = [(302, b"", {"Location": f"{server.url}/back"})]
    server.routes["/back"] = [BODY]
    assert fault(url=server.url + FILE) is None
    assert sent(server) == ["secret", None]
    assert not any("secret" in f"{path}{headers}" for path, headers in other.requests)


def test_a_refused_token_is_blamed_but_not_shown(server, monkeypatch):
    server.routes[ORIGINAL] = [(401, {"message": "Bad api key 'secret'"})]
    assert f"set SURVEYTAO_TOKENS to {server.url}=TOKEN" in fault(url=server.url + FILE)
    monkeypatch.setenv("SURVEYTAO_TOKENS", f"{server.url}=secret")
    line = fault(url=server.url + FILE)
    assert "your token is wrong" in line
    assert "secret" not in line


@pytest.mark.parametrize(
    ("url", "token"),
    [
        ("https://ZENODO.org:443/api", "z"),
        ("https://files.de-1.osf.io/v1", "o"),
        ("https://data.example/api", "d"),
        ("http://data.example/api", None),
        ("https://data.example:8443/", None),
        ("https://data-example/", None),
        ("https://sandbox.zenodo.org/", None),
        ("https://zenodo.org.example/", None),
        ("https://zenodo.org@other.example/", None),
    ],
)
def test_which_token_an_address_would_get(monkeypatch, url, token):
    variables = {"ZENODO_TOKEN": "z\n", "OSF_TOKEN": "o", "SURVEYTAO_TOKENS": "Data.example=d"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert Tokens().meant_for(httpx.URL(url)) == token


def test_a_malformed_token_is_not_quoted(monkeypatch):
    monkeypatch.setenv("SURVEYTAO_TOKENS", "secret")
    with pytest.raises(InputError, match="HOST=TOKEN") as failure:
        Tokens()
    assert "secret" not in str(failure.value)
