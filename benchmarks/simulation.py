"""Draw parameters and data from DCPO as published: every year, and no reparametrisation."""

import numpy as np
import pandas as pd
from scipy.special import expit

from surveytao.config.opinion import Anchor

ANCHOR = Anchor("item0", 2)
CUTS = (3, 1, 2, 4)


def simulate(rng, countries=10, years=8, respondents=1000):
    """Return the cumulative counts, the observed country-years, and the truth by label.

    The model treats cuts as independent, so its data are cumulative counts that need not fall.
    """
    asked = rng.random((countries, years, len(CUTS))) < 0.6
    asked &= rng.random((countries, years, 1)) < 0.7
    asked[:, rng.integers(years), 0] = asked[0, 0] = True
    sd_theta, sd_sigma, sd_delta = np.abs(rng.normal(size=3))
    phi = rng.gamma(4, 10)

    def walk(sd):
        return (rng.normal(size=(countries, years)) * np.r_[1, np.full(years - 1, sd)]).cumsum(
            axis=1
        )

    theta, sigma = walk(sd_theta), np.exp(walk(sd_sigma))
    alpha = np.abs(rng.normal(size=len(CUTS)))
    beta = [rng.normal() + np.r_[0, np.abs(rng.normal(size=size - 1)).cumsum()] for size in CUTS]
    beta[0][1:] += 1 - beta[0][1]
    has_delta = asked.sum(axis=1) >= 2
    has_delta &= (has_delta.sum(axis=0) >= 3) & (np.arange(len(CUTS)) > 0)
    delta = rng.normal(0, sd_delta, has_delta.shape) * has_delta
    delta -= delta.mean(axis=0)

    rows = []
    for k, t, q in np.argwhere(asked):
        eta = expit((theta[k, t] - beta[q] - delta[k, q]) / np.hypot(alpha[q], 1.7 * sigma[k, t]))
        eta = eta.clip(1e-15, 1 - 1e-15)
        for c, y in enumerate(rng.binomial(respondents, rng.beta(phi * eta, phi * (1 - eta)))):
            rows.append((f"C{k:02}", 2000 + t, f"item{q}", c + 1, y, respondents))
    rows = pd.DataFrame(rows, columns=["country", "year", "item", "cut", "y", "n"])

    places = [f"C{k:02} {2000 + t}" for k in range(countries) for t in range(years)]
    items = [f"item{q}" for q in range(len(CUTS))]
    cuts = [f"{item}:{c + 1}" for item, size in zip(items, CUTS, strict=True) for c in range(size)]
    truth = {
        "opinion": pd.Series(expit(theta - 1).ravel(), places),
        "polarisation": pd.Series(sigma.ravel(), places),
        "alpha": pd.Series(alpha, items),
        "beta": pd.Series(np.concatenate(beta), cuts),
        "delta": pd.Series(
            delta.ravel(), [f"C{k:02} {item}" for k in range(countries) for item in items]
        ),
        "sd_theta_evolve": sd_theta,
        "sd_sigma_evolve": sd_sigma,
        "sd_delta": sd_delta,
        "phi": phi,
    }
    return rows, rows[["country", "year"]].drop_duplicates().assign(iso3=""), truth
