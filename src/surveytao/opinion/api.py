"""Fit an opinion model to a table of counts, without a study."""

import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from surveytao.config.opinion import Opinion
from surveytao.cores import available_cores
from surveytao.errors import InputError
from surveytao.opinion.fitting import load_panel, sample_opinion
from surveytao.opinion.plots import draw_estimates, draw_traces
from surveytao.opinion.results import Fit
from surveytao.tables.writing import staged


def fit(
    counts: str | Path | pd.DataFrame,
    out: str | Path | None = None,
    *,
    cores: int | None = None,
    **settings: Any,
) -> Fit:
    """Fit counts with the columns `country, year, item, r, n`, and write the results to `out`.

    Further keywords, such as `model`, `anchor` and `seed`, are the settings of an entry under
    `opinion` in the config, and of its `sampling`.

    Raises:
        InputError: The counts or a setting are wrong.
        ConvergenceError: The gate was not passed. With `out`, the posterior is kept there.
    """
    choices = Opinion.from_keywords(settings)
    panel = load_panel(Path(counts) if isinstance(counts, str) else counts, choices)
    if out is not None:
        try:  # find out now, not after sampling
            with staged(Path(out)):
                pass
        except OSError as error:
            raise InputError(f"{out}: results cannot be written there: {error.strerror}.") from None
    result = Fit(sample_opinion(panel, choices, cores or available_cores()))
    if out is None:
        result.require_convergence()
    else:
        publish(result, Path(out))
        draw_figures(Path(out))
    return result


def publish(result: Fit, out: Path) -> None:
    """Write a fit's files to `out`. If it did not converge, draw its traces and raise.

    An unconverged fit never replaces earlier estimates; it goes to a folder beside them.
    """
    aside = out / "unconverged"
    if result.diagnostics["converged"]:
        result.write(out)
        if (aside / "diagnostics.json").exists():
            shutil.rmtree(aside)
    else:
        folder = aside if (out / "estimates.csv").exists() else out
        result.write(folder)
        draw_traces(folder)
        result.require_convergence(folder)


def draw_figures(folder: Path, title: str = "Public opinion", is_simulated: bool = False) -> None:
    draw_estimates(folder, title, is_simulated)
    draw_traces(folder)
