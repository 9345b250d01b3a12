"""Regress with opinion on either side, carrying its uncertainty into the coefficients."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surveytao.arrays import Floats, Ints
from surveytao.config.uses import Regression
from surveytao.errors import InputError, listing
from surveytao.formula.syntax import Node
from surveytao.opinion.uses.fits import PublishedFit
from surveytao.opinion.uses.joining import CountryYears, Table, locate_in
from surveytao.opinion.uses.results import Analysis
from surveytao.progress import progress_bar
from surveytao.regression.composition import compose
from surveytao.regression.estimator import Estimator, unusable_rows
from surveytao.regression.model import Model, Variable
from surveytao.tables.text_table import column_key

log = logging.getLogger(__name__)

_FEW_CLUSTERS = 20


class Refits:
    """One regression on every draw of each fit, over the rows that all the fits can supply."""

    def __init__(
        self, fits: Sequence[PublishedFit], data: Table | None, settings: Regression
    ) -> None:
        model, first = Model(settings.formula, settings.cluster), fits[0]
        drawn = {v: column_key(v.name) for v in model.variables}
        drawn = {v: name for v, name in drawn.items() if all(name in f.variables for f in fits)}
        if not drawn:
            raise model.formula.fault(Node(), "it must use the estimate, which it calls opinion")
        if any(variable.is_factor for variable in drawn):
            raise InputError("Opinion is continuous: it cannot be a factor, effect or cluster.")
        keys = {"country": "country", "year": "year"}
        keys |= {
            column_key(settings.country_column): "country",
            column_key(settings.year_column): "year",
        }
        others = [v for v in model.variables if v not in drawn]
        columns = dict.fromkeys(v.name for v in others if column_key(v.name) not in keys)
        rows = CountryYears(data, columns, first, settings)

        # For each fit, the row of its estimates for each row of the first, and -1 for -1.
        links = [np.append(locate_in(fit, first, settings), -1) for fit in fits]
        is_shared = np.all([link >= 0 for link in links], axis=0)
        draws = [
            {name: fit.draws(name, settings.draws).to_numpy() for name in set(drawn.values())}
            for fit in fits
        ]
        cells = {v: first.locate(rows.country, rows.year - v.lag) for v in drawn}
        means = [
            {
                v: d[name].mean(axis=0, dtype=float)[link[cells[v]]][None]
                for v, name in drawn.items()
            }
            for d, link in zip(draws, links, strict=True)
        ]
        values: dict[Variable, Any] = {
            v: np.where(is_shared[cells[v]], np.mean([m[v] for m in means], axis=0), np.nan)
            for v in drawn
        }
        values |= {v: _look_up(v, rows, keys.get(column_key(v.name))) for v in others}

        kept, left_out = _usable(model, values, rows, settings.family)
        values = {
            v: column[:, kept] if v in drawn else column[kept] for v, column in values.items()
        }
        names = (rows.country + " " + rows.year.astype(str)).iloc[kept].tolist()
        self._estimator = estimator = Estimator(model, values, names, settings.family)
        if estimator.clusters and estimator.clusters < _FEW_CLUSTERS:
            log.warning("With %d clusters, clustered errors may be too small.", estimator.clusters)
        self._naive = estimator.fit(values)
        self._naives = [
            estimator.fit({v: m[v][:, kept] for v in drawn} | {v: values[v] for v in others})
            for m in means
        ]

        self._fitted = []
        for fit, own, link in zip(fits, draws, links, strict=True):
            sources = {v: (own[name], link[cells[v]][kept]) for v, name in drawn.items()}
            self._fitted.append(self._refit(fit.name, values, sources))
        self.summary = {
            **settings.model_dump(include={"formula", "family", "cluster", "dimension"}),
            "fits": [fit.name for fit in fits],
            "draws": [len(coefficients) for coefficients, _ in self._fitted],
            "rows": len(kept),
            "countries": rows.country.iloc[kept].nunique(),
            "clusters": estimator.clusters,
            "unmatched_countries": rows.unmatched,
            "left_out": left_out,
        }
        log.info("Used %d rows in %d countries.", len(kept), self.summary["countries"])

    def _refit(
        self, name: str, values: dict[Variable, Any], sources: dict[Variable, tuple[Floats, Ints]]
    ) -> tuple[Floats, Floats]:
        count, size = len(next(iter(sources.values()))[0]), self._estimator.batch
        starts, parts = range(0, count, size), []
        with progress_bar(f"Refitting on {count:,} draws of {name}", len(starts)) as advance:
            for k in starts:
                batch = {
                    v: draws[k : k + size][:, cells].astype(float, order="C")
                    for v, (draws, cells) in sources.items()
                }
                parts.append(self._estimator.fit(values | batch))
                advance()
        return np.concatenate([c for c, _ in parts]), np.concatenate([e for _, e in parts])

    def coefficients(self, fit: int | None = None) -> pd.DataFrame:
        """Of one fit, by its position, or of all of them stacked."""
        fitted = self._fitted if fit is None else [self._fitted[fit]]
        naive, error = self._naive if fit is None else self._naives[fit]
        table = compose(fitted, self._estimator.freedom).assign(naive=naive[0], naive_se=error[0])
        table.insert(0, "term", self._estimator.names)
        return table

    def naive(self) -> pd.DataFrame:
        """The figures that the posterior means alone would give."""
        return compose([self._naive], self._estimator.freedom).assign(term=self._estimator.names)


def _look_up(variable: Variable, rows: CountryYears, key: str | None) -> Any:
    if key == "country":
        return pd.Categorical(rows.country)
    if key == "year":
        years = rows.year.to_numpy() - variable.lag
        return pd.Categorical(years) if variable.is_factor else years.astype(float)
    column = rows.values(variable.name, variable.is_factor)
    return pd.api.extensions.take(column, rows.earlier(variable.lag), allow_fill=True)


def _usable(
    model: Model, values: dict[Variable, Any], rows: CountryYears, family: str
) -> tuple[Ints, dict[str, dict[str, list[int]]]]:
    """The positions of the rows to use, and the other rows' years by reason and country."""
    reasons = pd.Series("", rows.year.index, dtype=object)
    for reason, is_unusable in unusable_rows(model, values, family):
        reasons[is_unusable] = reason
    left_out = {}
    for reason, years in rows.year[reasons != ""].groupby(reasons, sort=False):
        left_out[reason] = {c: sorted(own) for c, own in years.groupby(rows.country)}
        where = (
            f"{c} ({y[0] if len(y) == 1 else f'{len(y)} years'})"
            for c, y in left_out[reason].items()
        )
        log.warning("Leaving out %d rows with %s: %s.", len(years), reason, listing(where, 8))
    if (reasons != "").all():
        raise InputError(f"No row can be used: each has {' or '.join(left_out)}.")
    return np.flatnonzero(reasons == ""), left_out


def describe(summary: dict[str, Any]) -> str:
    """A regression in a line, for a figure."""
    family = {"ols": "Least squares", "logit": "Logit"}[summary["family"]]
    errors = f", errors clustered by {summary['cluster']}" if summary["cluster"] else ""
    return f"{family} on {summary['rows']:,} rows{errors}."


def run_regression(
    fits: Sequence[PublishedFit], data: Table | None, settings: Regression
) -> Analysis:
    scales = {
        (fit.settings.get("model"), str(fit.settings.get("anchor")).rpartition(":")[0])
        for fit in fits
    }
    if len(scales) > 1:
        log.warning("The fits differ in model or anchor item, so their scales may not be the same.")
    refits = Refits(fits, data, settings)
    table = refits.coefficients()

    def draw(folder: Path, is_simulated: bool) -> None:
        from surveytao.opinion.uses.plots import draw_coefficients

        both = [table.assign(fit="All draws"), refits.naive().assign(fit="Posterior means")]
        draw_coefficients(
            folder, pd.concat(both), settings.formula, describe(refits.summary), is_simulated
        )

    return Analysis(table, {"coefficients": table}, refits.summary, draw)
