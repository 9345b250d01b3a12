"""Regress with opinion on either side, carrying its uncertainty into the coefficients."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from surveytao.arrays import Floats
from surveytao.config.uses import Regression
from surveytao.opinion.uses.joining import Table
from surveytao.opinion.uses.results import Analysis
from surveytao.opinion.uses.sample import Sample
from surveytao.posterior.fits import PublishedFit
from surveytao.progress import progress_bar
from surveytao.regression.composition import compose
from surveytao.regression.estimator import Estimator
from surveytao.regression.model import Model

log = logging.getLogger(__name__)

_FEW_CLUSTERS = 20


class Refits:
    """One regression on every draw of each fit.

    Methods take a fit by its position, and without one stack them all.
    """

    def __init__(
        self, fits: Sequence[PublishedFit], data: Table | None, settings: Regression
    ) -> None:
        model = Model(settings.formula, settings.cluster)
        self._sample = sample = Sample(model, fits, data, settings)
        self._estimator = Estimator(model, sample.means(), sample.rows, settings.family)
        if (clusters := self._estimator.clusters) and clusters < _FEW_CLUSTERS:
            log.warning("With only %d clusters, clustered errors may be too small.", clusters)
        self._estimator.fit(sample.means())  # a logit's draws start from this solution
        self._fitted = [self._refit(k, fit.name) for k, fit in enumerate(fits)]
        self.summary = {
            **settings.model_dump(include={"formula", "family", "cluster", "dimension"}),
            "fits": [fit.name for fit in fits],
            "clusters": clusters,
            **sample.summary,
        }
        family = {"ols": "Least squares", "logit": "Logit"}[settings.family]
        errors = f", errors clustered by {settings.cluster}" if clusters else ""
        self.description = f"{family} on {len(sample.rows):,} rows{errors}."

    def _refit(self, fit: int, name: str) -> tuple[Floats, Floats]:
        count, size = self._sample.counts[fit], self._estimator.batch
        starts, parts = range(0, count, size), []
        with progress_bar(f"Refitting on {count:,} draws of {name}", len(starts)) as advance:
            for k in starts:
                parts.append(self._estimator.fit(self._sample.draws(fit, slice(k, k + size))))
                advance()
        return np.concatenate([c for c, _ in parts]), np.concatenate([e for _, e in parts])

    def _compose(self, fitted: list[tuple[Floats, Floats]]) -> pd.DataFrame:
        table = compose(fitted, self._estimator.freedom)
        table.insert(0, "term", self._estimator.names)
        return table

    def naive(self, fit: int | None = None) -> pd.DataFrame:
        """What the posterior means alone would give."""
        return self._compose([self._estimator.fit(self._sample.means(fit))])

    def coefficients(self, fit: int | None = None) -> pd.DataFrame:
        naive = self.naive(fit)
        table = self._compose(self._fitted if fit is None else [self._fitted[fit]])
        return table.assign(naive=naive["mean"], naive_se=naive["sd"])


def run_regression(
    fits: Sequence[PublishedFit], data: Table | None, settings: Regression
) -> Analysis:
    anchors = {str(fit.settings.get("anchor")).rpartition(":")[0] for fit in fits}
    if len(anchors) > 1 or len({fit.settings.get("model") for fit in fits}) > 1:
        log.warning("The fits differ in model or anchor item, so their scales may not be the same.")
    refits = Refits(fits, data, settings)
    table = refits.coefficients()

    def draw(folder: Path, is_simulated: bool) -> None:
        from surveytao.opinion.uses.plots import draw_coefficients

        both = pd.concat([table.assign(fit="Draws"), refits.naive().assign(fit="Means only")])
        draw_coefficients(folder, both, settings.formula, refits.description, is_simulated)

    return Analysis({"coefficients": table}, refits.summary, draw)
