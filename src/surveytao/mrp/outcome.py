"""Read the outcome, and decide its family."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from surveytao.config.mrp import Family, MrpModel
from surveytao.errors import InputError, listing
from surveytao.formula.syntax import Name
from surveytao.mrp.formula import PEOPLE, Specification
from surveytao.mrp.matching import is_numeric
from surveytao.mrp.sources import Notes, Table, distinct, numbers
from surveytao.tables.counts import MAX_CATEGORIES, MAX_COUNT
from surveytao.tables.levels import labels, level_key, natural_order
from surveytao.tables.numbers import refuse, within
from surveytao.tables.text_table import column_key

_LONGEST_SCALE = 11
_HIGH_CODES = 66, 77, 88, 97, 98, 99, 666, 777, 888, 997, 998, 999, 7777, 8888, 9997, 9998, 9999
_USUAL_CODES = [*range(-9, 0), *_HIGH_CODES, *(-code for code in _HIGH_CODES)]
_WORDS = ("no", "yes"), ("false", "true"), ("n", "y")


@dataclass(frozen=True)
class Outcome:
    """One response, or one count of like responses, to a row.

    Attributes:
        rows: `y`, which is NaN where missing, and `people`. The index is the survey's.
        codes, scores: Each category's name, and the `y` that stands for it. Empty if continuous.
    """

    name: str
    family: Family
    rows: pd.DataFrame
    codes: tuple[str, ...] = ()
    scores: tuple[float, ...] = ()


def read_outcome(spec: Specification, survey: Table, settings: MrpModel, notes: Notes) -> Outcome:
    name, columns = str(spec.formula.left), _columns(spec, survey)
    if len(columns) == 2:
        return _counted(name, columns, settings)
    (column,), codes, family = columns, settings.values, settings.family
    if codes or not is_numeric(column):
        y, codes = _positions(column, survey, settings)
        family = family or ("binary" if len(codes) == 2 else "ordinal")
        scores = np.arange(len(codes)) + (len(codes) > 2)
        y += scores[0]
    else:
        if settings.nonresponse:
            position, values = distinct(column)
            keys = labels(values, is_geography=False).map(level_key)
            column = column.mask(keys.isin(map(level_key, settings.nonresponse)).array[position])
        y = numbers(column)
        scores = np.sort(y.dropna().unique())
        codes = tuple(f"{score:g}" for score in scores[: MAX_CATEGORIES + 1])
        family = _family_of(name, scores, codes, family)
    if y.nunique() < 2:
        raise InputError(f"{survey.where}: the outcome {name} does not have two different values.")
    if family == "continuous":
        return Outcome(name, family, pd.DataFrame({"y": y, "people": 1.0}))
    if len(codes) > (most := 2 if family == "binary" else MAX_CATEGORIES):
        raise InputError(
            f"{survey.where}: {name} has the values {listing(codes)}, but the {family} family "
            f"takes {most}. List non-responses under `nonresponse` (--nonresponse), or choose "
            "another family."
        )
    if family == "binary":
        if codes != ("0", "1"):
            notes.add(f"The estimates are the share whose {name} is {codes[1]}, not {codes[0]}.")
        y, scores = (y - scores[0]) / (scores[1] - scores[0]), np.arange(2)
    rows = pd.DataFrame({"y": y, "people": 1.0})
    return Outcome(name, family, rows, codes, tuple(map(float, scores)))


def _columns(spec: Specification, survey: Table) -> list[pd.Series]:
    frame, columns = survey.frame, []
    for node in spec.outcomes:
        if isinstance(node, Name):
            columns.append(frame[column_key(node.name)])
            continue
        reads = spec.outcome_columns.variables
        values = {v: numbers(frame[column_key(v.name)]).to_numpy() for v in reads}
        is_given = ~np.isnan(sum(values.values(), np.zeros(len(frame))))
        values = {v: each[is_given] for v, each in values.items()}
        column = pd.Series(np.nan, frame.index, name=str(node))
        column[is_given] = spec.outcome_columns.expressions[node](
            values | {PEOPLE: np.ones(is_given.sum())}
        )
        column.attrs = frame.attrs
        if (is_bad := is_given & ~np.isfinite(column)).any():
            refuse(column, is_bad, "it must be a finite number")
        columns.append(column)
    return columns


def _counted(name: str, columns: list[pd.Series], settings: MrpModel) -> Outcome:
    if settings.family not in (None, "binary") or settings.values:
        raise InputError("cbind() gives the counts of a binary outcome, which takes no `values`.")
    counts = list(map(numbers, columns))
    is_given = counts[0].notna() & counts[1].notna()
    parts = [
        pd.DataFrame({"y": y, "people": within(count[is_given], 0, MAX_COUNT)})
        for y, count in zip((1.0, 0.0), counts, strict=True)
    ]
    missing = pd.DataFrame({"y": np.nan, "people": 1.0}, is_given.index[~is_given])
    rows = pd.concat([*parts, missing]).query("people > 0")
    return Outcome(name, "binary", rows, ("0", "1"), (0.0, 1.0))


def _positions(
    column: pd.Series, survey: Table, settings: MrpModel
) -> tuple[pd.Series, tuple[str, ...]]:
    """Each response's place among the listed `values`, which may be codes or their labels."""
    position, values = distinct(column)
    silent = {"", *map(level_key, settings.nonresponse)}
    keys = labels(values, is_geography=False).map(level_key)
    met = sorted(set(keys) - silent, key=natural_order)
    codes = settings.values or next((words for words in _WORDS if set(words) >= set(met)), ())
    if len(set(codes)) < max(2, len(codes)):
        raise InputError(
            f"{survey.where}: {column.name} has the values {listing(map(repr, met))}. List each "
            "response once, from lowest to highest, under `values` (--values)."
        )
    place = {level_key(code): float(k) for k, code in enumerate(codes)}
    for code, label in survey.value_labels.get(str(column.name), {}).items():
        if level_key(label) in place:
            place.setdefault(code, place[level_key(label)])
        elif level_key(label) in silent:
            silent.add(code)
    is_stray = ~(keys.isin(place) | keys.isin(silent)).to_numpy()
    if is_stray.any() and "other" not in silent:
        cause = f"it is among neither the `values` ({listing(codes)}) nor the `nonresponse` codes"
        refuse(column, pd.Series(is_stray[position], column.index), cause)
    return pd.Series(keys.map(place).to_numpy(float)[position], column.index), tuple(codes)


def _family_of(
    name: str, scores: np.ndarray, codes: tuple[str, ...], family: Family | None
) -> Family:
    """A gap in a short scale is the mark of a code such as 9 for no answer."""
    is_scale = len(scores) <= _LONGEST_SCALE and (scores == scores.round()).all()
    guess: Family = "binary" if len(scores) == 2 else "ordinal" if is_scale else "continuous"
    steps = np.diff(scores)
    if (family or guess) == "ordinal" and len(steps) and np.ptp(steps) > 1e-6:
        raise InputError(
            f"The values of {name} ({listing(codes)}) are not evenly spaced. List non-responses "
            "under `nonresponse` (--nonresponse) or the whole scale under `values` (--values), or "
            "set the family to continuous."
        )
    if not family and guess == "continuous" and (strays := _stray_codes(scores)):
        raise InputError(
            f"{name} has {listing(f'{code:g}' for code in strays)}, far from its other values. "
            "List non-responses under `nonresponse` (--nonresponse), or set the family to "
            "continuous to count them as answers."
        )
    return family or guess


def _stray_codes(scores: np.ndarray) -> list[float]:
    """The usual codes for no answer, such as 88 beside a scale from 0 to 10, or -9 beside ages."""
    is_code = np.isin(scores, _USUAL_CODES)
    if not len(rest := scores[~is_code]) or rest[0] < 0:
        return []
    is_centred = {-1, 0} <= {*scores[:12]} and rest[-1] <= -2 * scores[0] <= 18  # as -7 to 7 is
    is_apart = (scores > 2 * rest[-1]) | ((scores < 0) & (not is_centred))
    return scores[is_code & is_apart].tolist()
