"""What `efa` and `irt` return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from surveytao.sem.writing import MeasurementResult


@dataclass(repr=False)
class Dimensions(MeasurementResult):
    """`summary` has the settings, the sample, `fit`, any `trouble`, `notes` and a `verdict`."""

    tables: dict[str, pd.DataFrame]
    summary: dict[str, Any]
    _unprinted = "scores", "curves", "information"

    @property
    def table(self) -> pd.DataFrame:
        """IRT's intercepts only restate its difficulties."""
        table = super().table
        return table[table.parameter != "intercept"] if self.summary["analysis"] == "irt" else table

    def __repr__(self) -> str:
        words = [*self.summary["notes"], *self.summary["trouble"], self.summary["verdict"]]
        return "\n".join([self.table.round(3).to_string(index=False), "", *words])

    def _write_more(self, folder: Path, is_simulated: bool) -> None:
        from surveytao.sem.dimensions import plots

        draw = plots.draw_efa if self.summary["analysis"] == "efa" else plots.draw_irt
        draw(folder, self, is_simulated)
