"""Read what a model needs: respondents' rows, or a covariance matrix and its sample size."""

from numbers import Real

import numpy as np
import pandas as pd

from surveytao.config.sem import Sem
from surveytao.errors import InputError, suggest
from surveytao.sem.covariances import read_covariances
from surveytao.sem.fitting.method import Method, choose_method
from surveytao.sem.fitting.sample import MAX_VARIABLES, Sample, split_rows
from surveytao.sem.model.roles import find_roles, unique
from surveytao.sem.model.syntax import Syntax
from surveytao.sem.rows import Data, read_rows
from surveytao.tables.text_table import column_key

_MOST_ORDINAL_VALUES = 11  # a scale from 0 to 10


def observed_names(syntax: Syntax) -> list[str]:
    levels = [find_roles([term for term in syntax.terms if term.level == k]) for k in (0, 1)]
    names = unique(*(roles.observed for roles in levels))
    if len(names) > MAX_VARIABLES:
        raise InputError(f"{syntax.source}: a model may have {MAX_VARIABLES} observed variables.")
    spellings: dict[str, str] = {}
    for name in names:
        if (first := spellings.setdefault(column_key(name), name)) != name:
            raise syntax.fault(_line(syntax, name), f"{name} is also spelt {first}.")
    if not names:
        raise InputError(f"{syntax.source}: the model has no observed variable.")
    return names


def observed_columns(syntax: Syntax) -> list[str]:
    """What the data must have: an interaction needs its parts."""
    return unique(*(syntax.products.get(name, [name]) for name in observed_names(syntax)))


def _line(syntax: Syntax, name: str) -> int:
    names = {name, *(product for product, parts in syntax.products.items() if name in parts)}
    return next(term.line for term in syntax.terms if not names.isdisjoint(term.names))


def _with_lines(error: InputError, syntax: Syntax, names: list[str]) -> InputError:
    """Say where the model names a variable that the data lack."""
    claim = str(error).partition("there is no ")[2].partition("'.")[0] + "'"
    factors = find_roles(syntax.terms).factors
    places = [
        f"\n{syntax.source}, line {_line(syntax, name)}: {name} is no factor and no column."
        + suggest(name, factors)
        for name in names
        if repr(name) in claim
    ]
    return InputError(str(error) + "".join(places[:10]))


def read_table(data: Data, syntax: Syntax, settings: Sem) -> tuple[pd.DataFrame, list[str]]:
    """The columns that the model and settings name, and which variables are ordinal."""
    names, columns = observed_names(syntax), observed_columns(syntax)
    labels = list(filter(None, [settings.group, settings.cluster]))
    numeric = [*columns, *filter(None, [settings.weight])]
    if clash := [name for name in labels if column_key(name) in map(column_key, numeric)]:
        raise InputError(f"{clash[0]} cannot be both a variable of the model and its grouping.")
    try:
        table = read_rows(
            data,
            numeric,
            labels,
            settings.read_options,
            settings.nonresponse,
            keep=numeric[len(columns) :],
        )
    except InputError as error:
        raise _with_lines(error, syntax, columns) from None
    for name, parts in syntax.products.items():
        table[name] = table[parts].prod(axis=1, skipna=False)

    covariates = find_roles(syntax.terms).covariates
    items = [name for name in names if name not in covariates]
    chosen = {term.lhs for term in syntax.terms if term.op == "|"}
    if settings.ordered is True:
        chosen |= set(items)
    elif settings.ordered:
        known = {column_key(name): name for name in names}
        for name in settings.ordered:
            if column_key(name) not in known:
                raise InputError(f"ordered: the model has no {name!r}.{suggest(name, names)}")
            chosen.add(known[column_key(name)])
    elif settings.ordered is None and settings.estimator in ("WLSMV", "ULSMV"):
        chosen |= {name for name in items if table[name].nunique() <= _MOST_ORDINAL_VALUES}
    elif settings.ordered is None and not settings.estimator and isinstance(data, pd.DataFrame):
        ranked = [name for name, kind in data.dtypes.items() if getattr(kind, "ordered", False)]
        chosen |= {name for name in items if column_key(name) in map(column_key, ranked)}
    return table, [name for name in items if name in chosen]


def sample_of_rows(
    table: pd.DataFrame,
    ordinal: list[str],
    syntax: Syntax,
    settings: Sem,
    left_out: dict[str, str] | None = None,
) -> tuple[Sample, Method]:
    method = choose_method(settings, syntax, bool(ordinal), has_rows=True)
    names = observed_names(syntax)
    return split_rows(table, names, ordinal, syntax, settings, method, left_out), method


def sample_of_covariances(
    cov: Data, n: int, syntax: Syntax, settings: Sem
) -> tuple[Sample, Method]:
    """The matrix has the divisor N - 1. Either triangle may be left empty."""
    method = choose_method(settings, syntax, bool(settings.ordered), has_rows=False)
    if method.has_means or any(term.op == "|" for term in syntax.terms):
        raise InputError("A covariance matrix has no means or thresholds to fit. Give the rows.")
    names = observed_names(syntax)
    try:
        matrix, source = read_covariances(cov, names)
    except InputError as error:
        raise _with_lines(error, syntax, names) from None
    if not (isinstance(n, Real) and len(names) < n < 1e12):
        raise InputError(f"n must be the sample size, and more than the {len(names)} variables.")
    notes = []
    if np.allclose(matrix.diagonal(), 1):
        notes.append("This is a correlation matrix. The standard errors assume covariances.")
    present = np.ones((1, len(names)), bool)
    return Sample(
        source, names, [""], np.array([n], float), present, notes=notes, cov=matrix
    ), method
