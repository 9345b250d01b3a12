"""Combine a study's sources, so that no sample counts twice and every category has a row."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from surveytao.config.sheets import Survey
from surveytao.errors import InputError
from surveytao.harmonise.tabulation import Harmonised
from surveytao.tables.counts import COLUMNS, QUESTION

_CELL = ["country", "year", "item"]
_AUDIT = [
    *QUESTION,
    "respondents",
    "used",
    "nonresponse",
    "not_asked",
    "excluded",
    "note",
    "source",
]


def combine(surveys: Sequence[Survey], parts: Sequence[Harmonised]) -> Harmonised:
    """`source` in each part is the id of its row in the surveys sheet."""
    counts, audit = Harmonised.join(parts)
    for table in counts, audit:  # ready counts may spell an item in another letter case
        spelling = audit["item"].groupby(audit["item"].str.lower()).first()
        table["item"] = table["item"].str.lower().map(spelling)
    counts, audit = _drop_overlaps(surveys, counts, audit)
    counts = counts[counts.groupby(["source", *QUESTION])["n"].transform("sum") > 0]
    if counts.empty:
        raise InputError("No responses are left: every sample is excluded or empty.")
    _refuse_double_counting(counts)
    counts = _with_empty_categories(surveys, counts)
    return Harmonised(
        counts.sort_values([*QUESTION, "r"], ignore_index=True)[[*COLUMNS, "iso3", "source"]],
        audit.sort_values(QUESTION, ignore_index=True)[_AUDIT],
    )


def _drop_overlaps(
    surveys: Sequence[Survey], counts: pd.DataFrame, audit: pd.DataFrame
) -> Harmonised:
    ids = {survey.row.survey.casefold(): survey.row.survey for survey in surveys}
    pairs = [(s.row.survey, ids[other.casefold()]) for s in surveys for other in s.row.overlaps]
    if not pairs:
        return Harmonised(counts, audit)
    kept = counts[["source", *_CELL]].drop_duplicates().rename(columns={"source": "keeper"})
    doubled = kept.merge(pd.DataFrame(pairs, columns=["keeper", "source"])).drop_duplicates(
        ["source", *_CELL]
    )

    def keeper(table: pd.DataFrame) -> pd.Series:
        return table[["source", *_CELL]].merge(doubled, how="left")["keeper"]

    replacement = keeper(audit)
    replaced = replacement.notna()
    audit.loc[replaced, "excluded"] = audit["respondents"]
    audit.loc[replaced, ["used", "nonresponse", "not_asked"]] = 0
    audit.loc[replaced, "note"] = "overlaps " + replacement[replaced].astype("str")
    return Harmonised(counts[keeper(counts).isna()], audit)


def _refuse_double_counting(counts: pd.DataFrame) -> None:
    """Stop if two sources give one question the same survey id, or counts too alike for chance."""
    shared = counts[(counts["n"] > 0) & (counts.groupby(_CELL)["source"].transform("nunique") > 1)]
    seen: dict[object, str] = {}
    for (source, survey, *cell), rows in shared.sort_values("r").groupby(["source", *QUESTION]):
        n = rows["n"].to_numpy().round(2)
        marks: list[object] = [survey]
        if len(n) >= 4 or (len(n) >= 2 and (n % 1).any()):
            marks.append((*rows["r"], *n))
        for mark in marks:
            if (first := seen.setdefault((*cell, mark), str(source))) != source:
                raise InputError(
                    f"{first} and {source} hold the same sample: {', '.join(map(str, cell))}. "
                    "In the surveys sheet, name one of them in the other's overlaps column."
                )


def _with_empty_categories(surveys: Sequence[Survey], counts: pd.DataFrame) -> pd.DataFrame:
    declared = {item.item.lower(): len(item.values) for survey in surveys for item in survey.items}
    highest = counts.groupby("item")["r"].transform("max")
    size = counts["item"].str.lower().map(declared).fillna(highest).astype(int)
    if len(beyond := counts[counts["r"] > size]):
        row = beyond.iloc[0]
        raise InputError(
            f"{row['source']}: {row['item']} has r = {row['r']} in {row['country']} {row['year']}, "
            f"but the items sheet gives it {declared[row['item'].lower()]} values."
        )
    questions = counts.drop(columns=["r", "n"]).drop_duplicates(QUESTION)
    full = questions.loc[np.repeat(questions.index, size[questions.index])]
    full = full.assign(r=full.groupby(level=0).cumcount() + 1)
    return full.merge(counts[[*QUESTION, "r", "n"]], how="left").fillna({"n": 0.0})
