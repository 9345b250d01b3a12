"""Read a square matrix whose columns are named."""

from typing import Any

import numpy as np
import pandas as pd

from surveytao.errors import InputError, listing
from surveytao.network.reading import cells

MAX_SIDE = 5_000


def read_matrix(file: Any) -> pd.DataFrame:
    """Rows are named by a first column, or else follow the order of the columns."""
    if isinstance(file, np.ndarray) and file.ndim == 2:
        file = pd.DataFrame(file, columns=range(1, file.shape[1] + 1))
    elif isinstance(file, pd.DataFrame) and set(file.index) == set(file.columns):
        file = file.loc[file.columns]
    table = cells.read_table(file, [], "the matrix")
    where, (height, width) = table.attrs["source"], table.shape
    if height > MAX_SIDE:
        raise InputError(f"{where}: a matrix may have {MAX_SIDE:,} rows. Give an edge list.")
    if not height or width - height not in (0, 1):
        raise InputError(
            f"{where}: it has {height} rows under its header and {width} columns. A matrix is "
            "square, under a row of names, and may have a first column of the same names."
        )
    columns = table.columns[width - height :]
    ids = names = pd.Index(cells.to_ids(pd.Series(columns)))
    if width > height:
        ids = pd.Index(cells.unique_ids(table.iloc[:, 0]))
        for prefix in "XV":  # R puts a letter before a column name that is a number
            names = ids if (prefix + ids).equals(names) else names
        if ids.str.lower().equals(names.str.lower()):
            names = ids
        if len(odd := ids.symmetric_difference(names)):
            raise InputError(f"{where}: these name only a row or only a column: {listing(odd)}.")
    # One column of all cells, so that they settle the decimal mark together.
    flat = pd.concat([table[name] for name in columns]).rename("a cell")
    values = cells.finite_numbers(flat).to_numpy().reshape(height, height).T
    matrix = pd.DataFrame(values, ids, names)[ids]
    matrix.attrs = {"source": where}
    return matrix
