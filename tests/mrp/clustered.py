"""Respondents in 40 areas whose intercepts and slopes are correlated."""

import numpy as np
import pandas as pd


def clustered(people=3000):
    rng = np.random.default_rng(7)
    effects = rng.multivariate_normal([0, 0], [[1, -0.25], [-0.25, 0.25]], 40)
    area, x = rng.integers(40, size=people), rng.integers(5, size=people)
    sex = rng.integers(2, size=people)
    eta = -0.5 + effects[area, 0] + (0.3 + effects[area, 1]) * x + 0.6 * sex
    return pd.DataFrame(
        {
            "area": area,
            "x": x,
            "sex": np.array(["f", "m"])[sex],
            "yes": (rng.logistic(eta) > 0).astype(int),
            "scale": 1 + np.searchsorted([-1, 0.2, 1.5], rng.logistic(eta)),
            "score": rng.normal(100 + 20 * eta, 30).round(1),
        }
    )
