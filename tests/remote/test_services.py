import hashlib

import pytest

from surveytao.remote import services
from surveytao.remote.gathering import gather
from tests.remote.rows import BODY, SHA256, fault, row

PAGE = "/dataset.xhtml?persistentId=doi:10.1234/AB"


def listing(version=":latest-published", offset=0):
    query = f"persistentId=doi%3A10.1234%2FAB&limit=1000&offset={offset}"
    return f"/api/datasets/:persistentId/versions/{version}/files?{query}"


def entry(number, name, folder=None, **more):
    return {"label": name, "directoryLabel": folder, "dataFile": {"id": number, **more}}


@pytest.fixture
def dataverse(server):
    sha1 = {"type": "SHA-1", "value": hashlib.sha1(BODY).hexdigest()}
    first = [entry(1, "read.me", "one"), entry(2, "read.me", "two", md5="0" * 32)]
    second = [entry(3, "poll.tab", "data", originalFileName="poll.sav", checksum=sha1)]
    server.routes |= {
        listing(): [{"data": first, "totalCount": 3}],
        listing(offset=2): [{"data": second, "totalCount": 3}],
        listing("1.2"): [{"data": [entry(2, "old.csv", checksum={"type": "UNF", "value": "x"})]}],
        "/api/access/datafile/2": [BODY],
        "/api/access/datafile/3": [b"converted"],
        "/api/access/datafile/3?format=original": [BODY],
        "/10.1234/AB": [(302, b"", {"Location": "/citation?persistentId=doi:10.1234/AB"})],
    }
    return server


@pytest.mark.parametrize(
    "cells",
    [
        {"url": PAGE, "file": "poll.sav"},
        {"url": PAGE, "file": "Data/POLL.tab"},
        {"url": PAGE, "file": "two/read.me"},  # whose listed MD5 is wrong
        {"url": PAGE, "file": "old.csv", "version": "V1,2"},
        {"url": f"{PAGE}&version=1.2", "file": "old.csv"},
        {"url": "/file.xhtml?fileId=3&version=1.0"},
        {"url": "/api/access/datafile/2"},  # which has no other format
    ],
)
def test_dataverse(dataverse, cells):
    assert fault(**cells | {"url": dataverse.url + cells["url"]}) is None


def test_a_doi_is_followed_to_its_installation(dataverse):
    assert "data/poll.sav" in fault(url="doi:10.1234/AB")
    assert fault(url="https://doi.org/10.1234/AB", file="poll.sav") is None


def test_a_doi_of_another_archive_says_so(server):
    server.routes |= {"/10.4232/1": [(302, b"", {"Location": "/study"})], "/study": [b"<html>"]}
    assert "not to a record on Dataverse" in fault(url="10.4232/1", file="a.sav")


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"file": "read.me"}, "one of one/read.me, two/read.me"),
        ({"file": "data/pol.sav"}, "Did you mean 'data/poll.sav'"),
        ({"file": "poll.sav", "sha256": "0" * 64}, "matches the SHA1 that the service lists); if"),
        ({"file": "two/read.me", "sha256": None}, "does not match the MD5"),
    ],
)
def test_dataverse_faults(dataverse, cells, cause):
    assert cause in fault(url=dataverse.url + PAGE, **cells)


def test_a_dataset_is_listed_once_for_all_its_rows(dataverse):
    rows = {str(i): row(url=dataverse.url + PAGE, file="x", sha256=f"{i:064}") for i in range(20)}
    assert len(gather(rows, [])) == 20
    assert len(dataverse.requests) == 2


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (b"<html>Sign in</html>", "login or consent form"),
        (b"{", "not JSON"),
        ({"data": [None]}, "does not list files as dataverse does"),
        ((403, {}), "a login or permission"),
    ],
)
def test_a_listing_that_is_none(server, answer, cause):
    server.routes[listing()] = [answer]
    assert cause in fault(url=server.url + PAGE, file="a.sav")


def test_zenodo(server, monkeypatch):
    monkeypatch.setenv("SURVEYTAO_TOKENS", f"{server.url}=secret")
    file = {"key": "a b.csv", "checksum": "md5:0", "links": {"content": f"{server.url}/content"}}
    server.routes |= {"/api/records/12/files": [{"entries": [file]}], "/content": [BODY]}
    assert (
        fault(url=f"{server.url}/records/12/files/a%20b.csv?download=1", service="Zenodo") is None
    )
    assert {headers["Authorization"] for _, headers in server.requests} == {"Bearer secret"}


OSF_ROOT = "/v2/nodes/abc12/files/osfstorage/?page[size]=100"


@pytest.mark.parametrize(("name", "requests"), [("raw/a.dta", 4), ("a.dta", 5)])
@pytest.mark.parametrize("key", ["", "view_only=k"])
def test_osf_pages_and_folders(server, name, requests, key):
    def folder(name):
        inside = {"files": {"links": {"related": {"href": f"{server.url}/{name}"}}}}
        return {"attributes": {"kind": "folder", "name": name}, "relationships": inside}

    about = {"kind": "file", "name": "a.dta", "extra": {"hashes": {"sha256": SHA256}}}
    routes = {
        OSF_ROOT: {"data": [folder("raw")], "links": {"next": f"{server.url}/2"}},
        "/2": {"data": [folder("figures")], "links": {"next": None}},
        "/figures": {"data": []},
        "/raw": {"data": [{"attributes": about, "links": {"download": f"{server.url}/get"}}]},
        "/get": BODY,
    }
    for path, answer in routes.items():
        server.routes[path + (key and ("&" if "?" in path else "?") + key)] = [answer]
    assert fault(url=f"{server.url}/abc12/?{key}", service="osf", file=name) is None
    assert len(server.requests) == requests


def test_paging_is_bounded(server):
    server.routes[OSF_ROOT] = [{"data": [], "links": {"next": server.url + OSF_ROOT}}]
    line = fault(url=f"{server.url}/abc12", service="osf", file="a")
    assert f"past {services.MAX_PAGES} pages" in line


def test_a_dataverse_link_keeps_its_key(server):
    server.routes |= {
        f"{listing()}&key=k%2B1": [{"data": [entry(2, "a.csv")]}],
        "/api/access/datafile/2?key=k%2B1": [BODY],
    }
    assert fault(url=f"{server.url}{PAGE}&key=k%2B1", file="a.csv") is None
    assert services.locate(
        row(url="https://a.org/api/access/datafile/2?key=k").address, None
    ).urls == (
        "https://a.org/api/access/datafile/2?format=original&key=k",
        "https://a.org/api/access/datafile/2?key=k",
    )


@pytest.mark.parametrize(("query", "files"), [("", "files"), ("preview=1&", "draft/files")])
def test_a_zenodo_link_keeps_its_token_from_other_servers(server, serve, query, files):
    other = serve()
    links = {"a.csv": f"{server.url}/a", "b.csv": f"{other.url}/b"}
    entries = [{"key": name, "links": {"content": url}} for name, url in links.items()]
    server.routes |= {
        f"/api/records/5/{files}?token=t": [{"entries": entries}],
        "/a?token=t": [BODY],
    }
    cells = {"url": f"{server.url}/records/5?{query}token=t", "service": "zenodo"}
    assert fault(**cells, file="b.csv") and [route for route, _ in other.requests] == ["/b"]
    assert fault(**cells, file="a.csv") is None
