"""Results whose tables are in lavaan's form."""

from io import StringIO
from pathlib import Path
from typing import IO

import pandas as pd

from surveytao.tables.result import Result
from surveytao.tables.writing import write_csv

DIGITS = 8  # a large sample's AIC has six before the point


def write_table(table: pd.DataFrame, target: Path | IO[str]) -> None:
    """The operator =~ is no formula, and so is spared the apostrophe that guards those."""
    text = StringIO()
    write_csv(table, text, DIGITS)
    plain = text.getvalue().replace(",'=~,", ",=~,")
    if isinstance(target, Path):
        target.write_text(plain, encoding="utf-8", newline="")
    else:
        target.write(plain)


class MeasurementResult(Result):
    def _write_table(self, table: pd.DataFrame, path: Path) -> None:
        write_table(table, path)
