"""Join a user's country-year table to a fit."""

import logging
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from surveytao.arrays import Ints
from surveytao.config.uses import Use
from surveytao.countries.names import label_key
from surveytao.countries.registry import MAX_LABELS, Registry
from surveytao.errors import InputError, listing, suggest
from surveytao.posterior.fits import PublishedFit
from surveytao.tables.codes import is_number, to_code
from surveytao.tables.numbers import EMPTY_WORDS, MAX_YEAR, MIN_YEAR, refuse, to_numbers, within
from surveytao.tables.survey_files import ReadOptions, SurveyData, Variable, read_survey
from surveytao.tables.text_table import column_key

log = logging.getLogger(__name__)

type Table = Path | pd.DataFrame

_EMPTY = EMPTY_WORDS | {".."}  # the World Bank's mark
_MOST_NAMED = 300
_TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}


def match_countries(
    labels: Iterable[str], fit: PublishedFit, settings: Use, where: str
) -> dict[str, str]:
    """The fit's name for each label that is one of its own, or means the same country as one."""
    labels = list(dict.fromkeys(labels))
    if len(labels) > MAX_LABELS:
        raise InputError(f"{where}: there are over {MAX_LABELS:,} different country labels.")
    codes = dict(zip(fit.estimates["country"], fit.estimates["iso3"], strict=True))
    own = {label_key(name): name for name in codes}
    found = {label: label if label in codes else own.get(label_key(label)) for label in labels}
    if not all(found.values()):
        units = [name for name, iso3 in codes.items() if not iso3]
        known = {iso3: name for name, iso3 in codes.items() if iso3} | {u: u for u in units}
        registry = Registry(settings.aliases, [*settings.units, *units])
        for label, country in registry.find_all(
            filter(None, labels), where, settings.country_codes
        ).items():
            if country and not found[label]:
                found[label] = known.get(country.iso3 or country.name)
    return {label: name for label, name in found.items() if name}


def locate_in(other: PublishedFit, fit: PublishedFit, settings: Use) -> Ints:
    """The row of `other` for each row of `fit`, or -1. They may spell countries differently."""
    countries = fit.estimates["country"]
    names = match_countries(countries, other, settings, str(fit.folder))
    return other.locate(countries.map(names), fit.estimates["year"])


def name_countries(
    labels: pd.Series, fit: PublishedFit, settings: Use
) -> tuple[pd.Series, list[str]]:
    """The fit's country for each row that has one, and the labels that it lacks. Logs both gaps."""
    where = labels.attrs["source"]
    names = match_countries(labels, fit, settings, where)
    unmatched = sorted(label or "(empty)" for label in set(labels) - names.keys())
    if not names:
        raise InputError(
            f"{where}: none of its countries ({listing(unmatched, 5)}) is in {fit.folder}. Check "
            "country_column and country_codes (--country-column, --country-codes)."
        )
    absent = sorted(set(fit.estimates["country"]) - set(names.values()))
    if unmatched:
        shown = [_with_hint(label[:80], absent) for label in unmatched[:_MOST_NAMED]]
        shown += unmatched[_MOST_NAMED:]
        log.warning(
            "%s: leaving out countries that the fit lacks: %s.", where, listing(shown, _MOST_NAMED)
        )
    if absent:
        log.warning(
            "%s: it lacks these countries of the fit: %s.", where, listing(absent, _MOST_NAMED)
        )
    return labels.map(names).dropna(), unmatched


def _with_hint(label: str, absent: list[str]) -> str:
    """Belgium is a country in its own right, and no slip for Belize."""
    hint = "" if Registry().find(label) else suggest(label, absent).strip()
    return f"{label} ({hint})" if hint else label


class CountryYears:
    """The rows of a table whose countries are in a fit. With no table, the fit's own rows.

    Attributes:
        country, year: For each row; countries are spelt as in the fit.
        unmatched: The table's other countries.
    """

    def __init__(
        self, table: Table | None, columns: Collection[str], fit: PublishedFit, settings: Use
    ) -> None:
        if table is None:
            if columns:
                raise InputError(f"Give a table (data, --data) that has {listing(columns)}.")
            self.country, self.year = fit.estimates["country"], fit.estimates["year"]
            self.unmatched: list[str] = []
            return
        self._data = _read(
            table, [settings.country_column, settings.year_column, *columns], settings
        )
        key = column_key(settings.country_column)
        labels = self._data.table[key]
        names = {} if settings.country_codes else self._data.variables[key].value_labels
        spelt = {
            x: names.get(to_code(x)) or (x if isinstance(x, str) else to_code(x))
            for x in labels.dropna().unique()
        }
        labels = labels.map(spelt).astype("str").fillna("").str.strip()
        self.country, self.unmatched = name_countries(labels, fit, settings)
        self.year = within(self._column(settings.year_column), MIN_YEAR, MAX_YEAR, whole=True)
        self._index = pd.MultiIndex.from_arrays([self.country, self.year])
        if self._index.has_duplicates:
            repeats = self._index[self._index.duplicated()].unique()
            rows = self.country.index[self._index.isin(repeats[:1])]
            raise InputError(
                f"{labels.attrs['source']}: there is more than one row for "
                f"{listing(f'{country} {year}' for country, year in repeats)}. The first is in "
                f"rows {listing(f'{row} ({labels[row]})' for row in rows)}."
            )

    def _column(self, name: str) -> pd.Series:
        """Codes that the file declares missing become empty."""
        column = self._data.table[column_key(name)].loc[self.country.index].rename(name)
        missing = self._data.variables[column_key(name)].missing
        is_missing = column.map(to_code).isin(missing) if missing else np.zeros(len(column), bool)
        if pd.api.types.is_numeric_dtype(column):
            return column.astype(float).mask(is_missing)
        text = column.astype("str").fillna("").str.strip()
        return text.mask(is_missing | text.str.lower().isin(_EMPTY), "")

    def numbers(self, name: str) -> pd.Series:
        column = self._column(name)
        if column.dtype != float and (lower := column.str.lower()).isin(["", *_TRUTHS]).all():
            column = lower.replace(_TRUTHS)
        numbers = to_numbers(column)
        if np.isinf(numbers).any():
            refuse(column, np.isinf(numbers), "it must be finite")
        return numbers

    def values(self, name: str, is_factor: bool) -> np.ndarray | pd.Categorical:
        """Text is a factor only if none of it is a number, so that a slip does not make one."""
        column, labels = self._column(name), self._data.variables[column_key(name)].value_labels
        if column.dtype != float:
            texts = sorted(set(column.unique()) - {""}, key=str.casefold)
            is_numeric = [is_number(text) or text.lower() in _TRUTHS for text in texts]
            has_digits = any(text.lstrip("+-$\u20ac\u00a3")[:1].isdigit() for text in texts)
            if not all(is_numeric) and (
                is_factor or not (has_digits or any(map(is_number, texts)))
            ):
                first = {text.casefold(): text for text in texts[::-1]}
                return pd.Categorical(column.str.casefold().map(first), list(first.values())[::-1])
        numbers = self.numbers(name).to_numpy()
        levels = pd.Categorical(numbers)
        codes = list(map(to_code, levels.categories)) if is_factor or labels else []
        if not is_factor:
            if len(codes) > 2 and all(code in labels for code in codes):
                log.warning(
                    "%s is taken as a number. For its categories, write factor(%s).", name, name
                )
            return numbers
        named = [labels.get(code, code) for code in codes]
        return levels.rename_categories(
            named if len(set(named)) == len(named) else levels.categories
        )

    def earlier(self, lag: int) -> Ints:
        """The row of the same country `lag` years before each row, or -1."""
        return self._index.get_indexer(pd.MultiIndex.from_arrays([self.country, self.year - lag]))


def _read(table: Table, columns: list[str], settings: Use) -> SurveyData:
    if not isinstance(table, pd.DataFrame):
        return read_survey(table, columns, ReadOptions(None, settings.encoding, settings.member))
    if table.empty:
        raise InputError("The data: there are no rows.")
    # A panel is often indexed by its country and year.
    table = table.reset_index([name for name in table.index.names if name and name not in table])
    keys = list(map(column_key, table))
    for name in columns:
        if (count := keys.count(column_key(name))) != 1:
            cause = "are two columns" if count else "is no column"
            raise InputError(
                f"The data: there {cause} {name!r}.{suggest(name, keys) * (not count)}"
            )
    table = table.set_axis(keys, axis=1).set_axis(pd.RangeIndex(1, len(table) + 1))
    table.attrs = {"source": "the data"}
    return SurveyData(table, {key: Variable(key) for key in keys})
