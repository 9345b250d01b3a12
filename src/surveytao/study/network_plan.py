"""What the workflow must know of a network entry before it runs."""

import json
from pathlib import Path

from surveytao.config.study import Study
from surveytao.digests import digest_code, digest_file, digest_value
from surveytao.errors import InputError
from surveytao.study.layout import NETWORK, RESULTS


def written_files(entry: str) -> list[Path]:
    """The files of its last run, which its summary lists."""
    summary = NETWORK / entry / "summary.json"
    try:
        return [summary.parent / name for name in json.loads(summary.read_bytes())["files"]]
    except (OSError, ValueError, KeyError, TypeError):
        return [summary / "unreadable"]


def network_digest(study: Study, entry: str) -> str:
    """A user's own table counts by its digest, or by the checksum under which it is fetched."""
    settings = study.network[entry]
    tables = []
    for path in (path for path in settings.files if not path.is_relative_to(RESULTS)):
        if path.is_file():
            tables.append(digest_file(path))
        elif path in settings.pinned:
            tables.append(settings.pinned[path].sha256)
        else:
            raise InputError(f"config/config.yaml: network.{entry}: there is no file {path}.")
    # The analyses are imported by name, which digest_code cannot follow.
    modules = "api", settings.home, f"plots.{settings.plots}"
    code = digest_code(*(f"surveytao.network.{module}" for module in modules))
    choices = study.model_dump(include={"countries", "simulate"})
    own = type(settings).__name__, settings.model_dump(mode="json")
    return digest_value([own, choices, tables, code])
