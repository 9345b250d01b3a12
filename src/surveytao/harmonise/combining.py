"""Combine a study's sources, so that no sample counts twice and every category has a row."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from surveytao.config.sheets import Survey
from surveytao.errors import InputError, listing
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
    sizes = _item_sizes(counts)
    counts = counts[counts.groupby(["source", *QUESTION])["n"].transform("sum") > 0]
    counts, audit = _drop_overlaps(surveys, counts, audit)
    if counts.empty:
        raise InputError("No responses are left: every sample is excluded or empty.")
    _refuse_double_counting(counts)
    counts = _with_empty_categories(counts, sizes)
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

    is_dropped = keeper(counts).notna().to_numpy()
    dropped = counts[is_dropped].drop_duplicates(["source", *QUESTION])
    is_lost = (
        dropped[_CELL].merge(
            counts[~is_dropped][_CELL].drop_duplicates(), how="left", indicator=True
        )["_merge"]
        == "left_only"
    )
    for is_wrong, cause in [
        (is_lost, "every copy would be left out. Declare overlaps only on the row to keep"),
        (
            dropped.duplicated(["source", *_CELL]),
            "it holds several surveys there. Remove the right one from its file",
        ),
    ]:
        if is_wrong.any():
            source, *cell = dropped[is_wrong.to_numpy()].iloc[0][["source", *_CELL]]
            raise InputError(f"{source} is overlapped in {listing(cell)}, but {cause}.")

    replacement = keeper(audit)
    replaced = replacement.notna()
    audit.loc[replaced, "excluded"] = audit["respondents"]
    audit.loc[replaced, ["used", "nonresponse", "not_asked"]] = 0
    audit.loc[replaced, "note"] = "overlaps " + replacement[replaced].astype("str")
    return Harmonised(counts[~is_dropped], audit)


def _refuse_double_counting(counts: pd.DataFrame) -> None:
    """Stop if two sources give one question the same survey id, or counts too alike for chance."""
    shared = counts[(counts["n"] > 0) & (counts.groupby(_CELL)["source"].transform("nunique") > 1)]
    samples: dict[tuple[object, ...], dict[tuple[str, str], dict[int, float]]] = {}
    for source, survey, *cell, r, n in shared[["source", *QUESTION, "r", "n"]].itertuples(
        index=False
    ):
        samples.setdefault(tuple(cell), {}).setdefault((source, survey), {})[r] = round(n, 2)

    def refuse(sources: tuple[str, str], where: str) -> None:
        raise InputError(
            f"{' and '.join(sources)} hold the same sample: {where}. In the surveys sheet, name "
            "one of them in the other's overlaps column."
        )

    met: Counter[tuple[str, str]] = Counter()
    matched: Counter[tuple[str, str]] = Counter()
    for key, found in samples.items():
        for (a, survey_a), (b, survey_b) in combinations(sorted(found), 2):
            n = found[a, survey_a]
            is_same = n == found[b, survey_b]
            is_telling = len(n) >= 4 or any(count % 1 for count in n.values())
            if a != b and (survey_a == survey_b or (is_same and is_telling)):
                refuse((a, b), listing(key))
            met[a, b] += a != b
            matched[a, b] += is_same and a != b
    # Two polls can split a short question alike by chance, but not every time.
    for sources, times in matched.items():
        if times == met[sources] >= 2:
            refuse(sources, f"all {times} questions that they share have the same counts")


def _item_sizes(counts: pd.DataFrame) -> pd.Series:
    """Each item's number of categories, on which its sources must agree."""
    highest = counts.groupby(["item", "source"], as_index=False)["r"].max()
    sizes = highest.groupby("item")["r"].max()
    if len(short := highest[highest["r"] < highest["item"].map(sizes)]):
        item, source, size = short.iloc[0]
        longer = highest[(highest["item"] == item) & (highest["r"] > size)].iloc[0]
        raise InputError(
            f"{item} has {size} categories in {source} but {longer['r']} in {longer['source']}. "
            "Different scales are different items. If nobody chose the highest response in some "
            "ready counts, give it a row with n = 0."
        )
    return sizes


def _with_empty_categories(counts: pd.DataFrame, sizes: pd.Series) -> pd.DataFrame:
    questions = counts.drop(columns=["r", "n"]).drop_duplicates(QUESTION)
    full = questions.loc[np.repeat(questions.index, questions["item"].map(sizes))]
    full = full.assign(r=full.groupby(level=0).cumcount() + 1)
    return full.merge(counts[[*QUESTION, "r", "n"]], how="left").fillna({"n": 0.0})
