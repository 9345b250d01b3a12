"""A survey's variables as codes or as numbers."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from surveytao.arrays import Bools, Ints
from surveytao.errors import InputError
from surveytao.tables.codes import to_code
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
    return Coded(position, codes, data.variables[key], where)


def present(data: SurveyData, name: str, more_missing: tuple[str, ...] = ()) -> pd.Series:
    """A variable, emptied where its code is declared missing."""
    column = data.table[column_key(name)]
    if missing := {*data.variables[column_key(name)].missing, *more_missing}:
        return column.mask(column.isin([v for v in column.unique() if to_code(v) in missing]))
    return column
