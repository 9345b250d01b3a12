"""Bring a user's file or DataFrame to the numeric columns that a model needs."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from surveytao.arrays import Floats
from surveytao.errors import InputError, listing, suggest
from surveytao.tables.codes import to_code
from surveytao.tables.numbers import EMPTY_WORDS, refuse, to_numbers
from surveytao.tables.survey_files import ReadOptions, Variable, read_dictionary, read_survey
from surveytao.tables.text_table import column_key

type Data = pd.DataFrame | str | Path

MAX_CATEGORIES = 20
_LARGEST = 1e50  # fourth moments must not overflow


def path_of(data: object, role: str = "data") -> Path:
    if not isinstance(data, str | Path):
        raise InputError(f"{role} must be a path or a data frame, not {type(data).__name__}.")
    return Path(data)


def column_names(data: Data, options: ReadOptions | None = None) -> list[str]:
    """Every variable of the data, without reading the respondents."""
    if isinstance(data, pd.DataFrame):
        return [str(name) for name in data.columns]
    return [variable.name for variable in read_dictionary(path_of(data), options or ReadOptions())]


def read_rows(
    data: Data,
    numeric: Sequence[str],
    labels: Sequence[str] = (),
    options: ReadOptions | None = None,
    nonresponse: Collection[str] = (),
    keep: Collection[str] = (),
) -> pd.DataFrame:
    """Columns under the names as asked for, which match in any letter case.

    `numeric` columns hold floats. Empty cells, the file's own missing codes and the `nonresponse`
    codes are NaN there; an ordered categorical counts from 1. `labels` columns, such as a group,
    hold text or NaN. The index has the file's row numbers and `attrs["source"]` its name.
    `nonresponse` does not apply to the columns to `keep`, such as a weight.
    """
    names = list(dict.fromkeys([*numeric, *labels]))
    if isinstance(data, pd.DataFrame):
        attrs, index = {"source": data.attrs.get("source", "the data")}, data.index
        columns = {name: _find(data, name) for name in names}
        variables: Mapping[str, Variable] = {}
    else:
        survey = read_survey(path_of(data), names, options or ReadOptions())
        attrs, index, variables = survey.table.attrs, survey.table.index, survey.variables
        columns = {name: survey.table[column_key(name)] for name in names}
    read = {}
    for name, column in columns.items():
        column = column.rename(name)
        column.attrs = attrs
        variable = variables.get(column_key(name), Variable(name))
        missing = {*variable.missing, *map(to_code, () if name in keep else nonresponse)}
        read[name] = _numbers(column, missing) if name in numeric else _labels(column, variable)
    table = pd.DataFrame(read, index, copy=False)
    table.attrs = {"source": attrs["source"]}
    return table


def read_weights(table: pd.DataFrame, name: str) -> Floats:
    """A numeric column of `read_rows` as sampling weights: present, and none negative."""
    column = table[name]
    if (is_bad := ~(column >= 0)).any():
        refuse(column, is_bad, "a weight must be a number of zero or more")
    if not column.any():
        raise InputError(f"{table.attrs.get('source', 'the data')}: every weight {name} is zero.")
    return column.to_numpy()


def rank_categories(table: pd.DataFrame, name: str) -> tuple[Floats, Floats]:
    """An ordinal column coded 0 to K-1, with NaN kept, and the values that the codes stand for."""
    values = table[name].to_numpy()
    is_present = ~np.isnan(values)
    levels = np.sort(pd.unique(values[is_present]))
    source = table.attrs.get("source", "the data")
    if len(levels) > MAX_CATEGORIES:
        raise InputError(
            f"{source}: {name} has {len(levels)} different values, and an ordinal item may have "
            f"{MAX_CATEGORIES}. Treat it as continuous, or list its non-response codes."
        )
    if len(levels) < 2:
        raise InputError(f"{source}: {name} does not vary, so it cannot be an item.")
    return np.where(is_present, np.searchsorted(levels, values), np.nan), levels


def note_stray_codes(values: Floats, names: Sequence[str]) -> list[str]:
    strays: dict[str, list[str]] = {}
    for name, column in zip(names, values.T, strict=True):
        if codes := _stray_codes(column):
            strays.setdefault(listing(codes), []).append(name)
    return [
        f"The values {codes} of {listing(items)} count as answers. If they are none, list them "
        "under nonresponse."
        for codes, items in strays.items()
    ]


def _stray_codes(column: Floats) -> list[int]:
    """Values of a rating scale that look like undeclared non-responses, such as -1 or 99."""
    head = column[:200]
    if (head != np.rint(head))[~np.isnan(head)].any():
        return []
    counts = pd.Series(column).value_counts().sort_index()
    values = counts.index.to_numpy()
    if not 2 < len(values) <= MAX_CATEGORIES or (values != np.rint(values)).any():
        return []
    runs = np.cumsum(np.diff(values, prepend=values[0]) > 1)
    is_main = runs == np.bincount(runs, counts).argmax()
    if is_main.sum() < 2 or values[is_main][0] not in (0, 1):
        return []
    return [
        int(v) for v in values[~is_main] if v < 0 or v % 10 >= 7 or v > 2 * values[is_main][-1] + 1
    ]


def _find(data: pd.DataFrame, name: str) -> pd.Series:
    names = [str(each) for each in data.columns]
    found = [k for k, each in enumerate(names) if each == name] or [
        k for k, each in enumerate(names) if column_key(each) == column_key(name)
    ]
    if not found:
        hint = suggest(name, names) or f" Its columns are {listing(names)}."
        raise InputError(f"the data: there is no column {name!r}.{hint}")
    if len(found) > 1:
        raise InputError(f"the data: two columns are named {name!r}.")
    return data.iloc[:, found[0]]


def _numbers(column: pd.Series, missing: set[str]) -> Floats:
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        is_gone = column.isna() | column.isin(_among(column.cat.categories, missing))
        return np.where(is_gone, np.nan, column.cat.codes + 1.0)
    if column.dtype.kind in "mM":
        refuse(column, column.notna(), "it must be a number, not a date")
    if missing:
        column = column.mask(column.isin(_among(column.unique(), missing)))
    values = to_numbers(column).to_numpy(float, na_value=np.nan)
    if (is_bad := np.abs(values) > _LARGEST).any():
        refuse(column, pd.Series(is_bad, column.index), "that is too large to analyse")
    return values


def _among(values: Collection[object], codes: set[str]) -> list[object]:
    return [value for value in pd.Series(values).tolist() if to_code(value) in codes]


def _labels(column: pd.Series, variable: Variable) -> pd.api.extensions.ExtensionArray:
    """Spellings that differ in case, in how accents are stored, or as 1 and 1.0 are one label."""
    positions, values = pd.factorize(column)
    spelt: dict[str, str] = {}
    texts: list[str | None] = []
    for value in values.tolist():
        code = unicodedata.normalize("NFC", to_code(value))
        # NA is also Namibia, so among text only an empty cell is missing.
        if not code or code in variable.missing or (code != "na" and code in EMPTY_WORDS):
            texts.append(None)
        else:
            shown = value.strip() if isinstance(value, str) else code
            texts.append(spelt.setdefault(code, variable.value_labels.get(code) or shown))
    if all(code == "na" or code.lstrip("-").replace(".", "", 1).isdigit() for code in spelt):
        texts = [None if text and text.casefold() == "na" else text for text in texts]
    return pd.array([*texts, None], dtype="str").take(positions)
