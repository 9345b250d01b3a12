"""A study's results as the report reads them. Files of respondents are never opened."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image

from surveytao.config.measurement import Measurement
from surveytao.config.mrp import Mrp
from surveytao.config.sheets import Survey
from surveytao.config.study import Study
from surveytao.errors import InputError

CELL = ["country", "year", "item"]
# Columns of names, which stay text even if they look like numbers.
_NAMES = (
    "survey source target country iso3 item other id group group_label factor lhs rhs variable "
    "term level indicator fit parameter dimension_name sha256"
)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = f"it cannot be read: {error}" if path.exists() else "there is no such file"
        raise InputError(f"{path}: {cause}. Delete {path.parent} and run again.") from None


def read_table(path: Path, names: Iterable[str] = ()) -> pd.DataFrame:
    """A result's CSV file, less the apostrophes that guard its text in spreadsheets."""
    with _reading(path):
        text = dict.fromkeys([*_NAMES.split(), *names], "str")
        try:
            table = pd.read_csv(
                path, keep_default_na=False, na_values=[""], dtype=text, low_memory=False
            )
        except pd.errors.EmptyDataError:
            return pd.DataFrame()
    for name in table.select_dtypes("str"):
        table[name] = table[name].str.replace(r"^'([=+\-@\t\r])", r"\1", regex=True)
    return table


def read_optional(path: Path) -> pd.DataFrame:
    return read_table(path) if path.exists() else pd.DataFrame()


def read_json(path: Path) -> Any:
    with _reading(path):
        return json.loads(path.read_bytes())


def read_heading(stem: Path) -> tuple[str, str]:
    """The title and caption of a stage's figure."""
    with _reading(path := Path(f"{stem}.png")), Image.open(path) as image:
        title, caption = (str(image.info.get(key, "")) for key in ("Title", "Description"))
    return title, " ".join(caption.split())


class Results:
    """`surveys` are those in use; a study whose models have their own data has none."""

    def __init__(self, study: Study, surveys: Sequence[Survey], folder: Path) -> None:
        self.study, self.surveys, self.folder = study, surveys, folder
        self.withheld = {s.row.survey: s for s in surveys if s.row.redistribute == "none"}

    def harmonised(self, stem: str) -> pd.DataFrame:
        return read_table(self.folder / "harmonised" / f"{stem}.csv")

    @cached_property
    def counts(self) -> pd.DataFrame:
        with _reading(path := self.folder / "harmonised" / "counts.parquet"):
            return pd.read_parquet(path, columns=["source", "survey", *CELL, "r", "n"])

    @cached_property
    def questions(self) -> pd.DataFrame:
        """`source, survey, country, year, item`, and the number of `categories`."""
        keys = ["source", "survey", *CELL]
        table = self.counts.groupby(keys, as_index=False).agg(categories=("r", "max"))
        # Ready counts may list the surveys that they pool.
        pooled = table.assign(survey=table["survey"].str.split(r",\s*", regex=True))
        return pooled.explode("survey", ignore_index=True).astype({"survey": "str"})

    @cached_property
    def wordings(self) -> dict[str, str]:
        """Each item's commonest in the items sheet."""
        found: dict[str, Counter[str]] = {}
        for row in (row for survey in self.surveys for row in survey.items if row.wording):
            found.setdefault(row.item, Counter())[row.wording] += 1
        return {item: each.most_common(1)[0][0] for item, each in found.items()}

    def is_withheld(self, cells: pd.DataFrame) -> pd.Series:
        """Whether a withheld survey has a part in each row's country, year and item."""
        if not self.withheld:
            return pd.Series(False, cells.index)
        hidden = self.counts.loc[self.counts["source"].isin(list(self.withheld)), CELL]
        found = pd.MultiIndex.from_frame(cells[CELL]).isin(pd.MultiIndex.from_frame(hidden))
        return pd.Series(found, cells.index)

    def holds_withheld(self, path: Path | None) -> bool:
        """Whether a file that an entry names is a withheld survey's, or may be made from one."""
        if not (path and self.withheld):
            return False
        made = [self.folder / name for name in ("harmonised", "ingested", "respondents.parquet")]
        places = [*made, self.folder / "mrp", *(survey.path for survey in self.withheld.values())]
        return any(path.resolve().is_relative_to(place.resolve()) for place in places)

    def reads_withheld(self, settings: Mrp | Measurement) -> bool:
        """Whether an entry may have a withheld survey's people among its respondents."""
        if settings.data:
            return self.holds_withheld(settings.data)
        chosen = set(map(str.casefold, settings.surveys))
        return any(
            survey.row.has_respondents and (not chosen or name.casefold() in chosen)
            for name, survey in self.withheld.items()
        )
