"""A survey's variables as codes or as numbers."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from surveytao.arrays import Bools, Ints
from surveytao.errors import InputError
from surveytao.tables.codes import band_as_range, parse_codes, to_code
from surveytao.tables.numbers import EMPTY_WORDS
from surveytao.tables.survey_files import SurveyData, Variable
from surveytao.tables.text_table import column_key

MAX_DISTINCT_CODES = 10_000


class Coded(NamedTuple):
    """A variable's distinct codes, and each respondent's position among them."""

    position: Ints
    codes: list[str]
    variable: Variable
    where: str

    def label(self, code: str) -> str:
        return self.variable.value_labels.get(code, "")

    def describe(self, k: int | np.integer, people: int | np.integer) -> str:
        code, label = self.codes[k], self.label(self.codes[k])
        return f"code {code[:60] or 'empty'}{f' ({label})' * bool(label)} x {people}"

    def spread(self, listed: Iterable[str]) -> list[str]:
        """A sheet's codes, with 95-99 as a range unless the variable has bands of its own."""
        if any(band_as_range(code) != code for code in self.codes):
            return list(listed)
        try:
            ranges = ((code, band_as_range(code)) for code in listed)
            return [
                each
                for code, span in ranges
                for each in (parse_codes(span) if span != code else [code])
            ]
        except ValueError as error:
            raise InputError(f"{self.where}: {error}.") from None

    def having(self, is_code: list[bool]) -> Bools:
        return np.array(is_code, bool)[self.position]


def coded(data: SurveyData, name: str, most: float = MAX_DISTINCT_CODES) -> Coded:
    key = column_key(name)
    where = f"{data.table.attrs['source']}, variable {name}"
    position, values = pd.factorize(data.table[key], use_na_sentinel=False, sort=True)
    if len(values) > most:
        raise InputError(
            f"{where}: it has {len(values):,} different values, so it is not a closed question."
        )
    codes = ["" if value is pd.NaT else to_code(value) for value in np.asarray(values, object)]
    # A million respondents keep these for every item.
    position = position.astype(np.min_scalar_type(-len(codes)))
    return Coded(position, codes, data.variables[key], where)


def is_empty(data: SurveyData, name: str) -> Bools:
    """Where a variable is blank or declared missing."""
    values = coded(data, name, most=np.inf)
    empty = {*values.variable.missing, *EMPTY_WORDS}
    return values.having([code in empty for code in values.codes])


def present(data: SurveyData, name: str, more_missing: tuple[str, ...] = ()) -> pd.Series:
    """A variable, emptied where its code is declared missing."""
    column = data.table[column_key(name)]
    if missing := {*data.variables[column_key(name)].missing, *more_missing}:
        return column.mask(column.isin([v for v in column.unique() if to_code(v) in missing]))
    return column
