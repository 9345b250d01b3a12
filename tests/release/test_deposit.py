"""Deposits, against local servers that answer as the services' documentation says."""

import email
import hashlib
import io
import json
import time
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest

import surveytao
from surveytao import InputError
from surveytao.remote import web
from tests.release.studies import members

SAMPLE = Path(__file__).with_name("release-version-1.zip")
DATA = SAMPLE.read_bytes()
MD5, SHA256 = hashlib.md5(DATA).hexdigest(), hashlib.sha256(DATA).hexdigest()
# What a record has already: an earlier archive, and files of the user's own.
OTHERS = {"first.zip": DATA, "release-version-2.zip": b"PK\5\6" + bytes(18), "paper.pdf": b"%PDF"}
TOKEN, DEPOSITIONS = "very-secret-token", "/api/deposit/depositions"
DOI = "persistentId=doi%3A10.5072%2FFK2%2FA"
ADD, LOCKS = (f"/api/datasets/:persistentId/{action}?{DOI}" for action in ("add", "locks"))


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(web.time, "sleep", (waits := []).append)
    return waits


@pytest.fixture
def server(serve, monkeypatch, waits):
    server = serve()
    monkeypatch.setenv("SURVEYTAO_TOKENS", f"{server.url}={TOKEN}")
    draft = {
        "id": 7,
        "links": {"bucket": f"{server.url}/bucket", "html": f"{server.url}/uploads/7"},
    }
    stored = {"dataFile": {"checksum": {"type": "SHA-256", "value": SHA256}}}
    server.routes |= {
        f"POST {DEPOSITIONS}": [(201, draft)],
        f"{DEPOSITIONS}/7": [draft | {"files": [{"filename": name} for name in OTHERS]}],
        f"PUT /bucket/{SAMPLE.name}": [(201, {"checksum": f"md5:{MD5}"})],
        "POST /api/dataverses/lab/datasets": [
            (201, {"data": {"persistentId": "doi:10.5072/FK2/A"}})
        ],
        f"POST {ADD}": [{"data": {"files": [stored]}}],
        **{f"/bucket/{name}": [content] for name, content in OTHERS.items()},
        "DELETE /bucket/first.zip": [(204, b"")],
        LOCKS: [{"data": []}],
    }
    yield server
    assert not [route for route, _ in server.requests if "publish" in route or TOKEN in route]


def deposit(server, to, **options):
    options |= {"collection": "lab", "contact": "a@example.org"} if to == "dataverse" else {}
    return surveytao.deposit(SAMPLE, to=to, server=server.url, **options)


def routes(server):
    return [route for route, _ in server.requests]


def writes(server):
    return [route for route in routes(server) if not route.startswith("/")]


def test_zenodo_gets_a_described_draft(server, cli):
    result = cli("deposit", SAMPLE, "--to", "Zenodo", "--server", server.url, "--json")
    assert json.loads(result.stdout) == {"id": "7", "url": f"{server.url}/uploads/7"}
    assert server.bodies[f"PUT /bucket/{SAMPLE.name}"] == DATA
    metadata = json.loads(server.bodies[f"POST {DEPOSITIONS}"])["metadata"]
    assert metadata["creators"] == [{"name": "The surveytao project"}]
    assert (metadata["access_right"], metadata["license"]) == ("open", "cc0-1.0")
    assert {"title", "upload_type", "description", "publication_date"} < metadata.keys()
    assert {headers["Authorization"] for _, headers in server.requests} == {f"Bearer {TOKEN}"}
    assert server.requests[0][1]["User-Agent"] == f"surveytao/{version('surveytao')}"


def test_a_published_zenodo_record_gets_a_new_version(server):
    latest = {"links": {"latest_draft": f"{server.url}{DEPOSITIONS}/7"}}
    server.routes[f"{DEPOSITIONS}/5"] = [{"id": 5, "submitted": True}]
    server.routes[f"POST {DEPOSITIONS}/5/actions/newversion"] = [latest]
    assert deposit(server, "zenodo", draft="5").id == "7"
    assert writes(server)[1:] == [f"PUT /bucket/{SAMPLE.name}", "DELETE /bucket/first.zip"]


def test_a_persons_draft_keeps_its_metadata_and_files_but_not_its_earlier_archive(server):
    deposit(server, "zenodo", draft="7")
    assert writes(server) == [f"PUT /bucket/{SAMPLE.name}", "DELETE /bucket/first.zip"]


def test_a_new_version_that_was_begun_is_taken_up_again(server):
    refusal = {
        "errors": [{"field": "files.enabled", "messages": ["Please remove all files first."]}]
    }
    server.routes[f"{DEPOSITIONS}/5"] = [{"id": 5, "submitted": True}]
    server.routes[f"POST {DEPOSITIONS}/5/actions/newversion"] = [(400, refusal)]
    server.routes["POST /api/records/5/versions"] = [(201, {"id": "7"})]
    assert deposit(server, "zenodo", draft="5").id == "7"
    assert server.bodies[f"PUT /bucket/{SAMPLE.name}"] == DATA


def test_rate_limits_are_waited_out_and_an_upload_starts_again(server, waits):
    reset = {"X-RateLimit-Reset": str(int(time.time()) + 40)}
    server.routes[f"POST {DEPOSITIONS}"].insert(0, (429, b"", reset))
    server.routes[f"PUT /bucket/{SAMPLE.name}"][:0] = [(429, b"", {"Retry-After": "9"}), (502, b"")]
    deposit(server, "zenodo")
    assert waits == [pytest.approx(40, abs=10), 9, 4]
    assert server.bodies[f"PUT /bucket/{SAMPLE.name}"] == DATA


@pytest.mark.parametrize(
    ("route", "answer", "message"),
    [
        (f"POST {DEPOSITIONS}", (401, {"message": f"Bad {TOKEN}"}), r"Bad \[token\].*has expired"),
        (f"POST {DEPOSITIONS}", (500, b""), "500"),
        (f"POST {DEPOSITIONS}", (307, b"", {"Location": "/elsewhere"}), "307"),
        (f"POST {DEPOSITIONS}", b"<html><body>", "a login or consent form"),
        (f"POST {DEPOSITIONS}", [], "does not answer as zenodo does"),
        (
            f"POST {DEPOSITIONS}",
            (400, {"message": "Invalid", "errors": [{"field": "license", "message": "Unknown"}]}),
            "Invalid license Unknown",
        ),
        (f"PUT /bucket/{SAMPLE.name}", {"checksum": "md5:0"}, "another MD5.*--draft 7"),
    ],
)
def test_a_failure_gives_its_cause_and_makes_no_second_draft(server, route, answer, message):
    server.routes[route] = [answer]
    with pytest.raises(InputError, match=message):
        deposit(server, "zenodo")
    assert routes(server).count(f"POST {DEPOSITIONS}") == 1 and "/elsewhere" not in routes(server)


def test_nothing_goes_to_a_server_without_a_token_of_its_own(server, serve):
    other = serve()
    server.routes[f"POST {DEPOSITIONS}"] = [{"id": 7, "links": {"bucket": other.url}}]
    for where in server, other:
        with pytest.raises(InputError, match="no token for"):
            deposit(where, "zenodo")
    assert not other.requests


def test_dataverse_gets_a_zip_that_survives_unpacking(server, waits):
    server.routes[LOCKS][:0] = [{"data": [{"lockType": "Ingest"}]}] * 2
    assert deposit(server, "dataverse").id == "doi:10.5072/FK2/A"
    assert waits == [1, 2]
    headers = dict(server.requests)[f"POST {ADD}"]
    form = f"Content-Type: {headers['Content-Type']}\n\n".encode() + server.bodies[f"POST {ADD}"]
    about, file = (p.get_payload(decode=True) for p in email.message_from_bytes(form).get_payload())
    assert zipfile.ZipFile(io.BytesIO(file)).read(SAMPLE.name) == DATA
    assert (json.loads(about)["tabIngest"], headers["X-Dataverse-key"]) == ("false", TOKEN)
    made = json.loads(server.bodies["POST /api/dataverses/lab/datasets"])["datasetVersion"]
    names = [field["typeName"] for field in made["metadataBlocks"]["citation"]["fields"]]
    assert names == ["title", "author", "datasetContact", "dsDescription", "subject"]


def test_dataverse_is_not_sent_what_a_later_page_of_its_draft_has(server):
    for offset, md5 in enumerate(["0", MD5]):
        entry = {"label": ["a.pdf", "b.zip"][offset], "dataFile": {"id": offset, "md5": md5}}
        route = f"/api/datasets/3/versions/:latest/files?limit=1000&offset={offset}"
        server.routes[route] = [{"data": [entry], "totalCount": 2}]
    assert "id=3" in deposit(server, "dataverse", draft="3").url
    assert len(server.requests) == 2


def test_dataverse_loses_its_earlier_archive_and_nothing_else(server):
    entries = [{"label": name, "dataFile": {"id": k}} for k, name in enumerate(OTHERS)]
    server.routes |= {
        f"/api/datasets/:persistentId/versions/:latest/files?{DOI}&limit=1000&offset=0": [
            {"data": entries}
        ],
        **{f"/api/access/datafile/{k}": [content] for k, content in enumerate(OTHERS.values())},
        "DELETE /api/files/0": [{"status": "OK"}],
    }
    deposit(server, "dataverse", draft="doi:10.5072/FK2/A")
    assert writes(server) == ["DELETE /api/files/0", f"POST {ADD}"]


def test_osf_is_refused_with_the_reason(server):
    with pytest.raises(InputError, match="OSF takes no new projects"):
        deposit(server, "osf")
    assert not server.requests


def test_nothing_is_sent_unless_the_archive_is_whole_and_described(server, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, data in (members(SAMPLE) | {"respondents.csv": b"1"}).items():
            archive.writestr(name, data)
    with pytest.raises(InputError, match=r"respondents.csv \(added\)"):
        surveytao.deposit(tmp_path / "a.zip", to="zenodo", server=server.url)
    with pytest.raises(InputError, match="needs a --collection"):
        surveytao.deposit(SAMPLE, to="dataverse", server=server.url)
    assert not server.requests
