"""Get a file with a known checksum, from a local folder if one has it and else from its address."""

import logging
import shutil
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import httpx

from surveytao.digests import digest_file
from surveytao.errors import InputError
from surveytao.tables.writing import staged

log = logging.getLogger(__name__)

RETRY_WAITS = (1.0, 4.0)
TIMEOUT_SECONDS = 60
MAX_BYTES = 50 * 2**30


class Fetcher:
    """Remembers the checksums in its folders, so that it reads each local file only once."""

    def __init__(self, folders: Sequence[Path] = ()) -> None:
        for folder in folders:
            if not folder.is_dir():
                raise InputError(f"{folder}: there is no such folder to search for local copies.")
        self._files = [
            path for folder in folders for path in sorted(folder.rglob("*")) if path.is_file()
        ]
        self._digest = cache(digest_file)

    def fetch(self, url: str, sha256: str, target: Path) -> None:
        """Put the file at `target`, whole and verified, unless something is there already."""
        if target.exists():
            return
        name = unquote(Path(urlsplit(url).path).name)
        likeliest_first = sorted(self._files, key=lambda path: path.name != name)
        local = next((path for path in likeliest_first if self._digest(path) == sha256), None)
        with staged(target.parent) as staging:
            arriving = staging / target.name
            log.info("Getting %s from %s", target, local or _without_secrets(url))
            if local:
                shutil.copyfile(local, arriving)
            else:
                _download(url, arriving)
            if (found := digest_file(arriving)) != sha256:
                raise InputError(f"{_without_secrets(url)} has the SHA-256 {found}, not {sha256}.")


def _without_secrets(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _download(url: str, target: Path) -> None:
    for wait in (*RETRY_WAITS, None):
        try:
            with httpx.stream(
                "GET", url, follow_redirects=True, timeout=TIMEOUT_SECONDS
            ) as response:
                if response.is_success:
                    return _save(response, target)
                cause = f"the server answered {response.status_code} {response.reason_phrase}"
                may_pass = response.is_server_error or response.status_code == 429
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause, may_pass = (
                str(error) or type(error).__name__,
                isinstance(error, httpx.TransportError),
            )
        if wait is None or not may_pass:
            break
        time.sleep(wait)
    raise InputError(
        f"{_without_secrets(url)} could not be downloaded: {cause}. If you have the file, name its "
        "folder with --local DIR; it is found by its checksum."
    )


def _save(response: httpx.Response, target: Path) -> None:
    with target.open("wb") as stream:
        for chunk in response.iter_bytes():
            stream.write(chunk)
            if stream.tell() > MAX_BYTES:
                raise InputError(
                    f"{target.name}: a download may have at most {MAX_BYTES >> 30} GB."
                )
