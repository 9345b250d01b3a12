"""Access tokens. The environment binds each to its server, so that no sheet can redirect one."""

import os
import re

import httpx

from surveytao.errors import InputError

VARIABLE = "SURVEYTAO_TOKENS"

_OSF_SERVERS = r"https://((api|files(\.[a-z]+-\d+)?)\.)?osf\.io"
_USUAL = {
    "ZENODO_TOKEN": r"https://zenodo\.org",
    "ZENODO_SANDBOX_TOKEN": r"https://sandbox\.zenodo\.org",
    "OSF_TOKEN": _OSF_SERVERS,
}


def server_of(url: httpx.URL) -> str:
    """Scheme, host and port, as the client that will connect reads them."""
    return f"{url.scheme}://{url.netloc.decode()}"


class Tokens:
    def __init__(self) -> None:
        self._by_pattern: dict[str, str] = {}
        for entry in filter(None, re.split(r"[\s,;]+", os.environ.get(VARIABLE, ""))):
            host, _, token = entry.partition("=")
            server = host.lower().rstrip("/") if "://" in host else f"https://{host.lower()}"
            self._add(re.escape(server), token, f"{VARIABLE} must hold entries such as HOST=TOKEN")
        for variable, pattern in _USUAL.items():
            if token := os.environ.get(variable, "").strip():
                self._add(pattern, token, f"{variable} must hold just a token")

    def _add(self, pattern: str, token: str, rule: str) -> None:
        if not re.fullmatch(r"[!-~]+", token):  # else the client's own error would quote it
            raise InputError(f"{rule}, in plain ASCII without spaces.")
        self._by_pattern.setdefault(pattern, token)

    def meant_for(self, url: httpx.URL) -> str | None:
        matching = (t for p, t in self._by_pattern.items() if re.fullmatch(p, server_of(url)))
        return next(matching, None)

    def all(self) -> list[str]:
        return sorted(self._by_pattern.values(), key=len, reverse=True)

    def hidden(self, text: str) -> str:
        """Servers quote a token when they refuse it."""
        for token in self.all():
            text = text.replace(token, "[token]")
        return text


def how_to_set(url: httpx.URL) -> str:
    usual = (name for name, pattern in _USUAL.items() if re.fullmatch(pattern, server_of(url)))
    return next(usual, f"{VARIABLE} to {server_of(url).removeprefix('https://')}=TOKEN")
