"""The survey files to search: those of a study, or those that the user names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from surveytao.config.file_format import FileFormat
from surveytao.config.rows import SurveyRow
from surveytao.config.sheets import read_cells, sheet_files
from surveytao.config.source import Source
from surveytao.config.study import load_study
from surveytao.harmonise.search.index import SurveyFile
from surveytao.tables.survey_files import ReadOptions

DATA_SUFFIX = re.compile(
    r"\.(z?sav|por|dta|sas7bdat|xpt|rds|rda|rdata|parquet|[ct]sv|tab|dat|xlsx?|zip|gz|bz2|xz)"
)
_FIXED_WIDTH = re.compile(r".*\.(dat|txt|asc)(\.(gz|bz2|xz))?", re.IGNORECASE)
_SETUPS = ".sps", ".dct", ".sas"  # those with the most labels first


class _File(FileFormat, Source):
    """A row's other cells may still be empty, since a search is how one finds what goes in them."""


def study_files(directory: Path, encoding: str | None) -> list[SurveyFile]:
    files = []
    for sheet in sheet_files(load_study(directory), "surveys", directory=directory):
        for where, cells in read_cells(sheet, SurveyRow).items():
            row = _File.parse({k: v for k, v in cells.items() if k in _File.model_fields}, where)
            if row.has_respondents:
                setup = directory / row.setup if row.setup else None
                options = replace(row.read_options, setup=setup, encoding=row.encoding or encoding)
                files.append(SurveyFile(row.survey, directory / row.location, options))
    return files


def loose_files(paths: Sequence[str | Path], options: ReadOptions) -> list[SurveyFile]:
    """Each file once, under an id made from its name."""
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        for file in files_under(path) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    files: dict[str, SurveyFile] = {}
    for path in found.values():
        name = Path(path.name.removesuffix(".gz")).stem
        survey = stem = re.sub(r"[^A-Za-z0-9.-]+", "_", name).strip("_.-")[:90] or "survey"
        copies = 1
        while survey.casefold() in files:
            survey = f"{stem}_{(copies := copies + 1)}"
        own = replace(options, setup=options.setup or _setup_beside(path))
        files[survey.casefold()] = SurveyFile(survey, path, own)
    return list(files.values())


def _setup_beside(path: Path) -> Path | None:
    """The setup with a fixed-width file's name, apart from words such as "Data" and "Setup"."""
    if not (_FIXED_WIDTH.fullmatch(path.name) and path.is_file()):
        return None
    for suffix in _SETUPS:
        for setup in sorted(path.parent.glob(f"*{suffix}", case_sensitive=False)):
            if _bare_name(setup) == _bare_name(path):
                return setup
    return None


def _bare_name(path: Path) -> str:
    return re.sub(r"data|setup|[\W_]", "", path.name.partition(".")[0].casefold())


def files_under(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.rglob("*"), key=lambda path: (len(path.parts), path))
        if DATA_SUFFIX.fullmatch(path.suffix.lower())
        and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        and path.is_file()
    ]
