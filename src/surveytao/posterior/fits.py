"""Read a published fit's folder, whatever its model."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from surveytao.arrays import Ints
from surveytao.errors import InputError

type Folders = str | Path | Iterable[str | Path]

_ROWS_AT_ONCE = 500_000


class PublishedFit:
    """With `dimension`, only the rows of that dimension.

    Attributes:
        estimates: estimates.csv.
        settings: diagnostics.json.
        variables: Those that have draws: `opinion`, and perhaps `polarisation`.
    """

    def __init__(self, folder: str | Path, dimension: int | None = None) -> None:
        self.folder = folder = Path(folder)
        self.name = folder.resolve().name
        if not (folder / "diagnostics.json").is_file():
            raise InputError(f"{folder}: this is not a fit's folder; it has no diagnostics.json.")
        with self._reading("diagnostics.json") as path:
            self.settings: dict[str, Any] = json.loads(path.read_bytes())
            if not self.settings["converged"]:
                raise InputError(f"{folder}: the fit did not converge, so it has no estimates.")
        with self._reading("estimates.csv") as path:
            text = {"country": str, "iso3": str}
            table = pd.read_csv(path, keep_default_na=False, dtype=text)
            table = table.astype({"country": str, "year": int, "mean": float})
            # write_csv guards text that a spreadsheet would run.
            table["country"] = table["country"].str.replace(r"^'([=+\-@])", r"\1", regex=True)
            self._keys = [key for key in ("country", "year", "dimension") if key in table]
            if table.empty or table.duplicated(self._keys).any():
                raise ValueError("it must have one row for each country and year")
        with self._reading("draws.parquet") as path:
            self.variables = [n for n in pq.read_schema(path).names if n in ("opinion", *table)]
            self.variables = [name for name in self.variables if name not in self._keys]

        dimensions = table.get("dimension", pd.Series(1, table.index))
        if dimension and not (dimensions == dimension).any():
            raise InputError(f"{folder}: there is no dimension {dimension}.")
        table = table[dimensions == dimension] if dimension else table
        self.estimates = table.reset_index(drop=True).assign(
            **{"iso3": ""} if "iso3" not in table else {}
        )

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        path = self.folder / name
        if not path.is_file():
            raise InputError(f"{path}: there is no such file.")
        try:
            yield path
        except (ValueError, KeyError, TypeError, OSError, pa.ArrowException) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)[:200]
            raise InputError(f"{path}: this is not as the fit wrote it: {cause}") from None

    def locate(self, countries: Any, years: Any) -> Ints:
        """The row of `estimates` for each country and year, or -1."""
        own = pd.MultiIndex.from_frame(self.estimates[["country", "year"]])
        return own.get_indexer(pd.MultiIndex.from_arrays([countries, years]))

    def draws(self, variable: str = "opinion", most: int | None = None) -> pd.DataFrame:
        """A row for each draw, under its id, and a column for each row of `estimates`.

        Ids run through one chain after another, so `most` evenly spaced ones span all chains.
        """
        if variable not in self.variables:
            raise InputError(f"{self.folder}: this fit has no draws of {variable}.")
        levels = [self.estimates[key].factorize() for key in self._keys]
        sizes = [len(labels) + 1 for _, labels in levels]  # the last is for rows not wanted
        cells = pd.Index(np.ravel_multi_index([codes for codes, _ in levels], sizes))
        with self._reading("draws.parquet") as path:
            with pq.ParquetFile(path, read_dictionary=["country"]) as file:
                ids = np.sort(pc.unique(file.read(["draw"])["draw"]).to_numpy())
                if most and most < len(ids):
                    ids = ids[(2 * np.arange(most) + 1) * len(ids) // (2 * most)]
                draws, filled = np.full((len(cells), len(ids)), np.nan, np.float32), 0
                for batch in file.iter_batches(
                    _ROWS_AT_ONCE, None, [*self._keys, "draw", variable]
                ):
                    draw = _positions(batch["draw"], ids)
                    if not (is_kept := draw >= 0).all():
                        batch, draw = batch.filter(is_kept), draw[is_kept]
                    keys = zip(self._keys, levels, strict=True)
                    codes = [_positions(batch[key], labels) for key, (_, labels) in keys]
                    cell = cells.get_indexer(np.ravel_multi_index(codes, sizes, mode="wrap"))
                    is_kept, values = cell >= 0, batch[variable].to_numpy()
                    draws.ravel()[(cell * len(ids) + draw)[is_kept]] = values[is_kept]
                    filled += int(is_kept.sum())
            if not filled or filled != draws.size or not np.isfinite(draws).all():
                raise ValueError("it must have each draw once for each row of estimates.csv")
        return pd.DataFrame(draws.T, ids, copy=False)


def _positions(column: pa.Array, labels: Any) -> Ints:
    if pa.types.is_dictionary(column.type):
        return _positions(column.dictionary, labels)[column.indices.to_numpy()]
    return pc.index_in(column, pa.array(labels).cast(column.type)).fill_null(-1).to_numpy()


def open_fits(folders: Folders, dimension: int | None) -> list[PublishedFit]:
    """Fits with one estimate for each country and year, and names that tell them apart."""
    folders = [folders] if isinstance(folders, str | Path) else folders
    fits = [PublishedFit(folder, dimension) for folder in folders]
    if not fits:
        raise InputError("Give the folder of a fit.")
    if len({fit.folder.resolve() for fit in fits}) < len(fits):
        raise InputError("The same fit is given twice.")
    has_namesakes = len({fit.name for fit in fits}) < len(fits)
    for fit in fits:
        if "dimension" in fit.estimates and (count := fit.estimates["dimension"].nunique()) > 1:
            raise InputError(
                f"{fit.folder}: it has {count} dimensions. Choose one with dimension (--dimension)."
            )
        fit.name = str(fit.folder) if has_namesakes else fit.name
    return fits
