"""Claassen's models against his published estimates, plain PyMC and simulated truth.

python -m benchmarks.claassen [--data FOLDER [--plain-chains 2]] [--data-sets 10] [--model NAME]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.judging import print_recoveries, race, recovery, timed_fit
from benchmarks.plain_claassen import plain_claassen


def simulate(rng, model, countries=25, years=12, items=6):
    """Marginals in Claassen's layout, and theta. Half the years have surveys, of half the items."""
    steps = rng.normal(0, [1, *[0.15] * (years - 1)], (countries, years))
    theta, delta = steps.cumsum(axis=1), rng.normal(0, 0.3, (countries, items))
    if model == "claassen":
        intercept, slope = rng.normal(0.5, 0.6, items), rng.normal(1, 0.2, items)
    else:
        intercept, slope = np.r_[1, rng.normal(1, 0.6, items - 1)], np.ones(items)
    is_surveyed = rng.random((countries, years, 1)) < 0.5
    k, t, q = np.nonzero(is_surveyed & (rng.random((countries, years, items)) < 0.5))
    eta = expit(intercept[q] + slope[q] * theta[k, t] + delta[k, q])
    names = np.array([f"Unit {number}" for number in range(countries)])
    marginals = {"Country": names[k], "Year": 2000 + t, "Item": [f"item{each}" for each in q]}
    marginals |= {
        "Response": rng.binomial(1000, rng.beta(60 * eta, 60 * (1 - eta))),
        "Sample": 1000,
    }
    index = pd.MultiIndex.from_product([names, 2000 + np.arange(years)], names=["country", "year"])
    return pd.DataFrame(marginals), pd.Series(theta.ravel(), index, name="truth")


def published(folder, model, chains):
    marginals = folder / "claassen_supdem_marginals.csv"
    panel, fit, seconds = timed_fit(marginals, model=model, min_years=2)
    theirs = pd.read_csv(folder / "claassen_supdem_estimates.csv").rename(columns=str.lower)
    both = fit.estimates.merge(theirs)[["country", "theta", "mean", "supdem_trim"]].set_index(
        "country"
    )
    within = both - both.groupby("country").transform("mean")
    print(f"Correlations with his estimates, in {len(both)} country-years:")
    print(pd.DataFrame({"all": both.corr().iloc[2], "within countries": within.corr().iloc[2]}))
    race(fit, seconds, plain_claassen(panel), chains * (model == "claassen"), seed=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--model", choices=["claassen", "claassen5"], default="claassen")
    parser.add_argument("--plain-chains", type=int, default=0)
    parser.add_argument("--data-sets", type=int, default=0)
    options = parser.parse_args()

    if options.data:
        published(options.data, options.model, options.plain_chains)
    scores = []
    for seed in range(options.data_sets):
        marginals, truth = simulate(np.random.default_rng(seed), options.model)
        _, fit, seconds = timed_fit(marginals, model=options.model, anchor="item0:1", seed=seed)
        table = fit.estimates.join(truth, on=["country", "year"])
        scores.append({"of": "theta", **recovery(table, table["truth"], "theta_"), "cpu": seconds})
    if scores:
        print_recoveries(scores)


if __name__ == "__main__":
    main()
