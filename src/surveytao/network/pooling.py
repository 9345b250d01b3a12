"""Regressions on nodes in periods, fitted to each posterior draw and pooled."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from surveytao.arrays import Bools, Floats, Ints
from surveytao.errors import InputError
from surveytao.regression.composition import compose
from surveytao.regression.design import Design
from surveytao.regression.estimator import Estimator, unusable_rows
from surveytao.regression.model import Model, Values

MAX_CELLS = 60_000_000
DRAWN_APART = (
    "The opinion model takes countries to be independent and fills in years between surveys, "
    "which weakens any likeness of neighbours in the draws."
)


class Rows(Sequence[str]):
    """Names such as `Peru 2004`, spelt only if an error needs them."""

    def __init__(self, ids: np.ndarray, node: Ints, period: Ints | None) -> None:
        self.ids, self.node, self.period = ids, node, period

    def __len__(self) -> int:
        return len(self.node)

    def __getitem__(self, k: Any) -> Any:
        return f"{self.ids[self.node[k]]}" + ("" if self.period is None else f" {self.period[k]}")

    def keeping(self, is_kept: Bools) -> "Rows":
        period = None if self.period is None else self.period[is_kept]
        return Rows(self.ids, self.node[is_kept], period)


class Fitted(NamedTuple):
    """Coefficients and errors are by draw and term."""

    names: list[str]
    coefficients: Floats
    errors: Floats
    freedom: float = np.inf

    def joined(self, others: Sequence["Fitted"]) -> "Fitted":
        coefficients = np.vstack([each.coefficients for each in (self, *others)])
        errors = np.vstack([each.errors for each in (self, *others)])
        return self._replace(coefficients=coefficients, errors=errors)

    def table(self) -> pd.DataFrame:
        table = compose([(self.coefficients, self.errors)], self.freedom)
        t = self.coefficients / np.maximum(self.errors, 1e-150)
        tails = [stdtr(self.freedom, sign * t).mean(axis=0) for sign in (1, -1)]
        table.insert(0, "term", self.names)
        return table.assign(p_value=2 * np.minimum(*tails))


def check_size(*sides: int) -> None:
    if np.prod(sides, dtype=float) > MAX_CELLS:
        raise InputError(
            f"Nodes, periods and draws ({' x '.join(f'{n:,}' for n in sides)}) are over the limit "
            f"of {MAX_CELLS:,} in all. Use fewer periods (--first-year) or draws (--draws)."
        )


def count_draws(values: Values) -> int:
    return max((len(column) for column in values.values() if column.ndim == 2), default=1)


def take(values: Values, rows: Any = slice(None), draws: slice = slice(None)) -> Values:
    return {v: c[draws][:, rows] if c.ndim == 2 else c[rows] for v, c in values.items()}


def _means(values: Values) -> Values:
    return {v: c.mean(axis=0, keepdims=True) if c.ndim == 2 else c for v, c in values.items()}


def usable(model: Model, values: Values, family: str = "ols") -> tuple[Bools, dict[str, int]]:
    """The rows that can be used, and how many are left out for each reason."""
    is_kept, left_out = np.ones(1, bool), dict[str, int]()
    for reason, is_bad in unusable_rows(model, _means(values), family):
        is_kept = is_kept & ~is_bad
        if is_bad.any():
            left_out[reason] = left_out.get(reason, 0) + int(is_bad.sum())
    if not is_kept.any():
        raise InputError(f"No rows can be used. {explain(left_out)}")
    return is_kept, left_out


def explain(left_out: dict[str, int]) -> str:
    return f"Rows left out: {'; '.join(f'{n:,} with {why}' for why, n in left_out.items())}."


def regress(model: Model, values: Values, rows: Rows, family: str) -> Fitted:
    """On rows that are all usable."""
    estimator, count = Estimator(model, _means(values), rows, family), count_draws(values)
    batches = (slice(k, k + estimator.batch) for k in range(0, count, estimator.batch))
    fits = [estimator.fit(take(values, draws=batch)) for batch in batches]
    coefficients, errors = (np.vstack(parts) for parts in zip(*fits, strict=True))
    return Fitted(estimator.names, coefficients, errors, estimator.freedom)


class Columns:
    """A model's outcome and terms as arrays, for estimators other than `regress`."""

    def __init__(self, model: Model, values: Values, rows: Rows) -> None:
        self._design, self._values = Design(model, _means(values), rows), values
        self.names, self.draws = self._design.names, count_draws(values)

    def draw(self, k: int) -> tuple[Floats, Floats]:
        """The outcome by row, and the terms by term and row."""
        design, k = self._design, k % self.draws
        outcome, drawn = design.draw(take(self._values, draws=slice(k, k + 1)))
        terms = np.empty((len(self.names), outcome.shape[1]))
        terms[design.is_drawn], terms[~design.is_drawn] = drawn[0], design.constant
        return outcome[0], terms
