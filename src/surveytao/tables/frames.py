"""Let a data frame stand in for a file, so that both pass through one reader and its checks."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import pandas as pd

from surveytao.errors import InputError

type Source = str | Path | pd.DataFrame


@contextmanager
def as_file(source: Source, name: str, kind: Literal["csv", "parquet"]) -> Iterator[Path]:
    """Messages call a data frame `name`. Parquet keeps the types of respondents' variables."""
    if isinstance(source, str | Path):
        yield Path(source)
        return
    if not isinstance(source, pd.DataFrame):
        raise InputError(f"{name} must be a path or a data frame, not {type(source).__name__}.")
    table = source.rename(columns=str)
    for twice in table.columns[table.columns.duplicated()]:
        raise InputError(f"{name}: two columns are named {twice!r}.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"table.{kind}")
        if kind == "csv":
            table.to_csv(path, index=False, float_format="%.15g")
        else:
            mixed = table.select_dtypes(["object", "category"], exclude="str")
            table.astype(dict.fromkeys(mixed, "str")).to_parquet(path, index=False)
        try:
            yield path
        except InputError as fault:
            raise InputError(str(fault).replace(str(path), name)) from None
