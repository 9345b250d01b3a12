"""Counts by group at their effective sizes, from a table of counts or from respondents.

Whatever the user's names, the geography is `country` here and the groups are `group0`, `group1`...
"""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from surveytao.config.opinion import Opinion
from surveytao.errors import InputError, listing, suggest
from surveytao.tables.counts import MAX_CATEGORIES, MAX_COUNT, heading_key
from surveytao.tables.levels import labels, read_columns, require
from surveytao.tables.numbers import MAX_YEAR, MIN_YEAR, refuse, to_numbers, within
from surveytao.tables.text_table import column_key

log = logging.getLogger(__name__)

_OF_A_STUDY = {"survey", "row", "iso3", "weight"}
_TAKEN = {"country", "year", "item", "r", "n", "mean", "sd", "q10", "q90", "observed", "share"}


@dataclass(frozen=True)
class Responses:
    """What was read.

    Attributes:
        counts: The `places`, `year, item, r, n, n_effective`, and `survey` to tell samples apart.
        answers: Each respondent's `r` by item, if there are respondents.
    """

    counts: pd.DataFrame
    answers: pd.DataFrame = field(default_factory=pd.DataFrame)
    facts: dict[str, object] = field(default_factory=dict)


def places(settings: Opinion) -> dict[str, str]:
    """The user's column behind each of ours."""
    groups = {f"group{k}": column_key(name) for k, name in enumerate(settings.groups)}
    return {"country": column_key(settings.geography), **groups}


def choose_items(names: Sequence[str], known: Collection[str], setting: str) -> list[str]:
    """The items' own spellings."""
    spelling = {item.casefold(): item for item in known}
    for name in names:
        if name.casefold() not in spelling:
            raise InputError(f"{setting}: there is no item {name!r}.{suggest(name, known)}")
    return [spelling[name.casefold()] for name in names]


def read_responses(source: Path | pd.DataFrame, settings: Opinion) -> Responses:
    columns = list(places(settings).values())
    if clashes := [name for name in columns[1:] if name in _TAKEN | {columns[0]}]:
        raise InputError(f"groups: {clashes[0]!r} cannot be a group. Rename that column.")
    settings = settings.model_copy(update={"items": settings.items or _items_of_study(source)})
    wanted = {"item", "r", "n", "n_effective", "country", *_OF_A_STUDY}
    wanted |= set(map(heading_key, [*settings.items, settings.weight or "weight"]))
    table = read_columns(
        source, [*columns, "year"], lambda names: [n for n in names if heading_key(n) in wanted]
    )
    keys = pd.DataFrame(
        {
            ours: labels(table[theirs], is_geography=ours == "country")
            for ours, theirs in places(settings).items()
        }
    ).assign(year=within(table["year"], MIN_YEAR, MAX_YEAR, whole=True))
    if columns[0] != "country" and "country" in table:
        _refuse_shared_names(keys["country"], labels(table["country"], is_geography=True))
    if "item" in table and {"r", "n"} & set(table):
        return _from_counts(table.rename(columns=heading_key), keys, settings)
    return _from_respondents(table, keys, settings)


def _items_of_study(source: Path | pd.DataFrame) -> tuple[str, ...]:
    """In a study's respondents, the items and nothing else are 8-bit integers."""
    if isinstance(source, Path) and source.suffix == ".parquet":
        with suppress(OSError, pa.ArrowInvalid):  # reading the file will say why
            if set((schema := pq.read_schema(source)).names) >= _OF_A_STUDY:
                return tuple(column.name for column in schema if column.type == pa.int8())
    return ()


def _refuse_shared_names(units: pd.Series, countries: pd.Series) -> None:
    homes = countries.groupby(units).nunique().drop("", errors="ignore")
    if (homes > 1).any():
        raise InputError(
            f"geography: {listing(homes.index[homes > 1])} occurs in several countries. "
            "Give each unit a name of its own."
        )


def _from_counts(table: pd.DataFrame, keys: pd.DataFrame, settings: Opinion) -> Responses:
    require(table, ["item", "r", "n"])
    if settings.weight:
        raise InputError("weight: counts are already weighted. Give their n_effective instead.")
    counts = keys.assign(
        item=labels(table["item"], is_geography=False),
        survey=labels(table["survey"], is_geography=False) if "survey" in table else "",
    )
    for ours, theirs in (places(settings) | {"item": "item"}).items():
        if (counts[ours] == "").any():
            refuse(table[heading_key(theirs)], counts[ours] == "", "every row needs one")
    question = counts.groupby(list(counts)).ngroup()
    counts["r"] = within(table["r"], 1, MAX_CATEGORIES, whole=True)
    if counts.duplicated().any():
        refuse(
            table["r"],
            counts.duplicated(),
            "an earlier row has the same unit, groups, year, item and r. Name every column of "
            "groups in `groups`, and tell different samples apart in a survey column",
        )
    counts["n"] = within(table["n"], 0, MAX_COUNT)
    total = counts["n"].groupby(question).transform("sum")
    if total.max() < 1.02 and (is_share := counts["n"].between(0.02, 0.98)).any():
        refuse(table["n"], is_share, "n must count people, not shares")
    size = within(table["n_effective"], 0, MAX_COUNT) if "n_effective" in table else total
    is_odd = (size < size.groupby(question).transform("max") * (1 - 1e-6)) | (size == 0)
    if (is_odd := is_odd & (total > 0)).any():
        refuse(table["n_effective"], is_odd, "a question's rows must share one positive size")
    if settings.items:
        chosen = choose_items(settings.items, counts["item"].unique().tolist(), "items")
        counts = counts[counts["item"].isin(chosen)]
    return Responses(counts.assign(n_effective=size))


def _from_respondents(table: pd.DataFrame, keys: pd.DataFrame, settings: Opinion) -> Responses:
    """Caughey and Warshaw's n* and s*: a respondent counts once, less the design effect."""
    where, is_harmonised = table.attrs["source"], set(table) >= _OF_A_STUDY
    if not (items := settings.items):
        raise InputError(
            f"{where}: these are not counts, which have the columns item, r and n. "
            "If they are respondents, name their columns of answers in `items`."
        )
    require(table, [*items, *filter(None, [settings.weight])])
    answers = pd.DataFrame(
        {item: _answers(table[column_key(item)], is_harmonised) for item in items}
    )
    column = column_key(settings.weight or "weight")
    log.info("Weights: %s", f"the column {column}" if column in table else "none")
    weight = within(table[column], 0, MAX_COUNT) if column in table else pd.Series(1.0, keys.index)

    reasons = {"no answer": answers.isna().all(axis=1), "a weight of 0": weight == 0}
    reasons |= {f"no {theirs}": keys[ours] == "" for ours, theirs in places(settings).items()}
    is_used, fates = pd.Series(True, keys.index), {}
    for reason, is_out in reasons.items():
        if count := int((is_used & is_out).sum()):
            level = logging.INFO if reason == "no answer" else logging.WARNING
            log.log(level, "Leaving out %d respondents with %s.", count, reason)
            is_used, fates[reason] = is_used & ~is_out, count
    if not is_used.any():
        raise InputError(f"{where}: every respondent has {' or '.join(fates)}.")
    keys, answers, weight = keys[is_used], answers[is_used], weight[is_used]

    site = keys.groupby(list(keys), sort=False).ngroup()
    design_effect = 1 + (weight.groupby(site).std() / weight.groupby(site).mean()).fillna(0) ** 2
    part = 1 / answers.count(axis=1)
    each = pd.DataFrame({"n": weight * part, "n_effective": part / site.map(design_effect)})
    counts = pd.concat(
        {
            item: each.groupby([site.rename("site"), r.rename("r")]).sum()
            for item, r in answers.items()
        },
        names=["item"],
    ).reset_index()
    counts["n_effective"] = counts.groupby(["site", "item"])["n_effective"].transform("sum")
    counts = counts.join(keys.drop_duplicates(ignore_index=True), on="site").drop(columns="site")
    facts: dict[str, object] = {
        "weight": column if column in table else None,
        "respondents": {"used": len(keys), **fates},
    }
    return Responses(counts.astype({"r": int}).assign(survey=""), answers, facts)


def _answers(column: pd.Series, is_harmonised: bool) -> pd.Series:
    """`r`, from consecutive codes. A gap is the mark of a code such as 9 for no answer."""
    numbers = to_numbers(column)
    codes = np.unique(within(numbers.dropna(), 0, MAX_CATEGORIES, whole=True))
    if is_harmonised or not len(codes):
        return numbers
    if len(gaps := np.flatnonzero(np.diff(codes) > 1)):
        refuse(
            numbers,
            numbers > codes[gaps[0]],
            f"the codes ({listing(codes)}) must be consecutive, with non-responses left empty",
        )
    return numbers - codes[0] + 1
