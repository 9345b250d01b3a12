"""What every table of a population's cells needs: a count, no cell twice, and years between."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from surveytao.errors import InputError, listing
from surveytao.tables.text_table import column_key

MAX_POPULATION = 1e12
TOTALS = {"total", "totals", "all", "sum", "subtotal", "grand total"}
_STARTS_A_TOTAL = re.compile(
    r"(sub)?tot|(all|both|any|overall|sum|t|_t|persons|todos|ambos|ensemble|insgesamt|gesamt)\b"
)
_WEIGHT_NAME = re.compile(r"weight|wt|wgt|wght|^w$|pond|peso|poids|gewicht|fexp|expan")
_ROWS_TO_A_CELL = 3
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


def lists_persons(keys: pd.DataFrame, count: str) -> bool:
    """Whether the rows are weighted persons, as in census microdata, and so are to be added up.

    A cell that was entered twice, or a table that was pasted twice, does not look like this.
    """
    if _WEIGHT_NAME.search(count):
        return True
    rows = keys.value_counts(dropna=False)
    return rows.median() >= _ROWS_TO_A_CELL and rows.nunique() > 1


def refuse_totals(keys: pd.DataFrame, size: pd.Series, where: str | Path) -> None:
    """Refuse a level that is the sum of its column's other levels, which counts people twice."""
    for name in keys:
        people = size.groupby(keys[name]).sum()
        named = [level for level in people.index if _STARTS_A_TOTAL.match(str(level).casefold())]
        half = people.index[np.isclose(people, people.sum() / 2, rtol=0.01)].tolist()
        for level in [*named, *half]:
            is_grand_total = level in half and str(level).casefold() in TOTALS
            if is_grand_total or _is_total(keys, size, str(name), level, is_named=level in named):
                raise InputError(
                    f"{where}, row {(keys[name] == level).idxmax()}: {name} {level!r} is the sum "
                    "of the other levels, which would count people twice. Remove those rows."
                )


def _is_total(keys: pd.DataFrame, size: pd.Series, name: str, level: str, is_named: bool) -> bool:
    """A true level may hold half of everyone too, but not in every cell while the rest vary."""
    others = [keys[other] for other in keys if other != name] or [pd.Series(0, keys.index)]
    parts = size.groupby([*others, keys[name]]).sum().unstack(fill_value=0)
    total = parts.pop(level)
    # A total that stands alone, where a table has no breakdown, counts nobody twice.
    is_divided = (total > 0) & (parts.sum(axis=1) > 0)
    parts, total = parts[is_divided], total[is_divided]
    if str(level).casefold() in TOTALS:
        return not total.empty
    if total.empty or parts.shape[1] < 2:
        return False
    if is_named:
        return np.allclose(parts.sum(axis=1), total, rtol=0.02)
    is_varied = len(parts) > 2 and (parts.div(total, axis=0).std() > 0.001).any()
    return is_varied and np.allclose(parts.sum(axis=1), total, rtol=1e-3)


def finer_classes(table: pd.DataFrame, used: Collection[str]) -> pd.DataFrame:
    """The other columns that may divide cells further, such as age. A row number would not."""
    rest = table.drop(columns=list(used), errors="ignore")
    return rest.loc[:, rest.nunique() <= len(rest) / 2]


def interpolate_years(sizes: pd.DataFrame, years: Sequence[int]) -> pd.DataFrame:
    """Cells by `years`: straight lines between a cell's censuses, and level beyond them."""
    sizes = sizes.reindex(columns=sorted({*sizes, *years}))
    return sizes.interpolate(method="index", axis=1, limit_direction="both")[list(years)]
