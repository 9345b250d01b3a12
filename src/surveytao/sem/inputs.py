"""Read what a model needs: respondents' rows, or a covariance matrix and its sample size."""

from pathlib import Path

import numpy as np
import pandas as pd

from surveytao.arrays import Floats
from surveytao.config.sem import Sem
from surveytao.errors import InputError, listing, suggest
from surveytao.sem.fitting.method import Method, choose_method
from surveytao.sem.fitting.sample import MAX_VARIABLES, Sample, split_rows
from surveytao.sem.model.roles import find_roles, unique
from surveytao.sem.model.syntax import Syntax
from surveytao.sem.rows import Data, read_rows
from surveytao.tables.numbers import to_numbers
from surveytao.tables.survey_files import ReadOptions
from surveytao.tables.text_table import column_key, read_text_table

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


def _line(syntax: Syntax, name: str) -> int:
    return next(term.line for term in syntax.terms if name in term.names)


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


def read_table(
    data: Data, syntax: Syntax, settings: Sem, options: ReadOptions | None
) -> tuple[pd.DataFrame, list[str]]:
    """The columns that the model and settings name, and which variables are ordinal."""
    names = observed_names(syntax)
    labels = list(filter(None, [settings.group, settings.cluster]))
    numeric = [*names, *filter(None, [settings.weight])]
    if clash := [name for name in labels if column_key(name) in map(column_key, numeric)]:
        raise InputError(f"{clash[0]} cannot be both a variable of the model and its grouping.")
    try:
        table = read_rows(
            data, numeric, labels, options, settings.nonresponse, keep=numeric[len(names) :]
        )
    except InputError as error:
        raise _with_lines(error, syntax, names) from None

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
        table = cov if isinstance(cov, pd.DataFrame) else read_text_table(Path(cov), names)
        source = table.attrs.get("source", "cov")
        matrix = _square(table, names, source)
    except InputError as error:
        raise _with_lines(error, syntax, names) from None
    if not len(names) < n < 1e12:
        raise InputError(f"n must be the sample size, and more than the {len(names)} variables.")
    notes = []
    if np.allclose(matrix.diagonal(), 1):
        notes.append("This is a correlation matrix. The standard errors assume covariances.")
    present = np.ones((1, len(names)), bool)
    return Sample(
        source, names, [""], np.array([n], float), present, notes=notes, cov=matrix
    ), method


def _square(table: pd.DataFrame, names: list[str], source: str) -> Floats:
    columns = [column_key(name) for name in table.columns]
    for name in names:
        if column_key(name) not in columns:
            hint = suggest(name, map(str, table.columns))
            raise InputError(f"{source}: there is no column {name!r}.{hint}")
    # Rows go by their names, if they have any, and else in the order of the columns.
    wanted = [column_key(name) for name in names]
    for labels in table.iloc[:, 0], table.index:
        if set(wanted) <= set(rows := [column_key(label) for label in labels]):
            break
    else:
        rows = columns
        if len(table) != len(columns):
            raise InputError(
                f"{source}: a covariance matrix is square, and this has {len(table)} rows and "
                f"{len(columns)} columns ({listing(table.columns, 5)})."
            )
    block = table.iloc[[rows.index(key) for key in wanted]]
    matrix = np.column_stack([_column(block.iloc[:, columns.index(key)]) for key in wanted])
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    for i, j in np.argwhere(~np.isfinite(matrix)):
        raise InputError(f"{source}, row {block.index[i]}: {names[j]} is empty or not finite.")
    for i in np.flatnonzero(matrix.diagonal() <= 0):
        raise InputError(f"{source}, row {block.index[i]}: a variance must be above zero.")
    order = np.argsort([columns.index(key) for key in wanted])
    in_file = matrix[np.ix_(order, order)]
    if not (np.triu(in_file, 1).any() and np.tril(in_file, -1).any()):  # zeros fill a triangle
        matrix = matrix + matrix.T - np.diag(matrix.diagonal())
    sds = np.sqrt(matrix.diagonal())
    for i, j in np.argwhere(np.abs(matrix - matrix.T) > 1e-3 * np.outer(sds, sds)):
        raise InputError(
            f"{source}, row {block.index[i]}: the covariance of {names[i]} and {names[j]} is "
            f"{matrix[i, j]:g} here and {matrix[j, i]:g} in row {block.index[j]}."
        )
    return (matrix + matrix.T) / 2


def _column(column: pd.Series) -> Floats:
    return to_numbers(column).to_numpy(float, na_value=np.nan)
