"""The rules for what may be passed on.

1. Nothing has a row for a respondent, or quotes what one wrote.
2. No count or mean rests on fewer than five people, and nor does the difference of two.
3. Nothing restates a survey or a table that may not itself be passed on.

The first two do not bind a survey whose raw file may be passed on.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd

from surveytao.config.measurement import Measurement
from surveytao.config.mrp import Mrp
from surveytao.config.sheets import Survey
from surveytao.config.study import Study
from surveytao.sharing.conditions import Conditions
from surveytao.tables.written import reading

FEWEST = 5  # the mean of fewer respondents is close to being their answers
CELL = ["country", "year", "item"]
QUESTION = ["source", "survey", *CELL]


def is_few(people: pd.Series) -> pd.Series:
    return people.between(0, FEWEST, inclusive="neither")


def people_by_question(counts: pd.DataFrame) -> pd.DataFrame:
    """How many answered each, as `n`. Ready counts may have only a weighted total."""
    people = counts["n_unweighted"].astype(float).fillna(counts["n"])
    return counts.assign(n=people).groupby(QUESTION, as_index=False)["n"].sum()


class Policy:
    """For a study whose results are in `folder`.

    Attributes:
        surveys: Those in use. A study whose models have their own data has none.
        withheld: Those whose counts may not be passed on, by id.
        closed: The ids of those whose raw files may not.
    """

    def __init__(self, study: Study, surveys: Sequence[Survey], folder: Path) -> None:
        self.study = study
        self.surveys = surveys
        self.folder = folder
        self.withheld = {s.row.survey: s for s in surveys if s.row.redistribute == "none"}
        self.conditions = Conditions(surveys, folder / ".work")
        self.closed = self.conditions.closed

    @cached_property
    def counts(self) -> pd.DataFrame:
        path = self.folder / "harmonised" / "counts.parquet"
        with reading(path):
            return pd.read_parquet(path, columns=[*QUESTION, "r", "n", "n_unweighted"])

    @cached_property
    def small(self) -> pd.DataFrame:
        """The questions that too few people answered."""
        if not self.surveys:
            return pd.DataFrame(columns=QUESTION)
        questions = people_by_question(self.counts)
        is_small = is_few(questions["n"]) & questions["source"].isin(self.closed)
        return questions.loc[is_small, QUESTION]

    def is_open(self, table: pd.DataFrame) -> pd.Series:
        """For each row of a table with the columns `QUESTION`, whether it may be passed on."""
        return ~(table["source"].isin(list(self.withheld)) | _is_among(table, self.small, QUESTION))

    def is_withheld(self, cells: pd.DataFrame) -> pd.Series:
        """Whether withheld counts have a part in each row's country, year and item."""
        if not (self.withheld or len(self.small)):
            return pd.Series(False, cells.index)
        return _is_among(cells, self.counts[~self.is_open(self.counts)], CELL)

    def holds_withheld(self, path: Path | None) -> bool:
        """Whether a file that an entry names may have counts that are withheld."""
        if path is None:
            return False
        return self._is_of_withheld_survey(path) or (len(self.small) > 0 and self.has_answers(path))

    def reads_withheld(self, settings: Mrp | Measurement) -> bool:
        """Whether an entry may have a withheld survey's people among its respondents."""
        if settings.data:
            return self._is_of_withheld_survey(settings.data)
        chosen = set(map(str.casefold, settings.surveys))
        return any(
            survey.row.has_respondents and (not chosen or name.casefold() in chosen)
            for name, survey in self.withheld.items()
        )

    def reads_open_data(self, settings: Mrp | Measurement) -> bool:
        """Whether an entry's respondents may themselves be passed on."""
        if settings.data:
            return settings.data in self.study.archive.include
        return not self.closed

    def has_answers(self, path: Path) -> bool:
        """Whether a file is a result that has the surveys' answers, singly or counted."""
        places = "harmonised", "ingested", "respondents.parquet", "mrp"
        return any(path.resolve().is_relative_to((self.folder / n).resolve()) for n in places)

    def _is_of_withheld_survey(self, path: Path) -> bool:
        raw = {survey.path.resolve() for survey in self.withheld.values()}
        return bool(raw) and (path.resolve() in raw or self.has_answers(path))


def _is_among(table: pd.DataFrame, others: pd.DataFrame, keys: list[str]) -> pd.Series:
    """Keys are compared as text, in which form some tables are read."""
    if others.empty:
        return pd.Series(False, table.index)
    own, known = (pd.MultiIndex.from_frame(each[keys].astype("str")) for each in (table, others))
    return pd.Series(own.isin(known), table.index)
