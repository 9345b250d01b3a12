"""The method of composition, integrated instead of simulated.

Drawing coefficients from each fit's sampling distribution samples a mixture of those distributions.
Its moments and quantiles can be computed, which leaves no simulation noise and needs no seed.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtrit

from surveytao.arrays import Floats

QUANTILES = {"q10": 0.1, "q90": 0.9, "q025": 0.025, "q975": 0.975}


def compose(fits: Sequence[tuple[Floats, Floats]], freedom: float) -> pd.DataFrame:
    """Pool coefficients and errors by draw and term. Each of `fits` has the same weight."""
    weights = np.concatenate([np.full(len(c), 1 / len(c) / len(fits)) for c, _ in fits])
    coefficients, errors = (np.concatenate(parts) for parts in zip(*fits, strict=True))
    mean = weights @ coefficients
    table = {"mean": mean, "sd": np.sqrt(weights @ (errors**2 + (coefficients - mean) ** 2))}
    for name, share in QUANTILES.items():
        # Each normal is widened to have Student's quantile, so that exact data give lm's limits.
        scales = errors * stdtrit(freedom, share) / ndtri(share)
        pairs = zip(coefficients.T.copy(), scales.T.copy(), strict=True)
        table[name] = np.array([_quantile(share, *pair, weights) for pair in pairs])
    return pd.DataFrame(table)


def _quantile(share: float, centres: Floats, scales: Floats, weights: Floats) -> float:
    from scipy.optimize import brentq  # slow to import, and correlations do without it

    scales = np.maximum(scales, 1e-12 * np.abs(centres).max() + 1e-150)  # a perfect fit has none
    own, margin = centres + ndtri(share) * scales, scales.max()
    return brentq(
        lambda x: weights @ ndtr((x - centres) / scales) - share,
        *(own.min() - margin, own.max() + margin),
        xtol=1e-9 * margin,
    )
