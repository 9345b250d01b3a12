"""Tables of nodes and ties, from a file or a DataFrame, and what their columns hold."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surveytao.errors import InputError, suggest
from surveytao.tables.codes import is_number
from surveytao.tables.numbers import EMPTY_WORDS, refuse, to_numbers
from surveytao.tables.text_table import column_key, read_text_table


def read_table(table: Any, required: Sequence[str], what: str) -> pd.DataFrame:
    """The required columns are spelt as asked, and the index holds row numbers."""
    if isinstance(table, Path):
        if table.suffix.lower() != ".parquet" or not table.is_file():
            return read_text_table(table, required)
        try:
            table, what = pd.read_parquet(table), str(table)
        except ValueError:
            raise InputError(f"{table}: the file is damaged, or is not Parquet.") from None
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{what} must be a file or a DataFrame.")
    asked = {column_key(name): name for name in required}
    names = [asked.get(column_key(name), str(name)) for name in table]
    for name in required:
        if names.count(name) != 1:
            cause = "are two columns" if name in names else "is no column"
            raise InputError(f"{what}: there {cause} {name!r}.{suggest(name, set(names) - {name})}")
    table = table.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(table) + 1))
    table.attrs = {"source": what}
    return table


def find_column(table: pd.DataFrame, *names: str) -> pd.Series | None:
    """The first of these that the table has."""
    own = {column_key(name): name for name in table}
    return next((table[own[name]] for name in names if name in own), None)


def to_ids(column: pd.Series) -> pd.Series:
    """Text, in which 7 and 7.0 are the same node."""
    text = column.astype("str").fillna("").str.strip()
    if text.str.endswith("0").any() and text.str.contains(r"[.,]0").any():
        text = text.str.replace(r"^(-?[0-9]+)[.,]0{1,2}$", r"\1", regex=True)
    return text


def unique_ids(column: pd.Series) -> pd.Series:
    ids = to_ids(column)
    if (ids == "").any():
        refuse(ids, ids == "", "every row needs one")
    if not ids.is_unique:
        refuse(ids, ids.duplicated(), "an earlier row has the same")
    return ids


def are_whole(ids: pd.Series | pd.Index) -> bool:
    return bool(ids.str.fullmatch("0|-?[1-9][0-9]{0,17}").all())


def finite_numbers(column: pd.Series) -> pd.Series:
    """Empty cells become NaN."""
    numbers = to_numbers(column)
    if np.isinf(numbers).any():
        refuse(column, np.isinf(numbers), "it must be finite")
    return numbers


def typed(column: pd.Series) -> pd.Series:
    """Numbers if every cell is one, and otherwise text. Empty cells are missing."""
    has_numbers = column.dtype.kind in "iuf"
    text = column if has_numbers else column.astype("str").fillna("").str.strip()
    try:
        numbers = finite_numbers(text)
    except InputError:
        if has_numbers:
            raise
        # NA is also Namibia and North America, so it is missing only in a column with no blanks.
        empty = [""] if (text == "").any() else ["NA", "NaN", "#N/A"]
        text = text.mask(text.isin(empty))
        spellings = text.value_counts().index[::-1]
        return text.str.lower().map(dict(zip(spellings.str.lower(), spellings, strict=True)))
    is_whole = (numbers.dropna() % 1 == 0).all() and not numbers.abs().max() > 2**53
    return numbers.astype("Int64") if is_whole else numbers


def is_numeric(column: pd.Series) -> bool:
    """For a typed column. One of numbers with a slip in it is refused, not taken for categories."""
    if pd.api.types.is_numeric_dtype(column):
        return True
    values = [value for value in column.dropna().unique() if value.lower() not in EMPTY_WORDS]
    if len(values) > 10 and np.mean([is_number(value) for value in values[:1000]]) > 0.8:
        slip = next((value for value in values if not is_number(value)), values[0])
        raise InputError(f"{column.name} holds numbers, but also {slip[:60]!r}.")
    return False
