"""Read a table as people save it: CSV with any usual separator, or Excel, perhaps under a title."""

import datetime
from abc import abstractmethod
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from surveytao.errors import listing, suggest
from surveytao.tables.decoding import MARK, UNDECODED, shown
from surveytao.tables.formats.archives import Unpacked, choose, unpack
from surveytao.tables.formats.delimited import aligned, next_row, read_delimited, split_row
from surveytao.tables.formats.reader import (
    Calendar,
    Cells,
    Declared,
    Reader,
    ReadOptions,
    Unreadable,
    explaining,
)
from surveytao.tables.numbers import MAX_YEAR, MIN_YEAR

MAX_LINES_ABOVE_HEADER = 50
_SEPARATORS = ",;\t|"
_MOST_SUGGESTIONS, _ROWS_TO_ALIGN = 30, 10


def column_key(name: object) -> str:
    """Column names match whatever their letter case and surrounding blanks."""
    return str(name).strip().casefold()


def read_text_table(
    path: Path,
    required: Collection[str],
    *,
    only: bool = False,
    encoding: str | None = None,
    member: str | None = None,
) -> pd.DataFrame:
    """Read every cell as trimmed text, leaving out empty rows.

    The header is the first row that has the `required` columns. With `only`, no others are read.
    The index holds row numbers as a spreadsheet shows them, and `attrs` the file and separator.
    `member` names a sheet, by default the first, or an entry of a zip.
    A column with cells and no name is called `unnamed column 3`, unless it only numbers the rows.
    """
    file = Unpacked(path, str(path), member, None)
    with explaining(file), ExitStack() as cleanup:
        unpack(file, ReadOptions(), cleanup)
        reader: TableReader
        if file.kind == "excel":
            reader = WorkbookReader(file.path, required, file.member, first_only=True)
        elif file.kind == "text":
            reader = DelimitedReader(file.path, required, encoding, is_typed=True)
        else:
            raise Unreadable("this is not a CSV file or an Excel workbook.")
        asked = {column_key(name): name for name in required}
        names = {k: asked[key] for key, k in locate(reader, required).items()}
        if not only:
            names = {k: names.get(k, name) for k, name in enumerate(reader.names) if name}
            locate(reader, [name for name in names.values() if reader.names.count(name) > 1])
        table = reader.read(sorted(names) if only else range(len(reader.names)))
        for k in sorted(set(table) - set(names)):
            if (table[k] == "").all() or (k == 0 and _numbers_rows(table[k])):
                del table[k]
            else:
                names[k] = f"unnamed column {k + 1}"
        if UNDECODED in "".join(names.values()):
            raise _not_encoded(reader.encoding)
        for k in table:
            if (is_bad := table[k].str.contains(UNDECODED, regex=False)).any():
                raise _not_encoded(reader.encoding, is_bad.idxmax())
    table = table.rename(columns=names)
    table.attrs = {"source": file.name, "separator": reader.separator}
    return table


def _numbers_rows(column: pd.Series) -> bool:
    """R and pandas write row numbers first, under no name. Years are something else."""
    if not (column.str.fullmatch(r"[0-9]{1,15}").all() and column.is_unique):
        return False
    return not column.astype(int).between(MIN_YEAR, MAX_YEAR).all()


def locate(reader: Reader, wanted: Collection[str]) -> dict[str, int]:
    """The position of each wanted name, under its key. All that are absent are named at once."""
    positions: dict[str, list[int]] = {}
    for k, name in enumerate(reader.names):
        positions.setdefault(column_key(name), []).append(k)
    if absent := list(dict.fromkeys(n for n in wanted if column_key(n) not in positions)):
        if not all(map(str.isascii, absent)) and UNDECODED in "".join(reader.names):
            raise _not_encoded(reader.encoding)
        hints = [
            f" For {name!r}: d{hint[2:]}" if len(absent) > 1 else hint
            for name in absent[:_MOST_SUGGESTIONS]
            if (hint := suggest(name, reader.names))
        ]
        raise Unreadable(
            f"there is no {reader.noun} {listing(map(repr, absent), len(absent))}."
            + "".join([*hints, reader.hint])
        )
    found: dict[str, int] = {}
    for name in wanted:
        alike = positions[key := column_key(name)]
        spellings = list(dict.fromkeys(reader.names[k] for k in alike))
        # Stata and R tell v1 from V1, and then the exact spelling decides.
        exact = alike if len(alike) == 1 else [k for k in alike if reader.names[k] == name]
        is_decided = len(exact) == 1 and (len(alike) == 1 or not isinstance(reader, TableReader))
        if not is_decided or found.setdefault(key, exact[0]) != exact[0]:
            case = f", as {' and '.join(spellings)} differ only in case" * (len(spellings) > 1)
            raise Unreadable(f"two {reader.noun}s are named {spellings[-1]!r}{case}.")
    return found


def _not_encoded(encoding: str, row: int | None = None) -> Unreadable:
    return Unreadable(
        f"the text is not {encoding}. Save it as CSV UTF-8 or, for a survey file, give its "
        "encoding (such as latin1 or windows-1252).",
        row,
    )


def _fit(row: Sequence[str], required: Collection[str]) -> tuple[int, int, bool]:
    """How well a row serves as the header. A title may be padded with empty cells."""
    keys = list(map(column_key, row))
    matches = len(set(map(column_key, required)).intersection(keys))
    return matches, len(row), 2 * keys.count("") < len(row) + 1 and any(keys)


class TableReader(Reader):
    """A table whose first rows may be titles."""

    noun = "column"

    def _find_header(self, readings: dict[str, list[list[str]]], required: Collection[str]) -> None:
        """From the first rows as each separator splits them, find the separator and the header."""
        choices = [(mark, k) for mark, rows in readings.items() for k in range(len(rows))]
        if not choices:
            raise Unreadable("the file is empty.")
        self.separator, self._above = max(
            choices, key=lambda c: (*_fit(readings[c[0]][c[1]], required), -c[1])
        )
        self.names = [name.strip() for name in readings[self.separator][self._above]]
        self.hint = (
            f" Row {self._above + 1} has {listing(shown(name[:40]) for name in self.names)}."
        )

    @abstractmethod
    def read(self, positions: Sequence[int]) -> pd.DataFrame:
        """Text under each column's position."""

    def load(self, positions: Sequence[int]) -> pd.Index:
        self._table = self.read(positions)
        return self._table.index

    def cells(self, k: int) -> Cells:
        return Cells(self._table[k].array)


class DelimitedReader(TableReader):
    """In a table that `is_typed`, a cell too many is a slip and never a program's habit."""

    def __init__(
        self, path: Path, required: Collection[str], encoding: str | None, *, is_typed: bool = False
    ) -> None:
        self._path, self.encoding = path, encoding or "UTF-8"
        with self._open() as stream:
            lines = [next_row(stream) for _ in range(MAX_LINES_ABOVE_HEADER + 1)]
        lines = list(filter(None, lines))
        if lines and "\0" in lines[0]:
            if lines[0].startswith(UNDECODED * 2):  # the byte-order mark of UTF-16
                raise _not_encoded(self.encoding)
            raise Unreadable("the file is damaged, or is in no format that can be read.")
        # Splitting is slow on wide files, and the first row is nearly always the header.
        self._find_header(_split(lines[:1]), required)
        matches, needed = _fit(self.names, required)[0], len(set(map(column_key, required)))
        if matches < needed or (matches < 2 and self._aligned(lines) == self.names):
            self._find_header(_split(lines), required)
        if len(self.names) == 1:
            self.hint += " Fixed-width text needs a setup or positions."
        elif not is_typed:
            self.names = self._aligned(lines)

    def _aligned(self, lines: list[str]) -> list[str]:
        body = lines[self._above + 1 :][:_ROWS_TO_ALIGN]
        rows = (split_row(line, str(self.separator)) for line in body)
        return aligned(list(self.names), list(filter(None, rows)))

    def _open(self) -> IO[str]:
        stream = self._path.open(encoding=self.encoding, errors=MARK)
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        return stream

    def read(self, positions: Sequence[int]) -> pd.DataFrame:
        with self._open() as stream:
            for _ in range(self._above + 1):
                next_row(stream)
            return read_delimited(
                stream, str(self.separator), len(self.names), positions, self._above + 2
            )


def _split(lines: list[str]) -> dict[str, list[list[str]]]:
    return {mark: [split_row(line, mark) for line in lines] for mark in _SEPARATORS}


class WorkbookReader(TableReader):
    """With no sheet named, it reads the one that has the required columns."""

    def __init__(
        self, path: Path, required: Collection[str], name: str | None, *, first_only: bool = False
    ) -> None:
        from surveytao.tables.formats.workbook import read_sheets, spell

        self._spell, sheets = spell, read_sheets(path, name, first_only=first_only)
        tops = {
            each: [list(map(spell, row)) for row in rows[: MAX_LINES_ABOVE_HEADER + 1]]
            for each, rows in sheets.items()
            if rows
        }
        if not tops:
            raise Unreadable("the file is empty.")
        fits = {each: max(_fit(row, required) for row in top)[0] for each, top in tops.items()}
        best = [each for each in tops if fits[each] == max(fits.values())]
        if not fits[best[0]]:  # with no names to go by, the data outnumber their notes
            best = [max(best, key=lambda each: len(sheets[each]) * len(sheets[each][0]))]
        name = choose(best, None, "sheet")
        self._find_header({",": tops[name]}, required)
        body = enumerate(sheets[name][self._above + 1 :], self._above + 2)
        self._rows = {number: row for number, row in body if any(map(spell, row))}

    def _holds_dates(self, k: int) -> bool:
        cells = (row[k] for row in self._rows.values() if row[k] != "")
        return isinstance(next(cells, None), datetime.date) and all(
            isinstance(cell, datetime.date) for cell in cells
        )

    def declared(self, k: int) -> Declared:
        calendar = Calendar("1970-01-01", "us") if self._holds_dates(k) else None
        return Declared(self.names[k], calendar=calendar)

    def read(self, positions: Sequence[int]) -> pd.DataFrame:
        columns = {k: [self._spell(row[k]) for row in self._rows.values()] for k in positions}
        return pd.DataFrame(columns, list(self._rows), dtype="str")

    def cells(self, k: int) -> Cells:
        if self._holds_dates(k):
            return Cells(np.array([row[k] or None for row in self._rows.values()], "M8[us]"))
        return super().cells(k)
