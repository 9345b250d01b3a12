"""Take tokens, the keys in addresses and this machine's paths out of what is passed on."""

import json
import mmap
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from surveytao.remote.tokens import Tokens
from surveytao.remote.urls import secrets_in, without_keys

# Shorter text turns up in numbers and names by chance. In an address, a secret of any length goes.
_SHORTEST = 8
_URL = re.compile(r"https?://[^\s\"'<>\\]+", re.IGNORECASE)
_URL_END = ".,;)"
_START = r"(?<![\w+/.~<-])"  # not inside another path, an address, base64 or a closing tag
_HOMES = r"(?:/home/|/Users/|[A-Z]:\\+Users\\+)[^/\\\s\"',]+(?=[/\\])"


class Scrubber:
    """`moved` maps paths outside the study, in the current folder, to their stand-ins."""

    def __init__(self, moved: Mapping[str, str], texts: Iterable[str]) -> None:
        urls = (url.rstrip(_URL_END) for text in texts for url in _URL.findall(text))
        # A plain word, as in ?key=democracy, would be struck from every table.
        secrets = {*Tokens().all(), *(s for u in urls for s in secrets_in(u) if not s.isalpha())}
        self._secrets = sorted((s for s in secrets if len(s) >= _SHORTEST), key=len, reverse=True)
        folders = {Path.cwd(): "."}
        with suppress(RuntimeError):
            folders.setdefault(Path.home(), "~")
        paths = {str(old): new for old, new in folders.items() if old.name} | dict(moved)
        paths |= {json.dumps(old)[1:-1]: new for old, new in paths.items()}
        self._paths = sorted(paths.items(), key=lambda pair: -len(pair[0]))

    def text(self, text: str) -> str:
        text = _URL.sub(_public, text)
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        for old, new in self._paths:
            if old in text:
                text = re.sub(rf"{_START}{re.escape(old)}(?![\w-])", new.replace("\\", "/"), text)
        if "/home/" in text or "Users" in text:
            text = re.sub(_START + _HOMES, "~", text)
        return text

    def finds_in(self, path: Path, secrets_only: bool = False) -> bool:
        """For a file that cannot be edited."""
        paths = [old for old, _ in self._paths if len(old) >= _SHORTEST and not secrets_only]
        if not path.stat().st_size:
            return False
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return any(data.find(text.encode()) >= 0 for text in (*self._secrets, *paths))


def _public(found: re.Match[str]) -> str:
    # A CSV file's next cell may follow the address directly.
    url, comma, rest = found[0].partition(",")
    bare = url.rstrip(_URL_END)
    return without_keys(bare) + url[len(bare) :] + comma + _URL.sub(_public, rest)
