"""The one shape of what every analysis returns."""

from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from surveytao.tables.writing import staged, to_json, write_csv

DIGITS = 6


class Result:
    """A subclass supplies `tables` and `summary`, as fields or as cached properties.

    Attributes:
        tables: Every table, by the name of its file, the main one first.
        summary: What describes the analysis as a whole, in values that JSON can hold.
    """

    tables: dict[str, pd.DataFrame]
    summary: dict[str, Any]
    _summary_file: ClassVar[str] = "summary.json"
    _unprinted: ClassVar[tuple[str, ...]] = ()  # tables too long for `to_dict`
    _optional: ClassVar[tuple[str, ...]] = ()  # stems of files that only some results have
    _digits: ClassVar[int] = DIGITS

    @property
    def table(self) -> pd.DataFrame:
        """The main table, which the command prints."""
        return next(iter(self.tables.values()))

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        short = (name for name in self.tables if name not in self._unprinted)
        return self.summary | {name: self.tables[name].to_dict("records") for name in short}

    def write(self, folder: str | Path, is_simulated: bool = False) -> None:
        """Write the tables, the summary and any figures. A failure leaves the folder as it was."""
        with staged(Path(folder)) as staging:
            for name, table in self.tables.items():
                self._write_table(table, staging / f"{name}.csv")
            (staging / self._summary_file).write_text(to_json(self.summary), encoding="utf-8")
            self._write_more(staging, is_simulated)
            for stem in self._optional:  # an earlier result's would pass for this one's
                for kind in "csv", "png", "pdf":
                    Path(folder, f"{stem}.{kind}").unlink(missing_ok=True)

    def _write_table(self, table: pd.DataFrame, path: Path) -> None:
        write_csv(table, path, self._digits)

    def _write_more(self, folder: Path, is_simulated: bool) -> None:
        """Figures, and whatever else is not a table."""

    def __repr__(self) -> str:
        return f"{self.table}\n\nTables: {', '.join(self.tables)}"
