"""Upload one file to a draft on Zenodo, Dataverse or OSF. Nothing here can publish."""

import html
import json
import logging
import tempfile
import time
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from surveytao.config.source import Address
from surveytao.digests import digest_file
from surveytao.errors import InputError
from surveytao.remote.services import OSF_API, SIGNS, linked, list_files
from surveytao.remote.web import Web, WebError

log = logging.getLogger(__name__)

LOCK_WAITS = (1, 2, 4, 8, 15, 30, 60, 60, 60, 60)  # seconds, while Dataverse works on a dataset


class Record(NamedTuple):
    title: str
    description: str
    authors: list[str]
    date: str
    licence: str | None = None
    version: int | None = None
    contact: str | None = None
    collection: str | None = None


@dataclass
class Deposit:
    """`draft` is set as soon as there is one, so that a failed upload can be taken up again."""

    web: Web
    server: str
    file: Path
    record: Record
    draft: str | None = None

    def upload(self) -> str:
        """Returns the page at which a person reviews the draft."""
        raise NotImplementedError

    @property
    def _sign(self) -> Any:
        return SIGNS[type(self).__name__.lower()]

    def _get(self, url: str) -> Any:
        return self.web.json(url, self._sign)

    def _send(self, method: str, url: str, values: Any) -> Any:
        return self.web.send(method, url, self._sign, lambda: {"json": values})

    def _put_file(self, url: str) -> Any:
        def chunks() -> Iterator[bytes]:
            with self.file.open("rb") as stream:
                yield from iter(lambda: stream.read(2**20), b"")

        headers = {"Content-Length": str(self.file.stat().st_size)}
        headers["Content-Type"] = "application/octet-stream"
        return self.web.send(
            "PUT", url, self._sign, lambda: {"content": chunks(), "headers": headers}
        )

    def _has(self, algorithm: str, listed: str) -> bool:
        return digest_file(self.file, algorithm.lower().replace("-", "")) == listed.lower()

    def _confirm(self, algorithm: str, listed: str | None) -> None:
        if not listed:
            log.warning("The server gave no checksum, so check the upload yourself.")
        elif not self._has(algorithm, listed):
            raise WebError(f"the server's copy has another {algorithm.upper()}, so it is damaged")

    def _refuse_over(self, gigabytes: int) -> None:
        if self.file.stat().st_size > gigabytes * 10**9:
            raise InputError(f"{self.file}: {self.server} takes files of up to {gigabytes} GB.")


class Zenodo(Deposit):
    def upload(self) -> str:
        self._refuse_over(50)
        record, api = self.record, f"{self.server}/api/deposit/depositions"
        draft = (
            self._get(f"{api}/{quote(self.draft, '')}")
            if self.draft
            else self._send("POST", api, {})
        )
        if draft.get("submitted"):
            later = self._send("POST", f"{api}/{draft['id']}/actions/newversion", {})
            draft = self._get(later["links"]["latest_draft"])
        self.draft = str(draft["id"])
        # What a person has already added to the draft stays.
        metadata = (draft.get("metadata") or {}) | {
            "title": record.title,
            "upload_type": "dataset",
            "description": html.escape(record.description),
            "creators": [{"name": name} for name in record.authors],
            "publication_date": record.date,
            "access_right": "open" if record.licence else "closed",
        }
        metadata |= {"license": record.licence.lower()} if record.licence else {}
        metadata |= {"version": str(record.version)} if record.version else {}
        self._send("PUT", f"{api}/{self.draft}", {"metadata": metadata})
        stored = self._put_file(f"{draft['links']['bucket']}/{quote(self.file.name, '')}")
        self._confirm("md5", stored.get("checksum", "").removeprefix("md5:"))
        return draft["links"].get("html") or f"{self.server}/deposit/{self.draft}"


class Dataverse(Deposit):
    def upload(self) -> str:
        if not self.draft:
            url = f"{self.server}/api/dataverses/{quote(str(self.record.collection), '')}/datasets"
            made = self._send("POST", url, self._metadata())["data"]
            self.draft = str(made.get("persistentId") or made["id"])
        elif self._is_there():
            return self._page()
        self._wait()
        # Dataverse unpacks a zip, but only one layer of it.
        with tempfile.TemporaryFile() as wrapper:
            with zipfile.ZipFile(wrapper, "w", strict_timestamps=False) as outer:
                outer.write(self.file, self.file.name)
            about = {"description": "The replication archive", "tabIngest": "false"}
            body = {
                "files": {"file": (f"{self.file.name}.zip", wrapper, "application/zip")},
                "data": {"jsonData": json.dumps(about)},
            }
            files = self.web.send("POST", self._url("add"), self._sign, lambda: body)["data"][
                "files"
            ]
        if len(files) != 1:
            raise WebError(f"the server unpacked the archive into {len(files)} files")
        stored = files[0]["dataFile"]
        checksum = stored.get("checksum") or {"type": "md5", "value": stored.get("md5")}
        self._confirm(checksum["type"], checksum["value"])
        self._wait()
        return self._page()

    def _url(self, action: str) -> str:
        if str(self.draft).isdecimal():
            return f"{self.server}/api/datasets/{self.draft}/{action}"
        query = urlencode({"persistentId": self.draft})
        return f"{self.server}/api/datasets/:persistentId/{action}?{query}"

    def _page(self) -> str:
        key = "id" if str(self.draft).isdecimal() else "persistentId"
        return f"{self.server}/dataset.xhtml?{urlencode({key: self.draft, 'version': 'DRAFT'})}"

    def _is_there(self) -> bool:
        address = Address("dataverse", self.server, str(self.draft), version=":latest")
        files = (each for each in list_files(address, self._get) if each.checksum)
        return any(
            self._has(*f.checksum) for f in files if f.checksum and f.paths[0].endswith(".zip")
        )

    def _wait(self) -> None:
        for seconds in LOCK_WAITS:
            if not (locks := self._get(self._url("locks"))["data"]):
                return
            time.sleep(seconds)
        raise WebError(f"the dataset stays locked ({locks[0].get('lockType')})")

    def _metadata(self) -> dict[str, Any]:
        def field(name: str, value: Any, kind: str = "primitive") -> dict[str, Any]:
            is_list = isinstance(value, list)
            return {"typeName": name, "multiple": is_list, "typeClass": kind, "value": value}

        def several(name: str, part: str, values: list[Any]) -> dict[str, Any]:
            return field(name, [{part: field(part, value)} for value in values], "compound")

        record = self.record
        fields = [
            field("title", record.title),
            several("author", "authorName", record.authors),
            several("datasetContact", "datasetContactEmail", [record.contact]),
            several("dsDescription", "dsDescriptionValue", [html.escape(record.description)]),
            field("subject", ["Social Sciences"], "controlledVocabulary"),
        ]
        return {"datasetVersion": {"metadataBlocks": {"citation": {"fields": fields}}}}


class Osf(Deposit):
    def upload(self) -> str:
        self._refuse_over(5)
        api = f"{OSF_API.get(self.server, self.server)}/v2/nodes/"
        if self.draft:
            node = self._get(f"{api}{quote(self.draft, '')}/")["data"]
        else:
            about = {"title": self.record.title, "description": self.record.description}
            about |= {"category": "data"}
            values = {"type": "nodes", "attributes": about | {"public": False}}
            node = self._send("POST", api, {"data": values})["data"]
        if node["attributes"].get("public"):
            raise InputError(f"The project {node['id']} is public, so a file in it is published.")
        self.draft, files = node["id"], f"{api}{node['id']}/files/"
        (root,) = (p for p in linked(files, "data", self._get) if _name(p) == "osfstorage")
        try:
            query = urlencode({"kind": "file", "name": self.file.name})
            stored = self._put_file(f"{root['links']['upload']}?{query}")
        except WebError as fault:
            if fault.status != 409:
                raise
            listed = linked(f"{files}osfstorage/", "data", self._get)
            namesake = next(each for each in listed if _name(each) == self.file.name)
            stored = self._put_file(f"{namesake['links']['upload']}?kind=file")
        hashes = (stored["data"]["attributes"].get("extra") or {}).get("hashes") or {}
        self._confirm("sha256", hashes.get("sha256"))
        return f"{self.server}/{self.draft}"


def _name(entry: Any) -> str:
    return entry["attributes"]["name"]
