"""Analyse published fits, without a study.

Each function takes the further settings of its entry in config.yaml as keywords, and with `out`
writes its tables and figures to that folder.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from surveytao.config.uses import Correlation, Regression, Sensitivity, Use
from surveytao.opinion.uses.correlating import run_correlation
from surveytao.opinion.uses.folders import fit_folders
from surveytao.opinion.uses.joining import Table
from surveytao.opinion.uses.regressing import run_regression
from surveytao.opinion.uses.results import Analysis
from surveytao.opinion.uses.sensitivity import run_sensitivity
from surveytao.posterior.fits import Folders, open_fits

type _Source = str | Path | pd.DataFrame | None


def regress(
    fits: Folders,
    data: _Source = None,
    formula: str | None = None,
    *,
    out: str | Path | None = None,
    **settings: Any,
) -> Analysis:
    """Refit `formula` on each draw of `opinion`. Several fits are stacked as imputations."""
    return _run(Regression, fits, {"data": data, "formula": formula, **settings}, out)


def correlate(
    fit: str | Path,
    data: _Source = None,
    *,
    indicators: str | Iterable[str] = (),
    counts: _Source = None,
    out: str | Path | None = None,
    **settings: Any,
) -> Analysis:
    """Correlate each draw with `indicators`, which are columns of `data`, or with `counts`."""
    given = {"data": data, "indicators": indicators, "counts": counts, **settings}
    return _run(Correlation, [fit], given, out)


def sensitivity(
    fits: Folders,
    data: _Source = None,
    formula: str | None = None,
    *,
    out: str | Path | None = None,
    **settings: Any,
) -> Analysis:
    """Compare each fit with the first and, given a regression, its coefficients in each."""
    return _run(Sensitivity, fits, {"data": data, "formula": formula, **settings}, out)


def _run(
    kind: type[Use], folders: Folders, given: dict[str, Any], out: str | Path | None
) -> Analysis:
    frames = {name: value for name, value in given.items() if isinstance(value, pd.DataFrame)}
    settings = kind.from_keywords({k: v for k, v in given.items() if k not in frames})
    return analyse(fit_folders(folders), settings, frames).deliver(out, *settings.files)


def analyse(folders: Folders, settings: Use, frames: Mapping[str, Table] = {}) -> Analysis:
    """`frames` stand in for the files that the settings would name."""
    fits, data = open_fits(folders, settings.dimension), frames.get("data", settings.data)
    if isinstance(settings, Correlation):
        return run_correlation(fits[0], data, frames.get("counts", settings.counts), settings)
    if isinstance(settings, Sensitivity):
        return run_sensitivity(fits, data, settings)
    assert isinstance(settings, Regression)
    return run_regression(fits, data, settings)
