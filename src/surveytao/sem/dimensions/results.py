"""What `efa` and `irt` return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from surveytao.sem.writing import results_in

_LONG = ("scores", "curves", "information")  # written, but left out of `to_dict`


@dataclass(frozen=True, repr=False)
class Dimensions:
    """Attributes:
    table: The main result, which the command prints.
    tables: All results, by the name of their file.
    summary: The settings, the sample, `fit`, any `trouble`, `notes` and a `verdict`.
    """

    table: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    summary: dict[str, Any]

    def __repr__(self) -> str:
        words = [*self.summary["notes"], *self.summary["trouble"], self.summary["verdict"]]
        return "\n".join([self.table.round(3).to_string(index=False), "", *words])

    def to_dict(self) -> dict[str, Any]:
        short = {name: table for name, table in self.tables.items() if name not in _LONG}
        return self.summary | {name: table.to_dict("records") for name, table in short.items()}

    def write(self, folder: str | Path, is_simulated: bool = False) -> None:
        """Write the tables, summary.json and the figures."""
        from surveytao.sem.dimensions import plots

        draw = plots.draw_efa if self.summary["analysis"] == "efa" else plots.draw_irt
        with results_in(folder, self.tables, self.summary) as staging:
            draw(staging, self, is_simulated)
