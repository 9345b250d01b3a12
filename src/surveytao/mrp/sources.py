"""Read the survey, the census and the predictors, and keep what is said of them on the way."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from surveytao.arrays import Ints
from surveytao.errors import InputError
from surveytao.tables.levels import require, without_missing
from surveytao.tables.numbers import refuse, to_numbers
from surveytao.tables.survey_files import ReadOptions, Variable, read_survey
from surveytao.tables.text_table import column_key

log = logging.getLogger(__name__)

type Source = str | Path | pd.DataFrame


@dataclass
class Notes:
    """What the results must say, and the faults so far, so that one pass shows them all."""

    said: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def add(self, note: str) -> None:
        if note not in self.said:
            self.said.append(note)
            log.warning("%s", note)

    @contextmanager
    def going_on(self) -> Iterator[None]:
        try:
            yield
        except InputError as fault:
            self.faults.append(str(fault))


@dataclass
class Table:
    """Columns under their `column_key`, with row numbers as the index."""

    frame: pd.DataFrame
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @property
    def where(self) -> str:
        return str(self.frame.attrs["source"])

    def __contains__(self, name: object) -> bool:
        return name in self.frame

    def rename(self, names: Mapping[str, str]) -> None:
        """A column that had one of the new names gives way."""
        names = {old: new for old, new in names.items() if old in self}
        displaced = [new for new in names.values() if new in self and new not in names]
        self.frame = self.frame.drop(columns=displaced).rename(columns=names)
        require(self.frame, names.values())
        kept = {name: self.value_labels[name] for name in self.value_labels.keys() - displaced}
        self.value_labels = {names.get(name, name): labels for name, labels in kept.items()}


def read_table(
    source: Source,
    role: str,
    required: Collection[str] = (),
    wanted: Collection[str] | None = None,
    encoding: str | None = None,
) -> Table:
    """The required columns, and the wanted ones that there are: by default, all."""

    def is_picked(name: object) -> bool:
        return wanted is None or column_key(name) in {*wanted, *map(column_key, required)}

    if isinstance(source, pd.DataFrame):
        frame = source.reset_index(drop=not any(source.index.names)).rename(columns=column_key)
        frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
        frame.attrs = {"source": source.attrs.get("source", role)}
        names = list(frame)
        require(frame, [*required, *filter(is_picked, names)])
        if frame.empty:
            raise InputError(f"{role}: there are no rows.")
        frame = frame[list(filter(is_picked, names))]
        frame.attrs["names"] = names
        return Table(frame)

    if not isinstance(source, str | Path):
        raise InputError(f"{role} must be a path or a data frame, not {type(source).__name__}.")
    names = []

    def pick(dictionary: Sequence[Variable]) -> list[str]:
        names.extend(variable.name for variable in dictionary)
        return list(filter(is_picked, names))

    path, options = Path(source), ReadOptions(encoding=encoding)
    data = read_survey(path, required, options, pick)
    if unread := [n for n in names if is_picked(n) and column_key(n) not in data.table]:
        read_survey(path, unread, options)  # which says why
    frame = without_missing(data)
    frame.attrs["names"] = names
    return Table(frame, {name: v.value_labels for name, v in data.variables.items()})


def distinct(column: pd.Series) -> tuple[Ints, pd.Series]:
    """Each row's position among the distinct values, which keep their first row's number."""
    position = pd.factorize(column, use_na_sentinel=False)[0]
    return position, column.iloc[np.unique(position, return_index=True)[1]]


def numbers(column: pd.Series) -> pd.Series:
    """Finite numbers, or NaN. Text is read once for each distinct value."""
    if pd.api.types.is_numeric_dtype(column):
        result = to_numbers(column)
    else:
        position, values = distinct(column)
        result = pd.Series(to_numbers(values).to_numpy()[position], column.index, name=column.name)
        result.attrs = column.attrs
    if (is_huge := result.abs() > 1e30).any():
        refuse(column, is_huge, "it must be a number between -1e30 and 1e30")
    return result
