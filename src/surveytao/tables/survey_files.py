"""Read the needed variables of a respondent-level file, with their labels and missing codes."""

import codecs
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

from surveytao.errors import InputError, suggest
from surveytao.tables.codes import to_code
from surveytao.tables.text_table import column_key, read_text_table

FORMATS = {
    ".sav": "spss",
    ".zsav": "spss",
    ".dta": "stata",
    ".csv": "csv",
    ".tsv": "csv",
    ".txt": "csv",
    ".xlsx": "csv",
}


@dataclass(frozen=True)
class ReadOptions:
    """The settings of `config.file_format.FileFormat`."""

    format: str | None = None
    encoding: str | None = None
    member: str | None = None
    setup: Path | None = None
    positions: str | None = None
    cards: int | None = None


@dataclass(frozen=True)
class Variable:
    """What a file says of one variable. Codes are spelt by `to_code`."""

    name: str
    label: str = ""
    value_labels: Mapping[str, str] = field(default_factory=dict)
    missing: Collection[str] = ()
    is_date: bool = False


@dataclass(frozen=True)
class SurveyData:
    """Variables under their `column_key`. The table's index holds row numbers."""

    table: pd.DataFrame
    variables: Mapping[str, Variable]

    def to_parquet(self, path: Path) -> None:
        table = self.table.copy(deep=False)
        table.attrs = self.table.attrs | {
            "labels": {key: dict(v.value_labels) for key, v in self.variables.items()},
            "missing": {key: list(v.missing) for key, v in self.variables.items()},
        }
        table.to_parquet(path)


def read_dictionary(path: Path, options: ReadOptions) -> list[Variable]:
    """Every variable of a file, without reading its respondents."""
    is_stata = FORMATS.get(path.suffix.lower()) == "stata"
    reader: Any = pyreadstat.read_dta if is_stata else pyreadstat.read_sav
    meta = reader(path, metadataonly=True, user_missing=True, encoding=options.encoding)[1]
    return [
        Variable(
            name,
            meta.column_names_to_labels[name] or "",
            {to_code(k): v for k, v in meta.variable_value_labels.get(name, {}).items()},
        )
        for name in meta.column_names
    ]


def read_survey(
    path: Path,
    variables: Collection[str],
    options: ReadOptions,
    also: Callable[[Sequence[Variable]], Collection[str]] | None = None,
) -> SurveyData:
    """Names match in any letter case. `also` picks further variables from the dictionary."""
    wanted = list(dict.fromkeys(map(column_key, variables)))
    file_format, encoding = options.format or FORMATS.get(path.suffix.lower()), options.encoding
    if file_format is None:
        raise InputError(f"{path}: unknown kind of file. Surveys can be {', '.join(FORMATS)}.")
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    if file_format == "csv":
        table = read_text_table(path, wanted, only=True, encoding=encoding)
        data = SurveyData(table, {key: Variable(key) for key in wanted})
    else:
        data = _read_labelled(path, wanted, file_format, encoding)
    if data.table.empty:
        raise InputError(f"{path}: there are no respondents.")
    return data


def _read_labelled(
    path: Path, wanted: list[str], file_format: str, encoding: str | None
) -> SurveyData:
    reader: Any = pyreadstat.read_dta if file_format == "stata" else pyreadstat.read_sav

    # ReadStat knows iconv's names, and Python's own spelling of each is one of them.
    encoding = encoding and codecs.lookup(encoding).name.replace("_", "-").replace(
        "iso8859", "iso-8859"
    )

    def read(**options: Any) -> tuple[dict[str, Any], Any]:
        try:
            return reader(
                path, encoding=encoding, user_missing=True, output_format="dict", **options
            )
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            is_text = (
                isinstance(error, UnicodeError)
                or "encoding" in str(error)
                or "character set" in str(error)
            )
            advice = " Give the file's encoding, such as latin1 or windows-1252." * is_text
            raise InputError(f"{path}: cannot be read as {file_format}: {error}.{advice}") from None

    present = read(metadataonly=True)[1].column_names
    names = {}
    for key in wanted:
        matches = [name for name in present if column_key(name) == key]
        if not matches:
            raise InputError(f"{path}: there is no variable {key!r}.{suggest(key, present)}")
        if len(matches) > 1:
            raise InputError(f"{path}: the variables {' and '.join(matches)} differ only in case.")
        names[key] = matches[0]
    columns, meta = read(usecols=list(names.values()), disable_datetime_conversion=True)

    table, labels, missing = {}, {}, {}
    for key, name in names.items():
        # Stata's tagged missing values arrive as bare letters among the numbers.
        tags = {tag: f".{tag}" for tag in meta.missing_user_values.get(name, [])}
        is_text = meta.readstat_variable_types[name] == "string"
        if tags:
            values = pd.Series(columns[name], dtype=object)
            spelling = {
                value: tags.get(value) or to_code(value) for value in values.dropna().unique()
            }
            table[key] = values.map(spelling).fillna("").astype("str")
        elif is_text:
            table[key] = pd.Series(columns[name], dtype="str").fillna("").str.strip()
        else:
            table[key] = pd.Series(np.array(columns[name], dtype=float))
        labels[key] = {
            tags.get(value) or to_code(value): label
            for value, label in meta.variable_value_labels.get(name, {}).items()
        }
        missing[key] = list(tags.values()) + [
            to_code(value)
            for limits in meta.missing_ranges.get(name, [])
            for value in table[key][table[key].between(limits["lo"], limits["hi"])].unique()
        ]
    frame = pd.DataFrame(table)
    frame.index += 1
    frame.attrs = {"source": str(path)}
    titles = meta.column_names_to_labels
    return SurveyData(
        frame, {k: Variable(n, titles[n] or "", labels[k], missing[k]) for k, n in names.items()}
    )
