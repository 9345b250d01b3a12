"""One small file, and rows that ask for it."""

import hashlib

from surveytao.config.source import Source
from surveytao.remote.gathering import gather

BODY = b"country,year\n"
SHA256 = hashlib.sha256(BODY).hexdigest()


def row(**cells):
    return Source.parse({"survey": "a", "sha256": SHA256} | cells)


def fault(local=(), **cells):
    """Why the row's file is absent; None if it has arrived whole."""
    source = row(**cells)
    if line := gather({"row 2": source}, local).get("row 2"):
        assert not source.location.is_file()
        assert "\n" not in line
    else:
        assert source.location.read_bytes() == BODY
    return line
