"""Why a result must not restate its input. An empty reason means that it may."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from surveytao.release import redacting
from surveytao.release.portable import Portable, is_generated
from surveytao.study import layout

_WITHHELD = "It would give away the counts of a survey that withholds them"
_UNDECLARED = "It would give away a table that is not listed under archive.include"


class Restrictions:
    """`withheld` has the ids of the surveys whose counts may not be passed on."""

    def __init__(self, portable: Portable) -> None:
        self._portable = portable
        surveys = [survey for survey in portable.surveys if survey.row.redistribute == "none"]
        self.withheld = {survey.row.survey for survey in surveys}
        files = [survey.path for survey in surveys] + [layout.RESPONDENTS] * bool(surveys)
        files += [layout.INGESTED / f"{name}.parquet" for name in self.withheld]
        self._of_withheld = {file.resolve() for file in files}

    def open_rows(self, path: Path, column: str = "source") -> pd.DataFrame:
        """A table, less the withheld surveys' rows."""
        table = redacting.read_cells(path) if path.suffix == ".csv" else pd.read_parquet(path)
        return table[~table[column].isin(self.withheld)]

    def on_tables(self, files: Iterable[Path], reads_surveys: bool = False) -> str:
        """For what is made from these files, and perhaps from all of the study's counts."""
        closed = [path for path in files if not self._portable.may_share(path)]
        if self.withheld and (reads_surveys or any(map(is_generated, closed))):
            return _WITHHELD
        is_tabulated = (path.is_relative_to(layout.HARMONISED) for path in closed)
        return "" if all(is_tabulated) else _UNDECLARED

    def on_respondents(self, surveys: Iterable[str], data: Path | None) -> str:
        """For a model of these surveys' people, or of its own `data`, which may be theirs."""
        is_borrowed = data is not None and data.resolve() in self._of_withheld
        return _WITHHELD * (is_borrowed or not self.withheld.isdisjoint(surveys))
