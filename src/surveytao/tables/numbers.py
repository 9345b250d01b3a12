"""Turn a column of text into numbers, with either decimal mark, and refuse to guess."""

from typing import NoReturn

import numpy as np
import pandas as pd

from surveytao.errors import InputError

# What R, Stata, SPSS, Python and Excel write for a missing number.
EMPTY_WORDS = frozenset({"", ".", "na", "nan", "n/a", "#n/a", "null", "#null!"})
MIN_YEAR, MAX_YEAR = 1800, 2200
_SPACES = " \u00a0\u202f'\u2019"


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACES}][0-9]{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"


def refuse(column: pd.Series, is_bad: pd.Series, cause: str) -> NoReturn:
    """Raise an error that names the file, the first bad row and its value."""
    bad = column[is_bad]
    value = bad.iloc[0]
    shown = (
        "empty"
        if pd.isna(value) or value == ""
        else f"{value:g}"
        if isinstance(value, float)
        else repr(str(value)[:60])
    )
    more = f" {len(bad) - 1} more rows have this fault." if len(bad) > 1 else ""
    raise InputError(
        f"{column.attrs.get('source', 'the table')}, row {bad.index[0]}: "
        f"{column.name} is {shown}; {cause}.{more}"
    )


def to_numbers(column: pd.Series) -> pd.Series:
    """Empty cells become NaN. The column as a whole settles which mark is the decimal one."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    text = column.astype("str").fillna("").str.replace("\u2212", "-")
    is_empty = text.str.lower().isin(EMPTY_WORDS)
    readings, misfits = [], []
    for decimal, thousands in (".", ","), (",", "."):
        misfits.append(~(is_empty | text.str.fullmatch(_pattern(decimal, thousands))))
        if not misfits[-1].any():
            plain = text.str.replace(f"[{thousands}{_SPACES}]", "", regex=True).str.replace(
                ",", "."
            )
            readings.append(
                plain.mask(is_empty, "nan")
                .astype("float64[pyarrow]")
                .to_numpy(float, na_value=np.nan)
            )
    if not readings:
        refuse(column, min(misfits, key=lambda misfit: misfit.sum()), "it must be a number")
    differs = pd.Series(readings[0] != readings[-1], column.index) & ~is_empty
    uses_points = column.attrs.get("separator", ",") == "," and not text.str.contains(",").any()
    if differs.any() and not uses_points:
        refuse(
            column,
            differs,
            "its mark could be a decimal mark or a thousands separator. Save the column without "
            "thousands separators, or with another number of decimals",
        )
    numbers = pd.Series(readings[0], column.index, name=column.name)
    numbers.attrs = column.attrs
    return numbers


def within(column: pd.Series, low: float, high: float, *, whole: bool = False) -> pd.Series:
    """Read numbers, and insist that each is present and in range."""
    numbers = to_numbers(column)
    is_bad = ~numbers.between(low, high) | (whole & (numbers != numbers.round()))
    if is_bad.any():
        refuse(column, is_bad, f"it must be a {'whole ' * whole}number from {low:g} to {high:g}")
    return numbers.astype("int64") if whole else numbers
