"""One model on one sample, ready to be fitted to any draws."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from surveytao.arrays import Bools, Floats, Ints
from surveytao.errors import InputError, listing
from surveytao.regression.design import Design, refuse_collinear
from surveytao.regression.effects import Effects, indicators
from surveytao.regression.least_squares import LeastSquares
from surveytao.regression.logit import Logit, Separated
from surveytao.regression.model import Expression, Model, Values

_BATCH_CELLS = 150_000  # few enough to stay in the processor's cache


def _codes(parts: Sequence[Expression], values: Values) -> Ints:
    return pd.MultiIndex.from_arrays([part(values).codes for part in parts]).factorize()[0]


def unusable_rows(model: Model, values: Values, family: str) -> Iterator[tuple[str, Bools]]:
    """Rows to leave out, by reason: those with a missing value, then those fitted exactly."""
    is_kept = np.ones(1, bool)
    for variable, column in values.items():
        is_missing = np.ravel(pd.isna(column))
        yield f"no {variable}", is_missing & is_kept
        is_kept = is_kept & ~is_missing
    outcome = np.resize(np.asarray(model.expressions[model.outcome](values)), len(is_kept))
    effects = {name: _codes(parts, values) for name, parts in model.effects.items()}
    is_binary = family == "logit" and np.isin(outcome[is_kept], (0, 1)).all()
    while effects:  # leaving out one group's rows can do the same to another group
        before = is_kept.sum()
        for name, codes in effects.items():
            size = np.bincount(codes, is_kept)[codes]
            if is_binary:
                ones = np.bincount(codes, is_kept & (outcome == 1))[codes]
                reason, is_exact = f"one outcome throughout their {name}", ones * (size - ones) == 0
            else:
                reason, is_exact = f"no other row in their {name}", size == 1
            yield reason, is_exact & is_kept
            is_kept = is_kept & ~is_exact
        if is_kept.sum() == before:
            return


class Estimator:
    """`values` hold the usable rows, which `rows` name, with posterior means as the one draw.

    Attributes:
        names: Of the coefficients.
        freedom: The degrees of freedom of their t distribution; infinite for a logit.
        clusters: How many there are, if errors are clustered.
        batch: How many draws to fit at a time.
    """

    def __init__(self, model: Model, values: Values, rows: Sequence[str], family: str) -> None:
        self._design, self._rows = Design(model, values, rows), rows
        self.names, is_drawn = self._design.names, self._design.is_drawn
        factors = [_codes(parts, values) for parts in model.effects.values()]
        effects, n = Effects(factors), len(rows)
        counted = len(self.names) + effects.rank
        if n <= counted:
            raise InputError(f"The regression has {counted} parameters and only {n} usable rows.")

        self._order = np.argsort(np.argsort(is_drawn, kind="stable"))
        outcome, drawn = self._design.draw(values)
        columns = np.concatenate([self._design.constant, drawn[0]])[self._order]
        refuse_collinear(self.names, columns, effects.absorber(np.ones((1, n)))(columns[None])[0])
        if family == "logit" and (is_bad := ~np.isin(outcome[0], (0, 1))).any():
            found = f"{outcome[0, is_bad][0]:g} in {rows[int(is_bad.argmax())]}"
            raise model.formula.fault(model.outcome, f"a logit's outcome is 0 or 1, not {found}")
        if np.ptp(outcome) == 0:
            raise model.formula.fault(model.outcome, "the outcome is the same in all the rows used")

        clusters, self.clusters = None, None
        self.freedom, self._correction = float(n - counted), n / (n - counted)
        if model.cluster:
            clusters = indicators(_codes([model.cluster], values))
            if (count := clusters.shape[1]) < 2:
                raise InputError("The rows used are all in one cluster.")
            if factors:  # as in fixest and reghdfe, effects nested in the clusters cost nothing
                across = [f for f in factors if (indicators(f).T @ clusters).nnz > f.max() + 1]
                counted = len(self.names) + max(1, Effects(across).rank)
            self.clusters, self.freedom = count, count - 1
            self._correction = count / (count - 1) * (n - 1) / (n - counted)
        cells = n * (is_drawn.sum() + 1)
        if family == "logit":
            self.freedom, cells = np.inf, n * (len(self.names) + 1) + effects.cells
            self._correction = self.clusters / (self.clusters - 1) if self.clusters else 1
        self.batch = max(1, _BATCH_CELLS // int(cells))
        solver = Logit if family == "logit" else LeastSquares
        self._solver = solver(self._design.constant, effects, clusters)

    def fit(self, values: Values) -> tuple[Floats, Floats]:
        """Coefficients and standard errors, by draw and term."""
        try:
            coefficients, variances = self._solver.fit(*self._design.draw(values))
        except Separated as separated:
            where = listing(compress(self._rows, separated.rows), 6)
            raise InputError(
                "The logit has no finite estimates because of separation: its terms predict the "
                f"outcome perfectly in {where or 'some rows'}. Leave out the term or the rows. "
                "A factor put after | has such groups left out for you."
            ) from None
        except np.linalg.LinAlgError:
            raise InputError("In one of the draws, the terms are collinear.") from None
        return coefficients[:, self._order], np.sqrt(variances * self._correction)[:, self._order]
