"""What the workflow must know of the report before it runs."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from surveytao.config.sheets import Survey
from surveytao.config.study import Study
from surveytao.digests import digest_code, digest_file, digest_value
from surveytao.study.layout import REPORT, REPORT_FILES

_TEMPLATES = Path(__file__).parents[1] / "report" / "templates"
_UNUSED = {"local", "archive", "update"}


def report_files() -> list[Path]:
    """The page, and the files that its last run listed."""
    listing = REPORT_FILES / "files.json"
    try:
        return [
            REPORT,
            *(REPORT_FILES / name for name in json.loads(listing.read_bytes())["files"]),
        ]
    except (OSError, ValueError, KeyError, TypeError):
        return [listing / "unreadable"]


def report_digest(study: Study, surveys: Sequence[Survey]) -> str:
    """Its code, and what it reads from the config and the sheets and not from any result."""
    sheets = [
        [s.row.survey, s.row.citation, s.row.redistribute, [(q.item, q.wording) for q in s.items]]
        for s in surveys
    ]
    templates = [digest_file(path) for path in sorted(_TEMPLATES.glob("*.*"))]
    code = digest_code("surveytao.report.page"), templates, version("surveytao")
    return digest_value([study.model_dump(mode="json", exclude=_UNUSED), sheets, code])
