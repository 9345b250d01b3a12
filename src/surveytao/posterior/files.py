"""Store a posterior as ArviZ does, and read one from netCDF or from a table of draws."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from surveytao.errors import InputError
from surveytao.tables.numbers import refuse, to_numbers, within
from surveytao.tables.text_table import column_key, read_text_table


def write_posterior(tree: xr.DataTree, path: Path) -> None:
    tree.to_netcdf(path, engine="h5netcdf")


def open_posterior(path: Path) -> xr.DataTree:
    """Open a netCDF file. Its draws are read when they are first used."""
    try:
        tree = xr.open_datatree(path, engine="h5netcdf", phony_dims="access")
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as netCDF-4: {error}") from None
    return (
        tree
        if "posterior" in tree.children
        else xr.DataTree.from_dict({"posterior": tree.to_dataset()})
    )


def read_chains(source: Path | pd.DataFrame) -> xr.Dataset:
    """Read a table with `chain`, `draw` and a column for each parameter."""
    table = (
        source if isinstance(source, pd.DataFrame) else read_text_table(source, ["chain", "draw"])
    )
    where = table.attrs.get("source", "the draws")
    table = table.rename(
        columns=lambda name: column_key(name) if column_key(name) in ("chain", "draw") else name
    )
    names = [name for name in table.columns if name not in ("chain", "draw")]
    if len(table.columns) - len(names) != 2 or not names or table.empty:
        raise InputError(f"{where}: it needs rows with chain, draw and at least one parameter.")
    keys = pd.DataFrame(
        {"chain": table["chain"], "draw": within(table["draw"], 0, 1e12, whole=True)}
    )
    if keys.duplicated().any():
        refuse(table["draw"], keys.duplicated(), "this chain already has that draw")
    lengths = keys.groupby("chain", sort=False, dropna=False).size()
    if lengths.nunique() > 1:
        raise InputError(
            f"{where}: chain {lengths.idxmin()!r} has {lengths.min()} draws and chain "
            f"{lengths.idxmax()!r} has {lengths.max()}. Chains must be equally long."
        )
    order = np.lexsort([keys["draw"], pd.factorize(keys["chain"])[0]])
    variables = {}
    for name in names:
        column = table[name]
        if str(column.iloc[0]).lower() in ("true", "false"):
            column = column.astype("str").str.lower().replace({"true": "1", "false": "0"})
        values = to_numbers(column).to_numpy()
        if not np.isfinite(values).all():
            refuse(
                column, pd.Series(~np.isfinite(values), table.index), "it must be a finite number"
            )
        variables[str(name)] = (("chain", "draw"), values[order].reshape(len(lengths), -1))
    return xr.Dataset(variables)
