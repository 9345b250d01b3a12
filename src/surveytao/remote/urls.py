"""The parts of an address that must not be shown or passed on."""

import re
from urllib.parse import unquote

_PUBLIC_QUERY = ("persistentId=", "fileId=", "id=", "version=", "format=", "raw=", "dl=")
_KEY = re.compile(
    r"(?i).*(key(id)?|token|secret|signature|passw(or)?d|pwd|credential|sessionid|view_only)"
    r"|sig|auth|pass|session|ticket"
)
_LOGIN = re.compile(r"//([^/]*)@")


def _parts(url: str) -> tuple[str, list[str]]:
    address, _, query = _LOGIN.sub("//", url, count=1).partition("#")[0].partition("?")
    return address, query.split("&")


def without_secrets(url: str) -> str:
    """Leave out a password, and any part of the query that could be a key."""
    address, query = _parts(url)
    public = "&".join(part for part in query if part.startswith(_PUBLIC_QUERY))
    return f"{address}?{public}" if public else address


def without_keys(url: str) -> str:
    """For a link in free text, whose query stays unless its name suggests a secret."""
    address, query = _parts(url)
    if not (_LOGIN.search(url) or any(map(_is_a_key, query))):
        return url
    return f"{address}?{'&'.join(part for part in query if not _is_a_key(part))}".rstrip("?")


def secrets_in(url: str) -> set[str]:
    """Its password and keys, as written and as decoded."""
    found = [login.rpartition(":")[2] for login in _LOGIN.findall(url)[:1]]
    found += [part.partition("=")[2] for part in _parts(url)[1] if _is_a_key(part)]
    return {*found, *map(unquote, found)}


def _is_a_key(part: str) -> bool:
    return bool(_KEY.fullmatch(part.partition("=")[0]))
