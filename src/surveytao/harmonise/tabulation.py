"""Count the weighted responses to each question in each sample, accounting for everyone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from surveytao.arrays import Ints
from surveytao.config.rows import EMPTY, OTHER, Layout, Question
from surveytao.countries.registry import Registry
from surveytao.errors import InputError, listing
from surveytao.harmonise.samples import Samples, find_samples
from surveytao.tables.codes import to_code
from surveytao.tables.numbers import EMPTY_WORDS
from surveytao.tables.survey_files import SurveyData
from surveytao.tables.text_table import column_key

MAX_DISTINCT_CODES = 10_000
_NONRESPONSE, _NOT_ASKED, _UNKNOWN = -1, -2, -3


class Harmonised(NamedTuple):
    counts: pd.DataFrame
    audit: pd.DataFrame

    @classmethod
    def join(cls, parts: Sequence["Harmonised"]) -> "Harmonised":
        return cls(*(pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True)))


def variables_needed(layout: Layout, questions: Sequence[Question]) -> list[str]:
    names = [layout.country_column, layout.year_column, layout.weight]
    return [*filter(None, names), *(question.variable for question in questions)]


def tabulate_survey(
    data: SurveyData, layout: Layout, questions: Sequence[Question], registry: Registry
) -> Harmonised:
    samples = find_samples(data, layout, registry)
    return Harmonised.join([_tabulate(data, samples, question) for question in questions])


def _meanings(codes: list[str], question: Question, declared_missing: set[str]) -> Ints:
    """Each code's response, counted from 0, or one of the negative constants."""
    empty = _NONRESPONSE if EMPTY in question.nonresponse else _NOT_ASKED
    known = (
        dict.fromkeys(EMPTY_WORDS, empty)
        | dict.fromkeys(declared_missing, _NONRESPONSE)
        | dict.fromkeys(question.nonresponse, _NONRESPONSE)
        | dict.fromkeys(question.not_asked, _NOT_ASKED)
        | {code: r for r, code in enumerate(question.values)}
    )
    otherwise = _NONRESPONSE if OTHER in question.nonresponse else _UNKNOWN
    return np.array([known.get(code, otherwise) for code in codes])


def _tabulate(data: SurveyData, samples: Samples, question: Question) -> Harmonised:
    name = column_key(question.variable)
    column, labels = data.table[name], data.variables[name].value_labels
    where = f"{data.table.attrs['source']}, variable {question.variable}"
    position, values = pd.factorize(column, use_na_sentinel=False, sort=True)
    if len(values) > MAX_DISTINCT_CODES:
        raise InputError(
            f"{where}: it has {len(values):,} different values, so it is not a closed question."
        )
    codes = [to_code(value) for value in values]
    meaning = _meanings(codes, question, set(data.variables[name].missing))

    def by_code(weights: np.ndarray | None = None) -> np.ndarray:
        cell = samples.of_respondent * len(codes) + position
        return np.bincount(cell, weights, len(samples.table) * len(codes)).reshape(-1, len(codes))

    def describe(k: int | np.integer, people: int) -> str:
        label = f" ({labels[codes[k]]})" if codes[k] in labels else ""
        return f"code {codes[k][:60] or EMPTY}{label} x {people}"

    everyone = by_code()
    is_kept = ~samples.table["is_excluded"].to_numpy()
    people = everyone * is_kept[:, None]
    if len(unknown := np.flatnonzero((meaning == _UNKNOWN) & people.any(axis=0))):
        first = column.index[np.isin(position, unknown) & is_kept[samples.of_respondent]][0]
        raise InputError(
            f"{where}, first in row {first}: nothing accounts for "
            f"{listing(describe(k, people[:, k].sum()) for k in unknown)}. List each as a value, a "
            f"non-response or not asked, or put '{OTHER}' among the non-responses."
        )
    is_response = meaning[:, None] == np.arange(len(question.values))
    used = (people @ is_response).sum(axis=1)
    if is_kept.any() and not used.any():
        raise InputError(
            f"{where}: nobody gave any of the values {listing(question.values)}. It has "
            f"{listing(describe(k, total) for k, total in enumerate(people.sum(axis=0)))}."
        )

    # Where nobody answered, the item was not asked, whatever code stands there.
    nonresponse = people * (meaning == _NONRESPONSE) * (used > 0)[:, None]
    keys = samples.table[["country", "iso3", "year"]].assign(item=question.item)
    audit = keys.assign(
        respondents=everyone.sum(axis=1),
        used=used,
        nonresponse=nonresponse.sum(axis=1),
        not_asked=people.sum(axis=1) - used - nonresponse.sum(axis=1),
        excluded=everyone.sum(axis=1) * ~is_kept,
        note=["; ".join(describe(k, row[k]) for k in np.flatnonzero(row)) for row in nonresponse],
    )

    n = by_code(samples.weights) @ is_response
    asked = np.flatnonzero(n.any(axis=1))
    squares = (by_code(samples.weights**2) @ is_response).sum(axis=1)[asked]
    size = len(question.values)
    counts = (
        keys.iloc[np.repeat(asked, size)]
        .astype({"year": "int64"})
        .assign(
            r=np.tile(np.arange(1, size + 1), len(asked)),
            n=n[asked].ravel(),
            n_effective=np.repeat(n[asked].sum(axis=1) ** 2 / squares, size),  # Kish
        )
    )
    return Harmonised(counts, audit)
