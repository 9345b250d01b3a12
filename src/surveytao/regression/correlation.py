"""The correlation of true opinion with the true value of another measure, from `moments`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surveytao.arrays import Floats, Ints
from surveytao.regression.uncertain import Columns


class Correlation(NamedTuple):
    """`is_weak` if either side is measured too poorly for any correlation to be ruled out."""

    r: float
    error: float
    is_weak: bool


def corrected_correlation(
    columns: Columns, noise: Floats, units: Sequence[Ints], is_independent: bool
) -> Correlation:
    """Of the first of `columns` with the last, whose errors have the variances `noise` by row.

    The standard error is the jackknife's. A measure that the fit has seen is not `is_independent`
    of the surveys, and the draws already allow for it.
    """
    plain, scatter = columns.products()
    parts = [columns.products(rows) for rows in units]
    plains = plain - np.array([0 * plain, *(own for own, _ in parts)])
    scatters = scatter - np.array([0 * scatter, *(own for _, own in parts)])
    if is_independent:
        moments = columns.measurement.correct(plains, scatters)
        moments[:, -1, -1] -= noise.sum() - np.array([0, *(noise[rows].sum() for rows in units)])
    else:
        moments = plains
        moments[:, 0, 0] += scatters[:, 0, 0]
    with np.errstate(all="ignore"):
        r, *others = moments[:, 0, -1] / np.sqrt(moments[:, 0, 0] * moments[:, -1, -1])
    error = np.sqrt((len(units) - 1) * np.var(others))
    reliability = plain[0, 0] / (plain[0, 0] + scatter[0, 0])
    if not np.isfinite(error + r) or columns.measurement.is_unmeasured(reliability):
        return Correlation(np.nan, np.nan, True)
    return Correlation(float(r), float(error), False)
