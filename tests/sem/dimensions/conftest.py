import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def two_factors():
    """Draw items a1 to a4 and b1 to b4, which load 0.7 on two factors that correlate 0.4."""

    def draw(n, seed=1):
        rng = np.random.default_rng(seed)
        factors = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], n)
        values = 0.7 * factors.repeat(4, axis=1) + np.sqrt(0.51) * rng.normal(size=(n, 8))
        return pd.DataFrame(values, columns=[f"{f}{k}" for f in "ab" for k in range(1, 5)])

    return draw
