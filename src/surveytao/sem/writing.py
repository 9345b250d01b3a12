"""Write the results of an analysis to a folder."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import IO, Any

import pandas as pd

from surveytao.tables.writing import staged, to_json, write_csv

DIGITS = 8


def write_table(table: pd.DataFrame, target: Path | IO[str]) -> None:
    """The operator =~ is no formula, and so is spared the apostrophe that guards those."""
    text = StringIO()
    write_csv(table, text, DIGITS)
    plain = text.getvalue().replace(",'=~,", ",=~,")
    if isinstance(target, Path):
        target.write_text(plain, encoding="utf-8", newline="")
    else:
        target.write(plain)


@contextmanager
def results_in(
    out: str | Path,
    tables: Mapping[str, pd.DataFrame],
    summary: Mapping[str, Any],
    optional: Iterable[str] = (),
) -> Iterator[Path]:
    """Stage the tables and summary.json, and yield the folder for whatever else goes with them.

    An earlier fit's `optional` files are removed, so that they cannot pass for this one's.
    """
    with staged(Path(out)) as staging:
        for name, table in tables.items():
            write_table(table, staging / f"{name}.csv")
        (staging / "summary.json").write_text(to_json(summary), encoding="utf-8")
        yield staging
        for name in optional:
            (Path(out) / name).unlink(missing_ok=True)
