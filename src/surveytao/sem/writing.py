"""Results whose tables are in lavaan's form."""

from io import StringIO
from pathlib import Path
from typing import IO, ClassVar

import pandas as pd

from surveytao.tables.result import Result
from surveytao.tables.writing import staged, to_json, write_csv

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
    _optional: ClassVar[tuple[str, ...]] = ()  # stems of files that only some fits have

    def write(self, folder: str | Path, is_simulated: bool = False) -> None:
        """An earlier fit's optional files go, so that they cannot pass for this one's."""
        with staged(Path(folder)) as staging:
            for name, table in self.tables.items():
                write_table(table, staging / f"{name}.csv")
            (staging / self._summary_file).write_text(to_json(self.summary), encoding="utf-8")
            self._write_more(staging, is_simulated)
            for stem in self._optional:
                for kind in "csv", "png", "pdf":
                    Path(folder, f"{stem}.{kind}").unlink(missing_ok=True)
