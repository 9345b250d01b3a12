"""Draft the surveys sheet from what files say of their variables. What is in doubt stays empty."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from surveytao.errors import InputError, listing
from surveytao.harmonise.checks.design import likely_fieldwork, likely_weights
from surveytao.harmonise.paths import seen_from
from surveytao.harmonise.search.files import loose_files
from surveytao.harmonise.search.index import SurveyFile, dictionary_of
from surveytao.progress import progress_bar
from surveytao.tables.lexicon import words
from surveytao.tables.survey_files import ReadOptions, Variable

COLUMNS = ["survey", "path", "setup", "encoding", "country", "country_column", "year"]
COLUMNS += ["year_column", "years", "year_rule", "weight", "exclude", "citation", "notes"]

_COUNTRY = re.compile(
    r"(country|cntry|isocntry|nation|pais|pays|paese|страна|国家)( (code|name|region|id|iso))*"
    r"|iso( ?3166)?( ?[23]c?)?( country)?( code)?"
)
_WEIGHT = re.compile(r"weight|wt|wgt")
_YEAR = re.compile(r"year|ano|anio|annee|jahr")


def draft_surveys(paths: Sequence[str | Path], study: Path) -> pd.DataFrame:
    """A row for each data file in `paths`, which are files or folders."""
    for path in (path for path in paths if not Path(path).exists()):
        raise InputError(f"{path}: there is no such file or folder.")
    if not (files := loose_files(paths, ReadOptions())):
        raise InputError(f"There is no survey file in {listing(paths)}.")
    rows = []
    with progress_bar(f"Reading the labels of {len(files)} files", len(files)) as advance:
        for file in files:
            places = {"path": file.path, "setup": file.options.setup}
            cells = {k: seen_from(study, path).as_posix() for k, path in places.items() if path}
            rows.append({"survey": file.survey} | cells | _design(file))
            advance()
    table = pd.DataFrame(rows, columns=COLUMNS, dtype="str").fillna("")
    return table if table["setup"].any() else table.drop(columns="setup")


def _design(file: SurveyFile) -> dict[str, str]:
    try:
        dictionary = dictionary_of(file)
    except InputError as fault:
        return {"notes": str(fault).removeprefix(f"{file.path}: ")}
    countries = _called(_COUNTRY, dictionary)
    fieldwork = likely_fieldwork(dictionary)
    years = [fieldwork] if fieldwork else _called(_YEAR, dictionary)
    weights = _called(_WEIGHT, dictionary) or likely_weights(dictionary)
    cells, notes = {}, []
    for column, names, advice in [
        ("country_column", countries, "Give the country"),
        ("year_column", years, "Give the year"),
        ("weight", weights, "No weight was found"),
    ]:
        if len(names) == 1:
            cells[column] = names[0]
        else:
            notes.append(f"Choose the {column}: {listing(names, 8)}" if names else advice)
    return cells | {"notes": ". ".join(notes)}


def _called(pattern: re.Pattern[str], dictionary: Sequence[Variable]) -> list[str]:
    """A name counts only if the label adds nothing to it: `country` may be that of one's birth."""
    return [v.name for v in dictionary if pattern.fullmatch(" ".join(words(v.label or v.name)))]
