"""The columns of the surveys sheet that say where a file is, and where it comes from."""

import re
from collections.abc import Container
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, NamedTuple, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import Field, field_validator, model_validator

from surveytao.config.base import Name, Settings
from surveytao.config.cells import AnyCase

DOWNLOADS = Path("resources")

_ZENODO, _SANDBOX, _OSF = "https://zenodo.org", "https://sandbox.zenodo.org", "https://osf.io"
_HOSTS = {"zenodo.org": "zenodo", "sandbox.zenodo.org": "zenodo", "osf.io": "osf"}
_IDENTIFIER = re.compile(
    r"(?:(?:doi:\s*|(?:https?://)?(?:dx\.|www\.)?doi\.org/)?(?P<doi>10\.\d{4,9}/\S+)"
    r"|(?:hdl:|https?://hdl\.handle\.net/)(?P<handle>\S+/\S+))",
    re.IGNORECASE,
)
_DATAVERSE = re.compile(
    r"(?P<base>.*?)/(?:(?P<dataset>dataset\.xhtml|citation)|file\.xhtml"
    r"|api/(?:v1/)?access/datafile/(?:(?P<id>\d+)|:persistentId/?))"
)
_ZENODO_RECORD = re.compile(
    r"/(?:(?:api/)?records?/|doi/10\.\d+/zenodo\.)(?P<id>\d+)"
    r"(?:/files(?:/(?P<file>.+?)(?:/content)?)?)?/?"
)
_OSF_PROJECT = re.compile(r"/(?P<id>[a-z0-9]{5,})(?:/overview|/files(?:/osfstorage)?)?/?")
# What each service calls that key in a link's query.
SHARE_KEYS = {"dataverse": "key", "zenodo": "token", "osf": "view_only"}
_OSF_FILE = re.compile(r"/(?:download/\w+|\w+/download)/?")


class Address(NamedTuple):
    """What a url points at."""

    service: str  # plain, dataverse, zenodo or osf; or doi, until a resolver says which
    server: str = ""
    record: str = ""  # the id of a dataset, record or project, or of one file
    is_file: bool = False
    file: str = ""
    version: str = ""
    share_key: str = ""  # in a link that shares a private record


def parse_address(url: str, service: str | None = None) -> Address:
    """Recognise a service's address by its form, or by its host where the form is a common one."""
    if identifier := _IDENTIFIER.fullmatch(unquote(url)):
        return _identified(identifier["doi"] or identifier["handle"])
    if not url.lower().startswith(("https://", "http://")):
        raise ValueError("a url starts with https:// or http://, or is a DOI such as doi:10.7910/X")
    parts = urlsplit(url)
    if not parts.hostname or parts.port == 0:  # asking for the port also checks it
        raise ValueError("the url names no server")
    server, path = f"{parts.scheme}://{parts.netloc}", unquote(parts.path)
    query = dict(parse_qsl(parts.query))
    host = parts.hostname.removeprefix("www.")
    kind = service or _HOSTS.get(host, "dataverse")
    key = query.get(SHARE_KEYS.get(kind, ""), "")
    if kind == "dataverse" and (found := _DATAVERSE.fullmatch(path)):
        ids = found["id"], *map(query.get, ("persistentId", "fileId", "id"))
        is_certain = found["dataset"] != "citation" or "persistentId" in query
        if is_certain and (record := next(filter(None, ids), "")):
            base, is_file = server + found["base"], not found["dataset"]
            return Address(
                kind, base, record, is_file, version=query.get("version", ""), share_key=key
            )
    if host in _HOSTS:
        server = f"https://{host}"
    if kind == "zenodo" and (found := _ZENODO_RECORD.fullmatch(path)):
        version = "draft" if key and query.get("preview") == "1" else ""
        return Address(kind, server, found["id"], False, found["file"] or "", version, key)
    if kind == "osf" and _OSF_FILE.fullmatch(path):
        return Address(kind, server, f"{path}?{parts.query}".rstrip("?"), is_file=True)
    if kind == "osf" and (found := _OSF_PROJECT.fullmatch(path.lower())):
        return Address(kind, server, found["id"], share_key=key)
    if service not in (None, "plain"):
        raise ValueError(f"the url is not the address of a record or a file on {service}")
    return Address("plain", is_file=True, file=PurePosixPath(path).name)


def _identified(name: str) -> Address:
    if found := re.fullmatch(r"10\.(5281|5072)/zenodo\.(\d+)", name.lower()):
        return Address("zenodo", _ZENODO if found[1] == "5281" else _SANDBOX, found[2])
    if found := re.fullmatch(r"10\.17605/osf\.io/(\w+)", name.lower()):
        return Address("osf", _OSF, found[1])
    return Address("doi", record=name)


def new_id(name: str, taken: Container[str]) -> str:
    """A survey's id from its file's name. The ids that are `taken` are casefolded."""
    stem = PurePosixPath(name.removesuffix(".gz")).stem
    survey = stem = re.sub(r"[^A-Za-z0-9.-]+", "_", stem).strip("_.-")[:90] or "survey"
    copies = 1
    while survey.casefold() in taken:
        survey = f"{stem}_{(copies := copies + 1)}"
    return survey


class Source(Settings):
    survey: Name
    """The id of this file in the study."""
    path: Path | None = None
    """The file, from the study's folder. With a `url`, where to keep the download."""
    url: str | None = Field(default=None, max_length=4000)
    """A file's address, or the page or DOI of a record on Dataverse, Zenodo or OSF."""
    file: str | None = Field(default=None, max_length=1000)
    """Which file of that record, with its folders if the name is not unique."""
    version: str | None = None
    """The version of a Dataverse dataset, such as `2.1` or `draft`. By default, the latest."""
    service: Annotated[Literal["dataverse", "zenodo", "osf", "plain"] | None, AnyCase] = None
    """What runs at the `url`, where its form does not say. `plain` downloads it as it stands."""
    sha256: Annotated[str | None, AnyCase] = None
    """The file's checksum. The run stops if the file differs, or to report a download's."""
    get_from: str = ""
    """Where a person gets a file that is behind a login: an address, or directions."""
    redistribute: Annotated[Literal["microdata", "counts", "none"], AnyCase] = "counts"
    """What may leave this machine: the file too, only its counts, or neither."""

    @field_validator("version")
    @classmethod
    def _is_a_version(cls, text: str | None) -> str | None:
        version = text and text.lower().removeprefix("v").replace(",", ".")
        if version and not re.fullmatch(r"\d+(\.\d+)?|draft", version):
            raise ValueError("a version is a number such as 2.1, or draft")
        return version

    @model_validator(mode="after")
    def _can_be_found(self) -> Self:
        if not self.url and (self.file or self.version or self.service):
            raise ValueError("file, version and service go with a url; a local file needs a path")
        if not (self.path or self.url):
            raise ValueError("give a path or a url")
        if self.sha256 and not re.fullmatch("[0-9a-f]{64}", self.sha256):
            raise ValueError("a sha256 has 64 hexadecimal digits")
        if address := self.address:
            if not (address.is_file or address.file or address.service == "doi"):
                raise ValueError("the url is of a whole record, so name one of its files in `file`")
            if self.version and (address.is_file or address.service not in ("dataverse", "doi")):
                raise ValueError("only a Dataverse dataset takes a version")
        return self

    @property
    def address(self) -> Address | None:
        return self.address_at(self.url) if self.url else None

    def address_at(self, url: str) -> Address:
        """This row's file at `url`, which is its own or the one that its DOI leads to."""
        found = parse_address(url, self.service)
        return found._replace(file=self.file or found.file, version=self.version or found.version)

    @property
    def file_name(self) -> str:
        """What the file is called where it comes from; empty if the row does not say."""
        return PurePosixPath(address.file).name if (address := self.address) else ""

    @property
    def location(self) -> Path:
        """Where the file is, or will be once downloaded."""
        if self.path:
            return self.path
        suffixes = "".join(PurePosixPath(self.file_name).suffixes[-2:])
        extension = re.sub(r"[^.A-Za-z0-9]", "", suffixes)[-40:]
        return DOWNLOADS / f"{self.survey}-{(self.sha256 or 'unchecked')[:12]}{extension}"
