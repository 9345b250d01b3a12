"""Means and 80% intervals of labelled draws."""

import numpy as np
import pandas as pd
import xarray as xr

_BATCH = 256


def summarise(draws: xr.DataArray) -> pd.DataFrame:
    """`mean, sd, q10, q90` for each element of a variable, after the coordinates that label it."""
    labels = {name: c.to_numpy() for name, c in draws.coords.items() if name not in draws.dims}
    flat = draws.to_numpy().reshape(draws.sizes["chain"] * draws.sizes["draw"], -1)
    figures = np.empty((flat.shape[1], 4))
    for first in range(0, flat.shape[1], _BATCH):
        batch = np.sort(flat[:, first : first + _BATCH].T.copy()).astype(float)
        # NumPy sorts faster than it selects, so the quantiles are interpolated here.
        position = np.array([0.1, 0.9]) * (len(flat) - 1)
        below, above = (
            batch[:, np.floor(position).astype(int)],
            batch[:, np.ceil(position).astype(int)],
        )
        quantiles = below + (above - below) * (position % 1)
        figures[first : first + _BATCH] = np.c_[
            batch.mean(axis=1), batch.std(axis=1, ddof=1), quantiles
        ]
    return pd.DataFrame(labels | dict(zip(["mean", "sd", "q10", "q90"], figures.T, strict=True)))
