"""The one shape of what every analysis returns."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from surveytao.errors import InputError
from surveytao.tables.writing import discard, staged, to_json, write_csv

DIGITS = 6


def spare_inputs(inputs: Iterable[object], folder: str | Path, stems: Iterable[str]) -> None:
    """Refuse a folder in which tables of these names would replace a file that was read."""
    tables = [path for stem in stems if (path := Path(folder, f"{stem}.csv")).is_file()]
    for given in inputs:
        is_file = isinstance(given, str | Path) and Path(given).is_file()
        if is_file and any(table.samefile(str(given)) for table in tables):
            raise InputError(f"{given}: the results would replace it. Choose another folder.")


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
        tables, summary = self._stored()
        with staged(Path(folder)) as staging:
            for name, table in tables.items():
                self._write_table(table, staging / f"{name}.csv")
            (staging / self._summary_file).write_text(to_json(summary), encoding="utf-8")
            self._write_more(staging, is_simulated)
            # An earlier result's files would pass for this one's. With none, they are the user's.
            if Path(folder, self._summary_file).exists():
                earlier = self._earlier(Path(folder))
                discard(path for path in earlier if not (staging / path.name).exists())

    def deliver(self, out: str | Path | None, *inputs: object) -> Self:
        """Write to `out`, if there is one, but never over a file among the `inputs`."""
        if out is not None:
            spare_inputs(inputs, out, [*self.tables, *self._optional])
            self.write(out)
        return self

    def _stored(self) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
        """The tables and the summary as they are written."""
        return self.tables, self.summary

    def _earlier(self, folder: Path) -> Iterable[Path]:
        """Files that another result of this kind may have left."""
        kinds = "csv", "png", "pdf"
        return [folder / f"{stem}.{kind}" for stem in self._optional for kind in kinds]

    def _write_table(self, table: pd.DataFrame, path: Path) -> None:
        write_csv(table, path, self._digits)

    def _write_more(self, folder: Path, is_simulated: bool) -> None:
        """Figures, and whatever else is not a table."""

    def __repr__(self) -> str:
        return f"{self.table}\n\nTables: {', '.join(self.tables)}"


class GatedResult(Result):
    """A sampled model, which has estimates only if its summary says that it `converged`."""

    _summary_file = "diagnostics.json"

    def require_convergence(self, kept_in: Path | None = None) -> None:
        raise NotImplementedError

    def write(self, folder: str | Path, is_simulated: bool = False) -> None:
        """Write all its files. If it did not converge, write what shows why, and raise.

        Such a fit never replaces earlier estimates; it goes to a folder beside them.
        """
        folder, aside = Path(folder), Path(folder, "unconverged")
        if not self.summary["converged"] and (folder / "estimates.csv").exists():
            folder = aside
        super().write(folder)
        self._draw(folder, is_simulated)
        self.require_convergence(folder)
        if (aside / self._summary_file).exists():
            shutil.rmtree(aside)

    def _draw(self, folder: Path, is_simulated: bool) -> None:
        """Figures come after the other files are in place, so that a fault loses no draws."""
