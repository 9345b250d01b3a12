"""What every table of a population's cells needs: a count, no cell twice, and years between."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from surveytao.errors import InputError, listing
from surveytao.tables.text_table import column_key

MAX_POPULATION = 1e12
_COUNT_NAMES = ["n", "count", "population", "share", "proportion", "freq", "_freq"]


def count_column(table: pd.DataFrame, given: str | None, setting: str) -> str:
    """The column that `setting` gave, or else the only one with a usual name."""
    usual = [name for name in _COUNT_NAMES if name in table]
    if not given and len(usual) != 1:
        raise InputError(
            f"{table.attrs['source']}: name its column of counts or shares in {setting}. "
            f"It has {listing(table, 30)}."
        )
    return column_key(given or usual[0])


def name_cells(rows: pd.DataFrame) -> str:
    def word(value: object) -> str:
        return f"{value:.15g}" if isinstance(value, float) else str(value)

    return listing(" ".join(map(word, row)) for row in rows.drop_duplicates().to_numpy(object))


def refuse_repeated_cells(keys: pd.DataFrame, where: str | Path) -> None:
    if (is_repeat := keys.duplicated()).any():
        raise InputError(
            f"{where}, row {is_repeat.idxmax()}: an earlier row is for the same cell. "
            f"These duplicate cells are given twice: {name_cells(keys[is_repeat])}."
        )


def finer_classes(table: pd.DataFrame, used: Collection[str]) -> pd.DataFrame:
    """The other columns that may divide cells further, such as age. A row number would not."""
    rest = table.drop(columns=list(used), errors="ignore")
    return rest.loc[:, rest.nunique() <= len(rest) / 2]


def interpolate_years(sizes: pd.DataFrame, years: Sequence[int]) -> pd.DataFrame:
    """Cells by `years`: straight lines between a cell's censuses, and level beyond them."""
    sizes = sizes.reindex(columns=sorted({*sizes, *years}))
    return sizes.interpolate(method="index", axis=1, limit_direction="both")[list(years)]
