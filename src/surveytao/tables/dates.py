"""Find the year in a column of years or dates, however they are written."""

import re

import numpy as np
import pandas as pd

from surveytao.tables.codes import to_code
from surveytao.tables.numbers import EMPTY_WORDS, MAX_YEAR, MIN_YEAR, refuse

FIRST_POLL = 1935  # two-digit years start here
NOT_A_YEAR = (
    f"it must be one year from {MIN_YEAR} to {MAX_YEAR}, or a date that holds one. For a date such "
    "as 160317, give its date_format (YYMMDD)"
)

_YEAR = r"(1[89]\d\d|2[01]\d\d)"
_DAY, _MONTH = r"(?:0[1-9]|[12]\d|3[01])", r"(?:0[1-9]|1[0-2])"
# No eight digits fit both, because a month is never 18 to 21.
_PACKED = re.compile(rf"{_YEAR}{_MONTH}{_DAY}(?:[t ]?[\d:]*)|[0-3]?\d[0-3]\d{_YEAR}")
_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[+-]\d\d:?\d\d)?")
_SPAN = re.compile(rf"{_YEAR}\s*[/\u2013-]\s*(\d\d)")


def year_in(code: str, date_format: str | None = None) -> float:
    """The one year that a code can mean, or NaN. Day and month may come in either order."""
    if date_format:
        return _by_format(code, date_format.lower())
    if packed := _PACKED.fullmatch(code):
        return float(packed[1] or packed[2])
    if (span := _SPAN.fullmatch(code)) and int(span[2]) == (int(span[1]) + 1) % 100:
        return np.nan  # 2018/19
    if re.fullmatch(r"-.*|\d*\.\d*", code) and not re.fullmatch(rf"\d\d?\.{_YEAR}", code):
        return np.nan
    years = set(re.findall(rf"(?<!\d){_YEAR}(?!\d)", _CLOCK.sub("", code)))
    return float(years.pop()) if len(years) == 1 else np.nan


def _by_format(code: str, date_format: str) -> float:
    if code.isdecimal():  # a number has lost its leading zeros
        code = code.zfill(len(date_format))
    parts = {
        "yyyy": r"(\d{4})",
        "yy": r"(\d\d)",
        "mmm": r"[^\W\d]+",
        "mm": r"\d\d?",
        "dd": r"\d\d?",
    }
    if date_format.isalpha():
        parts |= {"mm": _MONTH, "dd": _DAY}
    pattern = re.sub("yyyy|yy|mmm|mm|dd|.", lambda m: parts.get(m[0], re.escape(m[0])), date_format)
    if not (found := re.fullmatch(rf"{pattern}(?:[t ].*)?", code)):
        return np.nan
    return float(
        found[1] if len(found[1]) == 4 else FIRST_POLL + (int(found[1]) - FIRST_POLL) % 100
    )


def to_years(column: pd.Series, date_format: str | None = None) -> pd.Series:
    """Empty cells become NaN, and any other that holds no clear year is refused."""
    if pd.api.types.is_datetime64_any_dtype(column):
        years, is_empty = column.dt.year.to_numpy(float, na_value=np.nan), column.isna().to_numpy()
    else:
        position, values = pd.factorize(column, use_na_sentinel=False)
        codes = [to_code(value) for value in values]
        years = np.array([year_in(code, date_format) for code in codes])[position]
        is_empty = np.array([code in EMPTY_WORDS for code in codes], bool)[position]
    if (is_bad := ~is_empty & ~((years >= MIN_YEAR) & (years <= MAX_YEAR))).any():
        refuse(column, pd.Series(is_bad, column.index), NOT_A_YEAR)
    result = pd.Series(years, column.index, name=column.name)
    result.attrs = column.attrs
    return result
