"""The columns of the surveys sheet that say where a file is, and where it comes from."""

import re
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import model_validator

from surveytao.config.base import Name, Settings
from surveytao.config.cells import AnyCase

DOWNLOADS = Path("resources")


class Source(Settings):
    survey: Name
    """The id of this file in the study."""
    path: Path | None = None
    """The file, from the study's folder. With a `url`, where to keep the download."""
    url: str | None = None
    """Where to download the file. Needs `sha256`."""
    sha256: Annotated[str | None, AnyCase] = None
    """The file's checksum. The run stops if the file differs."""
    get_from: str = ""
    """Where a person gets a file that is behind a login: an address, or directions."""

    @model_validator(mode="after")
    def _can_be_found(self) -> Self:
        if not (self.path or self.url):
            raise ValueError("give a path or a url")
        if self.url and not self.url.lower().startswith(("https://", "http://")):
            raise ValueError("a url starts with https:// or http://")
        if self.url and not self.sha256:
            raise ValueError("a url needs a sha256, so that a changed file is noticed")
        if self.sha256 and (len(self.sha256) != 64 or self.sha256.strip("0123456789abcdef")):
            raise ValueError("a sha256 has 64 hexadecimal digits")
        return self

    @property
    def location(self) -> Path:
        """Where the file is, or will be once downloaded."""
        if self.path:
            return self.path
        suffixes = "".join(Path(urlsplit(self.url or "").path).suffixes[-2:])
        extension = re.sub(r"[^.A-Za-z0-9]", "", suffixes)
        return DOWNLOADS / f"{self.survey}-{str(self.sha256)[:12]}{extension}"
