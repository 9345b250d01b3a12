"""The survey files to search: those of a study, or those that the user names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from surveytao.config.file_format import FileFormat
from surveytao.config.rows import SurveyRow
from surveytao.config.sheets import read_cells, sheet_files
from surveytao.config.source import Source, new_id
from surveytao.config.study import load_study
from surveytao.harmonise.search.index import SurveyFile
from surveytao.tables.survey_files import ReadOptions

DATA_SUFFIX = re.compile(
    r"\.(z?sav|por|dta|sas7bdat|xpt|rds|rda|rdata|parquet|[ct]sv|tab|dat|xlsx?|zip|gz|bz2|xz)"
)
_FIXED_WIDTH = re.compile(r".*\.(dat|txt|asc)(\.(gz|bz2|xz))?", re.IGNORECASE)
_SETUPS = ".sas", ".dct", ".sps"  # the last wins, and SPSS's have the most labels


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
    setups = cache(_setups_in)
    for path in found.values():
        survey = new_id(path.name, files)
        is_bare = not options.setup and _FIXED_WIDTH.fullmatch(path.name)
        setup = setups(path.parent).get(_bare_name(path)) if is_bare else options.setup
        files[survey.casefold()] = SurveyFile(survey, path, replace(options, setup=setup))
    return list(files.values())


def _setups_in(folder: Path) -> dict[str, Path]:
    paths = (p for s in _SETUPS for p in sorted(folder.glob(f"*{s}", case_sensitive=False)))
    return {_bare_name(path): path for path in paths}


def _bare_name(path: Path) -> str:
    """What a fixed-width file's name and its setup's share."""
    return re.sub(r"data|setup|[\W_]", "", path.name.partition(".")[0].casefold())


def files_under(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.rglob("*"), key=lambda path: (len(path.parts), path))
        if DATA_SUFFIX.fullmatch(path.suffix.lower())
        and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        and path.is_file()
    ]
