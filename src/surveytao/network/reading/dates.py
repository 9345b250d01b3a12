"""Select the ties of one year from a table of years or of spells."""

import numpy as np
import pandas as pd

from surveytao.config.network_input import OnNetwork
from surveytao.errors import InputError
from surveytao.network.reading import cells
from surveytao.tables.numbers import MAX_YEAR, MIN_YEAR, refuse

_STARTS, _ENDS = ("start_year", "begin", "start"), ("end_year", "end")


def _years(column: pd.Series) -> pd.Series:
    """Years, or dates written YYYYMM or YYYYMMDD."""
    years = cells.finite_numbers(column)
    for _ in range(2):
        years = years.mask(years > 9999, years // 100)
    if (is_bad := years.notna() & ~years.between(MIN_YEAR, MAX_YEAR)).any():
        refuse(column, is_bad, "it must be a year")
    return years


def in_year(table: pd.DataFrame, settings: OnNetwork, notes: list[str]) -> pd.DataFrame:
    """Dated ties are pooled only if neither a year nor a fit says that time matters."""
    start, end = cells.find_column(table, *_STARTS), cells.find_column(table, *_ENDS)
    if start is None or end is None:
        start = end = cells.find_column(table, "year")
    where, year = table.attrs["source"], settings.year
    if start is None or end is None or table.empty:
        if year and not settings.fit and settings.negative is None:
            raise InputError(f"{where}: it has no year, nor start_year and end_year.")
        return table
    if not (year or settings.fit):
        notes.append(f"{where}: ties of all dates are pooled. Choose one with year (--year).")
        return table
    first, last = _years(start), _years(end)
    latest = int(np.nanmax([MIN_YEAR, first.max(), last.max()]))
    if not year:
        notes.append(f"{where}: using the ties of its last year, {(year := latest)}.")
    elif year > latest and last.notna().all():
        notes.append(f"{where}: it ends before {year}; using the ties of {(year := latest)}.")
    is_current = ~((first > year) | (last < year))
    if not is_current.any():
        raise InputError(f"{where}: it has no ties in {year}.")
    return table[is_current]
