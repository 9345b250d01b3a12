"""Reading a row's address, which contacts nobody."""

import subprocess
import sys

import pytest

from surveytao import InputError
from tests.remote.rows import SHA256, row


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://x.example/a.sav?id=1", ("plain", "", "", True)),
        ("https://x.example/records/12", ("plain", "", "", True)),
        ("https://x.example/citation?id=5", ("plain", "", "", True)),
        ("DOI: 10.7910/DVN/HWLW0J", ("doi", "", "10.7910/DVN/HWLW0J", False)),
        ("hdl:1902.1/17562", ("doi", "", "1902.1/17562", False)),
        (
            "https://x.example/dv/dataset.xhtml?id=5",
            ("dataverse", "https://x.example/dv", "5", False),
        ),
        (
            "https://x.example/file.xhtml?persistentId=doi%3A10.1/A/B",
            ("dataverse", "https://x.example", "doi:10.1/A/B", True),
        ),
        ("https://www.zenodo.org/record/12#.X", ("zenodo", "https://zenodo.org", "12", False)),
        ("https://doi.org/10.5281/zenodo.12", ("zenodo", "https://zenodo.org", "12", False)),
        ("10.5072/zenodo.12", ("zenodo", "https://sandbox.zenodo.org", "12", False)),
        ("10.17605/OSF.IO/ABC12", ("osf", "https://osf.io", "abc12", False)),
        ("https://osf.io/abc12/files/osfstorage", ("osf", "https://osf.io", "abc12", False)),
        ("https://osf.io/abc12/download", ("osf", "https://osf.io", "/abc12/download", True)),
    ],
)
def test_the_service_follows_from_the_address(url, expected):
    assert row(url=url, file="a.sav").address[:4] == expected


@pytest.mark.parametrize(
    ("cells", "extension"),
    [
        ({"url": "https://x.example/a.dat.gz?raw=1"}, ".dat.gz"),
        ({"url": "https://x.example/get.php?f=1", "file": "a.sav"}, ".sav"),
        ({"url": "https://zenodo.org/api/records/1/files/a.dta/content"}, ".dta"),
        ({"url": "10.5281/zenodo.12", "file": "../v1.0/a.por"}, ".por"),
        ({"url": "https://x.example/file.xhtml?fileId=1"}, ""),
    ],
)
def test_a_download_keeps_its_extension(cells, extension):
    assert row(**cells).location.as_posix() == f"resources/a-{SHA256[:12]}{extension}"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"url": "ftp://x.example/a"}, "starts with https"),
        ({"url": "https:///a"}, "no server"),
        ({"url": "https://x.example:port/a"}, "Port"),
        ({"url": "10.5281/zenodo.12"}, "name one of its files"),
        ({"url": "10.5281/zenodo.12", "file": "a", "version": "2"}, "only a Dataverse"),
        ({"url": "10.7910/DVN/A", "version": "newest"}, "such as 2.1"),
        ({"url": "https://x.example/", "service": "osf"}, "not the address of a record"),
        ({"file": "a.sav"}, "needs a path"),
    ],
)
def test_faulty_rows(cells, message):
    with pytest.raises(InputError, match=message):
        row(**cells)


def test_reading_rows_loads_no_http_client():
    code = "import sys, surveytao.remote.gathering; sys.exit('httpx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
