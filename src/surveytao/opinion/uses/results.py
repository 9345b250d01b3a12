"""What an analysis of fits returns."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from surveytao.tables.writing import staged, to_json, write_csv

DIGITS = 6


@dataclass(frozen=True)
class Analysis:
    """Attributes:
    table: The main result, which the command prints.
    tables: All results, by the name of their file.
    summary: The settings, the sample and what was left out of it.
    """

    table: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    summary: dict[str, Any]
    _draw: Callable[[Path, bool], None]

    def to_dict(self) -> dict[str, Any]:
        return self.summary | {name: t.to_dict("records") for name, t in self.tables.items()}

    def write(self, out: str | Path, is_simulated: bool = False) -> None:
        """Write the tables, summary.json and the figures to a folder."""
        with staged(Path(out)) as staging:
            for name, table in self.tables.items():
                write_csv(table, staging / f"{name}.csv", DIGITS)
            (staging / "summary.json").write_text(to_json(self.summary), encoding="utf-8")
            self._draw(staging, is_simulated)
