"""Diagnose draws from any sampler."""

from pathlib import Path

import pandas as pd
import xarray as xr

from surveytao.config.sampling import Gate
from surveytao.errors import InputError, strict
from surveytao.posterior.diagnosis import Diagnosis, diagnose_draws
from surveytao.posterior.files import open_posterior, read_chains

MIN_DRAWS = 10
_STATISTICS = {
    "diverging": "diverging",
    "divergent__": "diverging",
    "tree_depth": "tree_depth",
    "treedepth__": "tree_depth",
}
_NUTPIE_STATISTICS = {"depth": "tree_depth", "maxdepth_reached": "reached_max_treedepth"}
_OTHER_STAN_COLUMNS = ("accept_stat__", "stepsize__", "n_leapfrog__", "energy__")


@strict
def diagnose(
    chains: str | Path | pd.DataFrame | xr.Dataset | xr.DataTree,
    *,
    thin: int = 1,
    out: str | Path | None = None,
) -> Diagnosis:
    """Diagnose an ArviZ posterior, or a table with `chain`, `draw` and a column per parameter.

    Either may be a file. Give `thin` if only every so many iterations were stored.
    """
    source = Path(chains) if isinstance(chains, str) else chains
    where = source if isinstance(source, Path) else "the draws"
    if isinstance(source, Path) and source.suffix.lower() in {".nc", ".nc4", ".netcdf", ".h5"}:
        source = open_posterior(source)
    statistics = xr.Dataset()
    if isinstance(source, xr.DataTree):
        if "sample_stats" in source.children:
            statistics = source["sample_stats"].to_dataset()
            for name in _NUTPIE_STATISTICS.keys() & statistics.data_vars.keys():
                statistics[_NUTPIE_STATISTICS[name]] = statistics[name]
        posterior = source.children.get("posterior", source).to_dataset()
    else:
        posterior = source if isinstance(source, xr.Dataset) else read_chains(source)
    # A table of draws keeps the sampler's statistics among its columns.
    for name in _STATISTICS.keys() & posterior.data_vars.keys():
        statistics[_STATISTICS[name]] = posterior[name]
    posterior = posterior.drop_vars([*_STATISTICS, *_OTHER_STAN_COLUMNS], errors="ignore")
    if not any({"chain", "draw"} <= set(values.dims) for values in posterior.data_vars.values()):
        raise InputError(f"{where}: no variable has the dimensions chain and draw.")
    if posterior.sizes["draw"] < MIN_DRAWS or thin < 1:
        raise InputError(
            f"{where}: chains need at least {MIN_DRAWS} draws, and thin must be 1 or more."
        )
    diagnosis = diagnose_draws(posterior, statistics, Gate(), thin)
    if out is not None:
        diagnosis.write(out)
    return diagnosis
