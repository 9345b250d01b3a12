"""The indicator model against SWIID, on held-out baselines, on simulated truth, and for speed.

    python -m benchmarks.indicator agreement|holdout|speed DATA_FOLDER
    python -m benchmarks.indicator recovery

DATA_FOLDER holds swiid_observations.csv.gz and swiid_summary.csv.
"""

import argparse
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

import surveytao
from benchmarks.judging import print_recoveries, race, recovery, timed_fit
from benchmarks.plain_indicator import plain_indicator

SWIID = {
    "model": "indicator",
    "columns": {"value": "gini_m", "baseline": "gini_b", "source": "source1"},
    "definitions": ["welfare_def", "equiv_scale"],
}
# Each definition's log ratio, and its sds between regions, countries and years.
_DEFINITIONS = {
    "net": (0, 0, 0, 0),
    "market": (0.3, 0.08, 0.07, 0.03),
    "spending": (-0.1, 0.04, 0.08, 0.03),
}


def simulate(seed, countries=30, years=20):
    """Observations under the default column names; the true levels; the true ratios.

    Two countries in three have a baseline, in about a third of their years.
    """
    rng, rows, truth, ratios = np.random.default_rng(seed), [], [], []
    mean, by_region, by_country, by_year = np.array(list(_DEFINITIONS.values())).T
    regions = rng.normal(mean, by_region, (4, 3))
    for k in range(countries):
        place = {"country": f"unit {k:03}", "region": f"region {k % 4}"}
        theta = rng.normal(-1, 0.25) + rng.normal(0, 0.025, years).cumsum()
        has_baseline = (rng.random(years) < 0.35) & (k % 3 > 0)
        level = theta + rng.normal(0, np.where(has_baseline, 0.02, 0.015))
        expected = rng.normal(regions[k % 4], by_country) + rng.normal(0, 0.02)
        shocks = rng.normal(0, by_year, (years, 3))
        truth += [(place["country"], 2000 + t, np.exp(theta[t])) for t in range(years)]
        survey = {"series": "standard", "definition": "net", "source": "office"}
        measured = [(survey, t, level[t], 0.02) for t in np.flatnonzero(has_baseline)]
        for s in range(5):
            d, se, first = rng.integers(3), rng.uniform(0.01, 0.06), rng.integers(years - 3)
            ratio = rng.normal(expected[d], np.hypot(0.02, 0.5 * se))
            ratios.append((place["country"], f"series {s}", np.exp(ratio)))
            survey = {"series": f"series {s}", "definition": list(_DEFINITIONS)[d]}
            survey["source"] = "other" if s else "office"
            for t in range(first, min(years, first + rng.integers(1, 14))):
                value = level[t] + ratio + shocks[t, d] + rng.normal(0, np.hypot(se, 0.015))
                measured.append((survey, t, value, se))
        for survey, t, value, se in measured:
            rows.append(
                place
                | survey
                | {"year": 2000 + t, "value": np.exp(value), "se": se * np.exp(value)}
            )
    return (
        pd.DataFrame(rows),
        pd.DataFrame(truth, columns=["country", "year", "truth"]),
        pd.DataFrame(ratios, columns=["country", "series", "truth"]),
    )


def recoveries(fit, truth, ratios):
    tables = {
        "opinion": fit.estimates.merge(truth),
        "ratio": fit.tables["series_ratio"].merge(ratios),
    }
    return [{"of": name, **recovery(table, table["truth"])} for name, table in tables.items()]


def agreement(estimates, baseline, published):
    """In Gini points. Before a country's first baseline value, the published paths go astray."""
    both = estimates.merge(published).assign(ours=lambda table: 100 * table["mean"])
    began = both["country"].map(baseline.groupby("country")["year"].min())
    for name, table in {
        "all": both,
        "observed years": both[both["observed"]],
        "not before a first baseline value": both[~(both["year"] < began)],
    }.items():
        pair = table[["ours", "gini_disp"]]
        within = pair - pair.groupby(table["country"]).transform("mean")
        print(
            f"{name}: {len(table)} country-years, r {pair.corr().iloc[0, 1]:.4f}, within countries "
            f"{within.corr().iloc[0, 1]:.3f}, mean absolute difference "
            f"{(pair['ours'] - pair['gini_disp']).abs().mean():.2f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["agreement", "holdout", "speed", "recovery"])
    parser.add_argument("data", type=Path, nargs="?", default=Path())
    parser.add_argument("--every", type=int, default=15, help="speed: take every nth country")
    parser.add_argument("--plain-chains", type=int, default=4)
    parser.add_argument("--data-sets", type=int, default=12)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    observations = options.data / "swiid_observations.csv.gz"

    if options.task == "agreement":
        panel, fit, seconds = timed_fit(observations, seed=options.seed, **SWIID)
        race(fit, seconds, None, 0, options.seed)
        agreement(fit.estimates, panel.baseline, pd.read_csv(options.data / "swiid_summary.csv"))
    elif options.task == "holdout":
        for units in "country_years", "countries":
            held = surveytao.crossvalidate(observations, hold_out=units, seed=options.seed, **SWIID)
            print(units, *(held.summary[name] for name in ("mae", "baseline_mae", "coverage80")))
    elif options.task == "speed":
        table = pd.read_csv(observations)
        table = table[table["country"].isin(sorted(set(table["country"]))[:: options.every])]
        panel, fit, seconds = timed_fit(table, seed=options.seed, **SWIID)
        plain, draws = plain_indicator(panel), fit.posterior["posterior"].to_dataset()
        shared = fit.posterior.copy()
        shared["posterior"] = draws[[name for name in draws if name in plain.named_vars]]
        print(panel.facts["data"])
        judged = SimpleNamespace(posterior=shared, estimates=fit.estimates)
        race(judged, seconds, plain, options.plain_chains, options.seed)
    else:
        scores = []
        for seed in range(options.seed, options.seed + options.data_sets):
            table, *truths = simulate(seed)
            fit = timed_fit(table, model="indicator", baseline_series="standard")[1]
            scores += recoveries(fit, *truths)
        print_recoveries(scores)


if __name__ == "__main__":
    main()
