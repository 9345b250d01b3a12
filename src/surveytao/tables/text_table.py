"""Read a table as people save it: CSV with any usual separator, or Excel, perhaps under a title."""

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from surveytao.errors import InputError, listing, suggest

MAX_LINES_ABOVE_HEADER = 50
_SEPARATORS = ",;\t|"


def column_key(name: object) -> str:
    """Column names match whatever their letter case and surrounding blanks."""
    return str(name).strip().casefold()


def read_text_table(
    path: Path, required: Collection[str], *, only: bool = False, encoding: str | None = None
) -> pd.DataFrame:
    """Read every cell as trimmed text, leaving out empty rows.

    The header is the first row that has the `required` columns. With `only`, no others are read.
    The index holds row numbers as a spreadsheet shows them, and `attrs` the file and separator.
    """
    with _explaining(path, encoding):
        if path.suffix.lower() in {".xlsx", ".xlsm"}:
            table, separator = _read_excel(path, required, only), ","
        else:
            table, separator = _read_delimited(path, required, only, encoding)
    table.attrs = {"source": str(path), "separator": separator}
    return table


@contextmanager
def _explaining(path: Path, encoding: str | None) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file.") from None
    except UnicodeError:
        raise InputError(
            f"{path}: the text is not {encoding or 'UTF-8'}. Save it as CSV UTF-8 or, for a survey "
            "file, give its encoding (such as windows-1252)."
        ) from None
    except (OSError, EOFError, csv.Error, pa.ArrowInvalid, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: cannot be read as a table: {error}") from None


def _find_header(
    path: Path, readings: dict[str, list[list[str]]], required: Collection[str]
) -> tuple[str, int]:
    """From the first rows as each separator splits them, find the separator and the header."""
    wanted = {column_key(name) for name in required}

    def fit(choice: tuple[str, int]) -> tuple[int, int, int]:
        row = readings[choice[0]][choice[1]]
        return len(wanted & set(map(column_key, row))), len(row), -choice[1]

    choices = [(separator, k) for separator, rows in readings.items() for k in range(len(rows))]
    if not choices:
        raise InputError(f"{path}: the file is empty.")
    separator, k = max(choices, key=fit)
    header = [name.strip() for name in readings[separator][k]]
    if missing := [name for name in required if column_key(name) not in map(column_key, header)]:
        raise InputError(
            f"{path}: there is no column {listing(map(repr, missing))}."
            f"{suggest(missing[0], header)} Row {k + 1} has "
            f"{listing(name[:40] for name in header)}."
        )
    return separator, k


def _choose(path: Path, header: list[str], required: Collection[str], only: bool) -> dict[str, int]:
    """The position of each column to read, under its name as asked for or else as written."""
    asked = {column_key(name): name for name in required}
    chosen: dict[str, int] = {}
    for k, name in enumerate(header):
        if column_key(name) in asked or (name.strip() and not only):
            label = asked.get(column_key(name), name.strip())
            if label in chosen:
                raise InputError(f"{path}: two columns are named {name.strip()!r}.")
            chosen[label] = k
    return chosen


def _read_excel(path: Path, required: Collection[str], only: bool) -> pd.DataFrame:
    try:
        cells = pd.read_excel(path, header=None, dtype=str, na_filter=False, engine="openpyxl")
    except (KeyError, ValueError, SyntaxError):
        raise InputError(f"{path}: this is not an Excel workbook, or it is damaged.") from None
    cells = cells.apply(lambda column: column.str.strip()).set_axis(cells.index + 1)
    top = cells.head(MAX_LINES_ABOVE_HEADER + 1).to_numpy().tolist()
    _, k = _find_header(path, {"": top}, required)
    chosen = _choose(path, top[k], required, only)
    body = cells.iloc[k + 1 :]
    return body[(body != "").any(axis=1)][list(chosen.values())].set_axis(list(chosen), axis=1)


def _read_delimited(
    path: Path, required: Collection[str], only: bool, encoding: str | None
) -> tuple[pd.DataFrame, str]:
    opener: Callable[..., Any] = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding=encoding or "utf-8", newline=None) as stream:
        text = stream.read().removeprefix("\ufeff")
    lines = list(islice(io.StringIO(text[: 2**24]), MAX_LINES_ABOVE_HEADER + 1))
    readings = {mark: [_split(line, mark) for line in lines] for mark in _SEPARATORS}
    separator, above = _find_header(path, readings, required)
    header = readings[separator][above]
    chosen = _choose(path, header, required, only)
    body = text[sum(map(len, lines[: above + 1])) :].encode()
    del text

    blank_rows: list[int] = []
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(f'{separator} \t"'):
            ragged.append(row)
        blank_rows.append(row.number - 1)
        return "skip"

    def parsed(positions: Collection[int]) -> Any:
        names = [str(k) for k in positions]
        blank_rows.clear()
        return pyarrow.csv.read_csv(
            pa.BufferReader(body or b"\n"),
            pyarrow.csv.ReadOptions(
                column_names=[str(k) for k in range(len(header))],
                use_threads=False,
                block_size=2**24,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=names, column_types=dict.fromkeys(names, pa.string())
            ),
        )

    def trimmed(positions: Collection[int]) -> pd.DataFrame:
        table = parsed(positions)
        return pa.table(
            [pc.utf8_trim_whitespace(c) for c in table.columns], table.column_names
        ).to_pandas()

    table = trimmed(chosen.values()).set_axis(list(chosen), axis=1)
    if len(table) + len(blank_rows) < body.count(b"\n"):  # some cell spans lines
        _refuse_stray_quotes(path, body, separator, above + 2)
    if ragged:
        cells = ragged[0].actual_columns
        raise InputError(
            f"{path}, row {above + 1 + ragged[0].number}: it has {cells} cells and the header has "
            f"{len(header)}."
            + f" A cell that holds {separator!r} needs quotes."
            * (cells > len(header))
        )
    rows = np.delete(np.arange(len(table) + len(blank_rows)), blank_rows) + above + 2
    is_empty = (table == "").all(axis=1)
    if only and is_empty.any():  # a respondent who gave none of these answers is still a respondent
        is_empty = (trimmed(range(len(header))) == "").all(axis=1)
    return table.set_axis(rows)[~is_empty.to_numpy()], separator


def _refuse_stray_quotes(path: Path, body: bytes, separator: str, first_row: int) -> None:
    """Arrow would take everything after an unclosed quote, later rows included, for one cell."""
    row = first_row
    try:
        for _ in csv.reader(io.StringIO(body.decode()), delimiter=separator, strict=True):
            row += 1
    except csv.Error:
        raise InputError(f'{path}, row {row}: a cell opens a " and does not close it.') from None


def _split(line: str, separator: str) -> list[str]:
    if len(line) > csv.field_size_limit() and separator not in line:
        return []
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
