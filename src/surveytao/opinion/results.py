"""The tables and files of a fit.

A model's reported variables go by their dimension: `country_year` to estimates.csv and the draws,
`item` and `item_cut` to items.csv, `country_item` to item_bias.csv, and scalars to parameters.csv.
A variable over any other dimension gets a table of its own name.
"""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import xarray as xr

from surveytao.config.sampling import Sampling
from surveytao.errors import ConvergenceError
from surveytao.opinion.adequacy import Adequacy
from surveytao.posterior.diagnosis import diagnose_draws
from surveytao.posterior.files import write_posterior
from surveytao.posterior.gate import advice
from surveytao.posterior.summaries import summarise
from surveytao.tables.result import GatedResult

_ROWS_PER_GROUP = 1_000_000
_CHECKS = "predictions", "questions", "item_fit"
_USUAL_DIMENSIONS = "country_year", "item", "item_cut", "country_item"
_FIGURES = ["mean", "sd", "q10", "q90"]


class Fit(GatedResult):
    """A fitted opinion model. Its tables raise `ConvergenceError` unless it passed the gate.

    Attributes:
        posterior: The ArviZ tree, with `posterior` and `sample_stats`.
        diagnosis: Every diagnostic of every reported quantity.
        summary: The contents of diagnostics.json.
    """

    _unprinted = "diagnostics", *_CHECKS[:2]

    def __init__(self, posterior: xr.DataTree) -> None:
        self.posterior = posterior
        self._draws, statistics = (
            posterior[name].to_dataset() for name in ("posterior", "sample_stats")
        )
        made = statistics.attrs
        settings = Sampling.model_validate_json(made["settings"])
        self.diagnosis = diagnose_draws(self._draws, statistics, settings)
        self.summary: dict[str, Any] = {
            **self.diagnosis.summary,
            "cpu_seconds": round(float(made["cpu_seconds"]), 2),
            **json.loads(self._draws.attrs["fit"]),
            "sampling": settings.model_dump(),
            "final_target_accept": float(made["target_accept"]),
            "discarded_draws": int(made["discarded_draws"]),
            "restarts": json.loads(made["restarts"]),
        }

    def __repr__(self) -> str:
        return super().__repr__() if self.summary["converged"] else "A fit that did not converge"

    def require_convergence(self, kept_in: Path | None = None) -> None:
        if failures := self.diagnosis.verdict.failures:
            raise ConvergenceError(
                f"The fit did not converge in {self.summary['draws']} draws a chain, "
                "so it has no estimates.\n"
                + "".join(f"  - {failure}\n" for failure in failures)
                + f"{advice(self.diagnosis.verdict)} You can also leave out sparse countries and "
                "items (--min-years, --min-country-years), check that every item runs in the same "
                "direction, or anchor on an item that more countries were asked."
                + " Try fewer dimensions, or a pattern." * (self.summary["model"] == "modgirt")
                + (
                    f"\nThe posterior, diagnostics and trace plots are in {kept_in}."
                    if kept_in
                    else ""
                )
            )

    def _summarise(self, name: str) -> pd.DataFrame:
        self.require_convergence()
        return summarise(self._draws[name])

    def _over(self, *dims: str) -> list[str]:
        variables = self._draws.data_vars.items()
        return [str(name) for name, values in variables if values.dims[2:] == dims]

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Opinion for each country, from its first to its last observed year."""
        table = self._summarise("opinion")
        first = ["country", "year", *_FIGURES]
        table = table[[*first, *table.columns.difference(first, sort=False)]]
        for name in self._over("country_year")[1:]:
            more = self._summarise(name)[_FIGURES].add_prefix(f"{name}_")
            table = table.join(more.rename(columns={f"{name}_mean": name}))
        return table

    @cached_property
    def items(self) -> pd.DataFrame:
        """The parameters of each item, such as `alpha`, and of each cut, such as `beta`."""
        tables = [
            self._summarise(name).assign(parameter=name, item=self._draws["item"].to_numpy())
            for name in self._over("item")
        ]
        tables += [
            self._summarise(name).assign(parameter=name).rename(columns={"cut_item": "item"})
            for name in self._over("item_cut")
        ]
        table = pd.concat(tables or [pd.DataFrame()]).reindex(
            columns=["item", "parameter", "cut", *_FIGURES]
        )
        return table.sort_values("item", kind="stable", ignore_index=True).astype({"cut": "Int64"})

    @cached_property
    def item_bias(self) -> pd.DataFrame:
        """`delta`, for each country and item that has one of its own."""
        table = self._summarise("delta") if "delta" in self._draws else pd.DataFrame()
        table = table.rename(columns=lambda name: name.removeprefix("delta_"))
        return table.reindex(columns=["country", "item", *_FIGURES])

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:  # type: ignore[override]
        """Those above, the model's own less their dimension's prefix, and the checks."""
        usual = "estimates", "items", "item_bias", "parameters"
        tables = {name: getattr(self, name) for name in usual}
        for name, values in self._draws.data_vars.items():
            if values.ndim == 3 and values.dims[2] not in _USUAL_DIMENSIONS:
                table = tables[str(name)] = self._summarise(str(name))
                table.columns = table.columns.str.removeprefix(f"{values.dims[2]}_")
        checks = {name: getattr(self.adequacy, name) for name in _CHECKS if self.adequacy}
        return tables | checks | self.diagnosis.tables

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """The model's scalar parameters."""
        names = self._over()
        table = pd.concat(map(self._summarise, names), ignore_index=True)
        return table.assign(parameter=names)[["parameter", *_FIGURES]]

    @cached_property
    def adequacy(self) -> Adequacy | None:
        """Predictive checks, item fit and LOO, for a model that predicts shares of responses."""
        self.require_convergence()
        return Adequacy(self.posterior) if "observed_data" in self.posterior.children else None

    def _stored(self) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
        facts = self.summary
        tables = self.tables if facts["converged"] else self.diagnosis.tables
        if facts["converged"] and self.adequacy:
            facts = facts | {"in_sample": self.adequacy.summary}
        return tables, facts | {"tables": list(tables)}

    def _earlier(self, folder: Path) -> list[Path]:
        """Each model has tables of its own, which its summary lists."""
        try:
            stems = json.loads((folder / self._summary_file).read_bytes())["tables"]
        except (OSError, ValueError, LookupError):
            return []
        return [path for path in folder.glob("*.csv") if path.stem in stems]

    def _write_more(self, folder: Path, is_simulated: bool) -> None:
        write_posterior(self.posterior, folder / "posterior.nc")
        if self.summary["converged"]:
            self._write_draws(folder / "draws.parquet")

    def _write_draws(self, path: Path) -> None:
        """Long draws. One `draw` id is one joint draw of all countries and years."""
        count = self._draws.sizes["chain"] * self._draws.sizes["draw"]
        values = {
            name: self._draws[name].to_numpy().reshape(count, -1)
            for name in self._over("country_year")
        }
        country, countries = pd.factorize(self.estimates["country"])
        year, step = self.estimates["year"].to_numpy(np.int32), max(1, _ROWS_PER_GROUP // count)

        def rows(part: slice) -> pa.Table:
            names = pa.DictionaryArray.from_arrays(
                np.repeat(country[part].astype(np.int32), count), list(countries)
            )
            ids = np.tile(np.arange(1, count + 1, dtype=np.int32), len(year[part]))
            draws = {name: matrix[:, part].T.ravel() for name, matrix in values.items()}
            if "dimension" in self.estimates:
                draws["dimension"] = np.repeat(self.estimates["dimension"].to_numpy()[part], count)
            return pa.table(
                {"country": names, "year": np.repeat(year[part], count), "draw": ids, **draws}
            )

        # Without Arrow's own schema in the file, country reads back as plain text.
        options = {"use_dictionary": ["country", "year", "draw"], "store_schema": False}
        with pq.ParquetWriter(path, rows(slice(0)).schema, **options) as writer:
            for first in range(0, len(year), step):
                writer.write_table(rows(slice(first, first + step)))
