"""Errors and percentile intervals from refitting a model to resamples of its rows."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd

from surveytao.arrays import Floats
from surveytao.errors import ConvergenceError, InputError
from surveytao.progress import progress_bar
from surveytao.sem.fitting.evidence import Evidence
from surveytao.sem.fitting.sample import Group, Sample
from surveytao.sem.fitting.structure import Point
from surveytao.sem.inference.estimates import standardised, z_tests
from surveytao.sem.inference.fit import Fit
from surveytao.sem.inference.instruments import InstrumentedFit
from surveytao.sem.inference.trouble import Trouble

_TOLERATED_FAILURES = 0.05


class Resamples:
    """Attributes:
    estimates: A row for each resample with a solution, and a column for each parameter.
    """

    def __init__(self, fit: Fit, count: int, seed: int) -> None:
        rng, found = np.random.default_rng(seed), []
        with progress_bar(f"Refitting on {count:,} resamples", count) as advance:
            for _ in range(count):
                if point := _refit(fit, resample(fit.evidence.sample, rng)):
                    found.append([_by_row(fit, v) for v in (point.values, standardised(point))])
                advance()
        failed = count - len(found)
        cause = f"{failed:,} of {count:,} resamples have no solution"
        cause += ", or lack a category of an item" * bool(fit.evidence.sample.categories)
        if failed > count / 2:
            raise ConvergenceError(f"{cause}, so there is no bootstrap. Use robust errors instead.")
        self.estimates, self._standardised = map(pd.DataFrame, np.swapaxes(found, 0, 1))
        unit = "rows" if fit.evidence.sample.groups[0].clusters is None else "clusters"
        self.note = f"Errors and percentile intervals are from {len(found):,} resamples of {unit}."
        doubt = Trouble("doubtful", f"{cause}. They are left out, so errors may be too small.")
        self.trouble = [doubt] if failed > count * _TOLERATED_FAILURES else []

    def amend(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table of estimates, with these errors. What has no error keeps none."""
        se = self.estimates.std().where(table.se != 0, 0)
        # The (R + 1)p-th of R values, as is usual for the bootstrap.
        ends = np.quantile(self.estimates, [0.025, 0.975], axis=0, method="weibull")
        lower, upper = np.where(se == 0, table.est, ends)
        return table.assign(
            se=se,
            **z_tests(table.est.to_numpy(), se.to_numpy()),
            ci_lower=lower,
            ci_upper=upper,
            std_all_se=self._standardised.std().where(table.std_all_se > 0, table.std_all_se),
        )


def resample(sample: Sample, rng: np.random.Generator) -> Sample:
    groups = [_resample_group(group, rng) for group in sample.groups]
    return replace(sample, groups=groups, counts=np.array([g.weights.sum() for g in groups]))


def _resample_group(group: Group, rng: np.random.Generator) -> Group:
    clusters = None
    if group.clusters is None:
        rows = rng.integers(len(group.rows), size=len(group.rows))
    else:
        sizes = np.bincount(group.clusters)
        drawn = rng.integers(len(sizes), size=len(sizes))
        # A cluster that is drawn twice counts as two.
        clusters = np.arange(len(sizes)).repeat(sizes[drawn])
        shifts = sizes.cumsum()[drawn] - sizes[drawn].cumsum()
        rows = group.clusters.argsort(kind="stable")[np.arange(len(clusters)) + shifts[clusters]]
    weights = group.weights[rows] * (group.weights.mean() / group.weights[rows].mean())
    return Group(group.label, group.rows[rows], weights, clusters, group.index[rows])


def _refit(fit: Fit, sample: Sample) -> Point | None:
    for group, answers in zip(sample.groups, sample.answers, strict=True):
        for name, codes in answers.items():
            if not np.isin(codes, group.rows[:, sample.names.index(name)]).all():
                return None
    layout = copy.copy(fit.layout)
    layout.fixed = layout.fixed.copy()  # solving puts the covariates' moments there
    try:
        evidence = Evidence(sample, fit.method, fit.evidence.roles, fit.evidence.fixed_x)
        again = (
            InstrumentedFit(evidence, layout)
            if isinstance(fit, InstrumentedFit)
            else Fit(evidence, layout, evidence.solve(layout, fit.point.values))
        )
    except (InputError, np.linalg.LinAlgError):
        return None
    return again.point if again.is_usable else None


def _by_row(fit: Fit, values: Floats) -> Floats:
    """In the order of the table of estimates, where defined parameters come last."""
    layout = fit.layout
    stated = values[layout.groups, layout.slots]
    if not (layout.formulas and (defined := layout.formulas.definitions)):
        return stated
    return np.append(stated, layout.formulas.linearise(defined, values[layout.labelled])[0])
