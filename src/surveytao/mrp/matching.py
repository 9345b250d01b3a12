"""Spell each variable one way in every table, and list the levels that still do not match."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from surveytao.config.mrp import MrpModel
from surveytao.errors import InputError, listing
from surveytao.mrp.sources import Notes, Table, distinct, numbers
from surveytao.tables.codes import to_code
from surveytao.tables.levels import holds_numbers, labels, level_key, natural_order
from surveytao.tables.text_table import column_key

MAX_LEVELS, _MOST_CODES = 100_000, 12
_TOTALS = {"total", "totals", "all", "sum", "subtotal", "grand total"}


class Matcher:
    """Turns a variable into floats, or into a categorical with the same levels in all tables."""

    def __init__(
        self,
        survey: Table,
        margins: Sequence[Table],
        predictors: Table | None,
        settings: MrpModel,
        country_name: Callable[[str], str] = str,
    ) -> None:
        self._survey, self._margins, self._country_name = survey, margins, country_name
        self._tables = [*margins, survey, *filter(None, [predictors])]
        self._levels, self._recode = (
            {column_key(name): new for name, new in mapping.items()}
            for mapping in (settings.levels, settings.recode)
        )
        for setting, names, tables in [
            ("levels", self._levels, margins),
            ("recode", self._recode, [survey]),
        ]:
            for name in names.keys() - {name for table in tables for name in table.frame}:
                raise InputError(
                    f"{setting}: {tables[0].where} has no {name!r} in use. "
                    "Call a variable by the survey's name for it."
                )

    def match(self, name: str, may_be_number: bool) -> None:
        tables = [table for table in self._tables if name in table]
        columns = [table.frame[name] for table in tables]
        is_renamed = name in self._levels or name in self._recode
        if may_be_number and not is_renamed and all(map(is_numeric, columns)):
            for table in tables:
                table.frame[name] = numbers(table.frame[name])
            return

        positions, values = zip(*map(distinct, columns), strict=True)
        if (most := max(map(len, values))) > MAX_LEVELS:
            raise InputError(f"{name} has {most:,} levels; the limit is {MAX_LEVELS:,}.")
        # Among two-letter codes, NA is Namibia.
        has_codes = all(len(str(value)) == 2 for value in values[0].dropna() if value != "")
        texts = [labels(each, is_geography=has_codes and len(values[0]) > 3) for each in values]
        texts = self._most_alike(name, tables, texts)
        if may_be_number and all(map(holds_numbers, texts)):
            for table, position, text in zip(tables, positions, texts, strict=True):
                table.frame[name] = numbers(text).to_numpy()[position]
            return

        spelling: dict[str, str] = {}
        spelt = [[spelling.setdefault(level_key(t), t) for t in text] for text in texts]
        levels = pd.Index(sorted(filter(None, spelling.values()), key=natural_order))
        for table, position, text in zip(tables, positions, spelt, strict=True):
            codes = levels.get_indexer(pd.Index(text))[position]
            table.frame[name] = pd.Categorical.from_codes(codes, levels)

    def _most_alike(
        self, name: str, tables: Sequence[Table], texts: Sequence[pd.Series]
    ) -> list[pd.Series]:
        """Each table's codes or its value labels, whichever agree best with the other tables."""
        choices = []
        for table, text in zip(tables, texts, strict=True):
            ways = [text]
            if value_labels := table.value_labels.get(name):
                ways.append(_renamed(text, value_labels, to_code))
            if table is self._survey:
                ways = [_renamed(way, self._recode.get(name, {})) for way in ways]
            else:
                renamed = [_renamed(way, self._levels.get(name, {})) for way in ways]
                ways = renamed if any(table is m for m in self._margins) else renamed + ways
                if name == "country":
                    ways = [way.map(self._country_name) for way in ways] + ways
            choices.append(ways)
        keys = [[set(map(level_key, way)) - {""} for way in ways] for ways in choices]
        chosen: list[int] = []
        for k, own in enumerate(keys):
            others = [keys[j][pick] for j, pick in enumerate(chosen)]
            others += [each for later in keys[k + 1 :] for each in later]
            chosen.append(int(np.argmax([len(each & set().union(*others)) for each in own])))
        return [ways[pick] for ways, pick in zip(choices, chosen, strict=True)]


def is_numeric(column: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(column):
        return True
    return holds_numbers(labels(column.drop_duplicates().head(1000), is_geography=False))


def _renamed(
    text: pd.Series, names: Mapping[str, str], key: Callable[[str], str] = level_key
) -> pd.Series:
    new = {key(old): name.strip() for old, name in names.items()}
    return text.map(lambda label: new.get(key(label), label)) if new else text


def _quoted(levels: set[object]) -> str:
    texts = (f"{level:g}" if isinstance(level, float) else str(level) for level in levels)
    return listing(map(repr, sorted(texts, key=natural_order)), 30)


def compare_levels(
    name: str,
    surveyed: pd.Series,
    counted: pd.Series,
    notes: Notes,
    *,
    is_area: bool,
    allows_unmatched: bool,
) -> None:
    """A level that only the survey has may be misspelt, or be missing from the population."""
    ours, theirs = set(surveyed.dropna().unique()), set(counted.unique())
    only_ours, only_theirs = ours - theirs, theirs - ours
    if totals := {level for level in only_theirs if level_key(str(level)) in _TOTALS}:
        notes.faults.append(
            f"The census has {name} {_quoted(totals)}, which would count people twice. "
            "Remove its rows of totals."
        )
    if not only_ours:
        return
    lacks = (
        f"Unmatched levels: the census has no {name} {_quoted(only_ours)} "
        f"({surveyed.isin(only_ours).sum():,} rows of the survey)"
    )
    if ours & theirs and (allows_unmatched or (is_area and not only_theirs)):
        notes.add(f"{lacks}. They inform the model, and count in no estimate.")
    else:
        nobody = f", and the survey has no {_quoted(only_theirs)}" * bool(only_theirs)
        notes.faults.append(
            f"{lacks}{nobody}. Map the census's levels under `levels` (--level "
            f"{name}:CENSUS=SURVEY), merge the survey's under `recode` (--recode), or keep them "
            "with `allow_unmatched` (--allow-unmatched)."
        )


def compare_numbers(
    name: str, surveyed: pd.Series, counted: pd.Series, notes: Notes, allows_unmatched: bool
) -> None:
    """A numeric predictor may be coded one way in the survey, and another way in the census."""
    ours, theirs = surveyed.dropna().unique(), counted.unique()
    if all(len(each) <= _MOST_CODES and not (each % 1).any() for each in (ours, theirs)):
        allows_unmatched |= set(theirs) <= set(ours)
        compare_levels(
            name, surveyed, counted, notes, is_area=False, allows_unmatched=allows_unmatched
        )
    elif len(ours) and not ours.min() <= np.median(theirs) <= ours.max():
        notes.add(
            f"{name} runs from {ours.min():g} to {ours.max():g} in the survey, but from "
            f"{theirs.min():g} to {theirs.max():g} in the census. Check that the units agree."
        )


def list_unsurveyed(
    name: str, surveyed: pd.Series, counted: pd.Series, is_fixed: bool, notes: Notes
) -> None:
    if levels := set(counted.dropna().unique()) - set(surveyed.unique()):
        nobody = f"No respondent has {name} {_quoted(levels)}"
        if is_fixed:
            notes.faults.append(
                f"{nobody}, so it can have no fixed effect. Write (1 | {name}), or merge the "
                "census's levels under `levels` (--level)."
            )
        else:
            notes.add(f"{nobody}; the model alone speaks for these.")
