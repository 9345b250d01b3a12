"""Partial correlations of items, with draws from the Bayesian bootstrap."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from surveytao.arrays import Floats
from surveytao.config.network_input import OnNetwork
from surveytao.errors import InputError, listing
from surveytao.network.reading import cells
from surveytao.tables.numbers import within

MAX_ITEMS, MIN_UNITS = 100, 10
_ROWS_AN_ITEM, _FEWEST_ROWS, _BLOCKS = 5, 30, 500
_NOT_ITEMS = {"survey", "row", "country", "iso3", "year", "weight", "id"}


class Answers(NamedTuple):
    """A row for each country-year or respondent, and the independent unit that it belongs to."""

    table: pd.DataFrame
    unit: np.ndarray
    weight: Floats
    left_out: list[str]


def read_answers(settings: OnNetwork) -> Answers:
    if (settings.counts is None) == (settings.respondents is None):
        raise InputError("Ties between items need either counts or respondents.")
    if settings.counts is not None:
        means = _mean_responses(settings.counts)
        if absent := [name for name in settings.items if name not in means]:
            raise InputError(f"The counts have no item {listing(absent)}.")
        table, left_out = _complete(means, settings.items)
        unit = pd.factorize(table.index.get_level_values("country"))[0]
        return Answers(table, unit, np.ones(len(table)), left_out)
    text = cells.read_table(settings.respondents, settings.items, "the respondents")
    if settings.items:
        numbers = {name: cells.finite_numbers(text[name]) for name in settings.items}
    else:
        typed = {n: cells.typed(c) for n, c in text.items() if n.lower() not in _NOT_ITEMS}
        numbers = {n: c.astype(float) for n, c in typed.items() if cells.is_numeric(c)}
    table, left_out = _complete(pd.DataFrame(numbers), settings.items)
    text = text.loc[table.index]
    given = cells.find_column(text, "weight")
    weight = np.ones(len(table)) if given is None else within(given, 0, 1e12).to_numpy()
    samples = [c for key in ("country", "year") if (c := cells.find_column(text, key)) is not None]
    if samples:  # differences between samples are not associations between answers
        sums = table.mul(weight, axis=0).assign(_weight=weight)
        sums = sums.groupby(samples, dropna=False).transform("sum")
        table = table - sums.div(sums.pop("_weight"), axis=0).fillna(0)[table.columns]
    unit = np.random.default_rng(settings.seed).permutation(len(table)) % _BLOCKS
    return Answers(table, unit, weight, left_out)


def _mean_responses(counts: Any) -> pd.DataFrame:
    table = cells.read_table(counts, ["country", "year", "item", "r", "n"], "the counts")
    n, year = within(table["n"], 0, 1e12), within(table["year"], 1800, 2200, whole=True)
    sums = pd.DataFrame({"n": n, "total": n * within(table["r"], 1, 1000, whole=True)})
    sums = sums.groupby([table["country"], year, table["item"].astype("str")]).sum()
    return (sums["total"] / sums["n"]).unstack()


def _complete(table: pd.DataFrame, chosen: tuple[str, ...]) -> tuple[pd.DataFrame, list[str]]:
    """The rows that have all the items. Unless these are chosen, add the one that costs fewest."""
    is_present, items = table.notna(), list(chosen)
    is_whole = is_present[items].all(axis=1)
    while not chosen and len(items) < min(MAX_ITEMS, table.shape[1]):
        left = is_present[is_whole].drop(columns=items).sum()
        if left.max() < max(_FEWEST_ROWS, _ROWS_AN_ITEM * (len(items) + 1)):
            break
        items.append(left.idxmax())
        is_whole &= is_present[items[-1]]
    if len(items) > MAX_ITEMS:
        raise InputError(f"{len(items)} items are over the limit of {MAX_ITEMS}.")
    if len(items) < 2 or is_whole.sum() < len(items) + MIN_UNITS:
        raise InputError(
            f"Too few rows have two or more items together ({listing(items) or 'none is common'}). "
            "Name items (--items) that were asked in the same samples."
        )
    left_out = [] if chosen else [name for name in table if name not in items]
    return table.loc[is_whole, [name for name in table if name in items]], left_out


def partial_correlations(answers: Answers, draws: int, rng: np.random.Generator) -> Floats:
    """By draw, item and item. Each draw gives the units random exponential weights."""
    values, count = answers.table.to_numpy(), answers.unit.max() + 1
    if count < max(MIN_UNITS, values.shape[1] + 2):
        raise InputError(f"{count} countries are too few to judge ties between these items.")
    if (is_flat := np.ptp(values, axis=0) == 0).any():
        raise InputError(f"These items do not vary: {listing(answers.table.columns[is_flat])}.")
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    rows = np.c_[np.ones(len(values)), values] * np.sqrt(answers.weight)[:, None]
    blocks = np.split(rows[np.argsort(answers.unit)], np.cumsum(np.bincount(answers.unit))[:-1])
    moments = np.array([block.T @ block for block in blocks])
    if np.linalg.cond(moments.sum(axis=0)) > 1e10:
        raise InputError("An item is a copy or a sum of others. Leave it out of items (--items).")
    # With the constant among the variables, this block of the inverse is the precision matrix.
    weighted = np.tensordot(rng.exponential(size=(draws, count)), moments, 1)
    precision = np.linalg.inv(weighted)[:, 1:, 1:]
    scale = np.sqrt(np.diagonal(precision, axis1=1, axis2=2))
    return -precision / scale[:, :, None] / scale[:, None, :]
