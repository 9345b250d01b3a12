"""The rows of a regression, and the value of each of its variables in them."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from surveytao.arrays import Floats
from surveytao.config.uses import Regression
from surveytao.errors import InputError, listing
from surveytao.formula.syntax import Node
from surveytao.opinion.uses.joining import CountryYears, Table, locate_in
from surveytao.posterior.fits import PublishedFit
from surveytao.regression.estimator import unusable_rows
from surveytao.regression.model import Model, Values, Variable
from surveytao.tables.text_table import column_key

log = logging.getLogger(__name__)


class Sample:
    """The table's rows that are complete in every fit. Methods take a fit by its position.

    Attributes:
        rows: Their names, such as `Chile 2004`.
        summary: The sample's size, and what was left out of it.
    """

    def __init__(
        self, model: Model, fits: Sequence[PublishedFit], data: Table | None, settings: Regression
    ) -> None:
        drawn = [v for v in model.variables if column_key(v.name) in fits[0].variables]
        if not drawn:
            raise model.formula.fault(Node(), "it must use the estimate, which it calls opinion")
        if any(variable.is_factor for variable in drawn):
            raise InputError("Opinion is continuous: it cannot be a factor, effect or cluster.")
        keys = {"country": "country", column_key(settings.country_column): "country"}
        keys |= {"year": "year", column_key(settings.year_column): "year"}
        others = {v: keys.get(column_key(v.name)) for v in model.variables if v not in drawn}
        columns = dict.fromkeys(variable.name for variable, key in others.items() if not key)
        table = CountryYears(data, columns, fits[0], settings)
        self._constant = {v: _look_up(v, table, key) for v, key in others.items()}

        # The row of each fit's estimates for each row of the table. The -1 appended keeps -1.
        links = np.array([np.append(locate_in(fit, fits[0], settings), -1) for fit in fits])
        self._cells = {
            v: links[:, fits[0].locate(table.country, table.year - v.lag)] for v in drawn
        }
        names = {column_key(variable.name) for variable in drawn}
        self._draws = [{n: fit.draws(n, settings.draws).to_numpy() for n in names} for fit in fits]
        self.counts = [len(draws[min(names)]) for draws in self._draws]

        reasons = np.full(len(table.year), "", object)
        for reason, is_unusable in unusable_rows(model, self.means(), settings.family):
            reasons[is_unusable] = reason
        left_out, is_kept = _report(table, reasons), reasons == ""
        self._constant = {v: column[is_kept] for v, column in self._constant.items()}
        self._cells = {v: cells[:, is_kept] for v, cells in self._cells.items()}
        self.rows = (table.country + " " + table.year.astype(str))[is_kept].tolist()
        self.summary = {
            "draws": self.counts,
            "rows": len(self.rows),
            "countries": table.country[is_kept].nunique(),
            "unmatched_countries": table.unmatched,
            "left_out": left_out,
        }
        log.info("Using %d rows in %d countries.", len(self.rows), self.summary["countries"])

    def means(self, fit: int | None = None) -> Values:
        """With posterior means as the only draw: those of one fit, or their average over all."""

        def mean(variable: Variable, k: int) -> Floats:
            means = self._draws[k][column_key(variable.name)].mean(axis=0, dtype=float)
            return np.append(means, np.nan)[self._cells[variable][k]]

        fits = range(len(self._draws)) if fit is None else [fit]
        drawn = {v: np.mean([mean(v, k) for k in fits], 0, keepdims=True) for v in self._cells}
        return drawn | self._constant

    def draws(self, fit: int, part: slice) -> Values:
        return self._constant | {
            v: self._draws[fit][column_key(v.name)][part][:, cells[fit]].astype(float, order="C")
            for v, cells in self._cells.items()
        }


def _look_up(variable: Variable, table: CountryYears, key: str | None) -> Any:
    if key == "country":
        return pd.Categorical(table.country)
    if key == "year":
        years = table.year.to_numpy() - variable.lag
        return pd.Categorical(years) if variable.is_factor else years.astype(float)
    column = table.values(variable.name, variable.is_factor)
    return pd.api.extensions.take(column, table.earlier(variable.lag), allow_fill=True)


def _report(table: CountryYears, reasons: np.ndarray) -> dict[str, dict[str, list[int]]]:
    """Log the rows left out, and return their years by reason and country."""
    left_out: dict[str, dict[str, list[int]]] = {}
    for reason, country, year in sorted(zip(reasons, table.country, table.year, strict=True)):
        if reason:
            left_out.setdefault(reason, {}).setdefault(country, []).append(year)
    for reason, places in left_out.items():
        where = (f"{c} ({y[0] if len(y) == 1 else f'{len(y)} years'})" for c, y in places.items())
        count = sum(map(len, places.values()))
        rows = f"{count:,} row{'s' * (count > 1)}"
        log.warning("Leaving out %s with %s: %s.", rows, reason, listing(where, 8))
    if reasons.all():
        raise InputError(f"No row can be used: each has {' or '.join(left_out)}.")
    return left_out
