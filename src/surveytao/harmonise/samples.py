"""Place each respondent in a sample, which is one survey's country-year, and scale the weights."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from surveytao.arrays import Floats, Ints
from surveytao.config.rows import Layout
from surveytao.countries.registry import Country, Registry
from surveytao.errors import InputError
from surveytao.tables.codes import to_code
from surveytao.tables.numbers import MAX_YEAR, MIN_YEAR, refuse, to_numbers, within
from surveytao.tables.survey_files import SurveyData
from surveytao.tables.text_table import column_key

MAX_WEIGHT = 1e12


@dataclass(frozen=True)
class Samples:
    table: pd.DataFrame  # country, iso3, year, is_excluded
    of_respondent: Ints
    weights: Floats  # 0 for the excluded


def find_samples(data: SurveyData, layout: Layout, registry: Registry) -> Samples:
    source = data.table.attrs["source"]
    labelled, countries = _countries(data, layout, registry)
    distinct = sorted(set(countries))
    country = np.array([distinct.index(each) for each in countries])[labelled]
    excluded = excluded_among(distinct, layout, registry, source)
    is_kept = ~np.array([each in excluded for each in distinct])[country]

    year = _years(data, layout, country, is_kept)
    sample, keys = pd.factorize(country * 10_000 + year, sort=True)
    table = pd.DataFrame([distinct[k] for k in keys // 10_000], columns=["country", "iso3"])
    table["year"] = pd.Series(keys % 10_000, dtype="Int64").replace(0, pd.NA)
    table["is_excluded"] = table["country"].isin([each.name for each in excluded])

    weights = is_kept.astype(float)
    if layout.weight:
        weights[is_kept] = within(_present(data, layout.weight)[is_kept], 0, MAX_WEIGHT)
    mean = np.bincount(sample, weights) / np.bincount(sample)
    if len(weightless := table[(mean == 0) & ~table["is_excluded"]]):
        name, when = weightless.iloc[0][["country", "year"]]
        raise InputError(f"{source}: every {layout.weight} is 0 in {name} {when}.")
    return Samples(table, sample, weights / np.where(mean > 0, mean, 1)[sample])


def excluded_among(
    present: list[Country], layout: Layout, registry: Registry, source: str
) -> set[Country]:
    """The countries that the layout excludes. One that is not in the file is a mistake."""
    excluded = set(
        registry.resolve([c.clauses[0].value for c in layout.exclude], f"{source}, exclude")
    )
    if absent := sorted(excluded.difference(present)):
        raise InputError(f"{source}: exclude names {absent[0].name}, which is not in the file.")
    return excluded


def _present(data: SurveyData, name: str) -> pd.Series:
    """A variable as numbers, with NaN where the file declares the code missing."""
    column, missing = data.table[column_key(name)], data.variables[column_key(name)].missing
    if missing:
        column = column.mask(column.isin([v for v in column.unique() if to_code(v) in missing]))
    return to_numbers(column)


def _countries(data: SurveyData, layout: Layout, registry: Registry) -> tuple[Ints, list[Country]]:
    """Each respondent's position in a list of countries, and that list."""
    source = data.table.attrs["source"]
    if layout.country_column is None:
        return np.zeros(len(data.table), np.int64), registry.resolve([str(layout.country)], source)
    name = column_key(layout.country_column)
    column = data.table[name]
    if (is_empty := column.isna() | (column == "")).any():
        refuse(column, is_empty, "every respondent needs a country")
    positions, values = pd.factorize(column)
    labels = data.variables[name].value_labels
    spelt = [labels.get(to_code(v)) or (v if isinstance(v, str) else to_code(v)) for v in values]
    return positions, registry.resolve(spelt, f"{source}, variable {layout.country_column}")


def _years(data: SurveyData, layout: Layout, country: Ints, is_kept: np.ndarray) -> Ints:
    """Each respondent's year; 0 for the excluded, whose years are not checked."""
    if layout.year_column is None:
        return np.full(len(country), layout.year)
    stated = _present(data, layout.year_column)[is_kept]
    if layout.year_rule == "mean":
        within(stated.dropna(), MIN_YEAR, MAX_YEAR, whole=True)
        by_country = stated.groupby(country[is_kept])
        # The mean of two waves would put both in a year when nobody was interviewed.
        if (is_far := stated - by_country.transform("min") > 2).any():
            refuse(
                stated,
                is_far,
                "that country's interviews span over three years, so they have no one mean year",
            )
        stated = by_country.transform("mean").round()
        stated.attrs = data.table.attrs
    years = np.zeros(len(country), np.int64)
    years[is_kept] = within(stated, MIN_YEAR, MAX_YEAR, whole=True)
    return years
