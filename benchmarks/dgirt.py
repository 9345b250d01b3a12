"""`dgirt` against the raw means of large states, plain PyMC and simulated respondents.

python -m benchmarks.dgirt [--data FOLDER [--plain-chains 2]] [--data-sets 10] [--answers 1]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

from benchmarks.judging import print_recoveries, race, recovery, timed_fit
from benchmarks.plain_dgirt import plain_dgirt

CCES_ITEMS = ["abortion", "affirmative_action", "stemcell_research"]
CCES_ITEMS += ["gaymarriage_amendment", "partialbirth_abortion"]
CUTS = {"a": [0.0], "b": [0.4], "c": [-0.5], "d": [-0.6, 0.1, 0.8]}


def simulate(rng, folder, states=20, years=6, people=150, answers=4):
    """Respondents, the settings that fit them, and each group's true share on item a.

    Each person has a trait of their own, a weight, and `answers` of the four items. The samples
    have too many graduates, and leave out the last two states and the third year.
    """
    names = [f"S{k:02}" for k in range(states)], ["low", "mid", "high"], 2000 + np.arange(years)
    cells = pd.MultiIndex.from_product(names).to_frame(False, ["state", "school", "year"])

    def walks(shape, start, step):
        return rng.normal(0, [start, *[step] * (years - 1)], (*shape, years)).cumsum(axis=-1)

    wealth = rng.normal(size=states)
    theta = walks((), 0.3, 0.1) + (np.array([[-0.4], [0], [0.4]]) + walks((3,), 0, 0.04))
    theta = theta + (0.25 + walks((), 0, 0.04)) * wealth[:, None, None]
    theta = (theta + walks((states, 1), 0.25, 0.06) + walks((states, 3), 0.15, 0.04)).ravel()
    school = cells.index.to_numpy() // years % 3
    bias, noise = rng.normal(0, 0.15, (3, len(CUTS)))[school], rng.uniform(0.6, 1.2, len(CUTS))
    cells["population"] = rng.dirichlet([8, 6, 3], states).repeat(years) * 1e6
    cells["truth"] = ndtr((theta + bias[:, 0]) / np.hypot(0.8, noise[0]))

    is_asked = cells["state"].isin(names[0][:-2]) & (cells["year"] != 2002)
    cell = cells.index.repeat(rng.poisson(people * np.array([0.15, 0.3, 0.55])[school]) * is_asked)
    trait = rng.normal(theta[cell], 0.8)[:, None] + rng.normal(bias[cell], noise)
    is_answered = rng.random(trait.shape).argsort(axis=1) < answers
    respondents = cells.loc[cell, ["state", "school", "year"]].reset_index(drop=True)
    respondents["weight"] = rng.lognormal(0, 0.5, len(cell))
    for q, (item, cuts) in enumerate(CUTS.items()):
        respondents[item] = np.where(is_answered[:, q], np.searchsorted(cuts, trait[:, q]), np.nan)

    files = {"census": folder / "census.csv", "covariates": folder / "states.csv"}
    cells.drop(columns="truth").to_csv(files["census"], index=False)
    pd.DataFrame({"state": names[0], "wealth": wealth}).to_csv(files["covariates"], index=False)
    settings = {"model": "dgirt", "geography": "state", "groups": ["school"], "items": list(CUTS)}
    return (
        respondents,
        settings | files | {"anchor": "a:1"},
        cells.rename(columns={"state": "country"}),
    )


def recoveries(fit, cells):
    totals = cells.assign(total=cells["truth"] * cells["population"]).groupby(["country", "year"])
    truth = (totals["total"].sum() / totals["population"].sum()).rename("truth")
    states = fit.estimates.join(truth, on=["country", "year"])
    tables = {
        "surveyed state-years": states[states["observed"]],
        "other state-years": states[~states["observed"]],
        "groups": fit.tables["group_estimates"].merge(cells),
    }
    return [{"of": name, **recovery(table, table["truth"])} for name, table in tables.items()]


def cces(folder, chains, has_bias):
    panel, fit, seconds = timed_fit(
        folder / "dgo_opinion.csv.gz",
        model="dgirt",
        geography="state",
        groups=["race3"],
        items=CCES_ITEMS,
        group_bias=has_bias,
        census=folder / "dgo_annual_state_race_targets.csv.gz",
        covariates=folder / "dgo_states.csv.gz",
        covariate_columns=["prop_evangelicals", "prop_urban", "income_percapita"],
    )
    people = pd.read_csv(folder / "dgo_opinion.csv.gz").rename(columns={"state": "country"})
    people = people[people["country"].isin(people["country"].value_counts().index[:10])]
    answers = people.set_index(["country", "year"])[CCES_ITEMS]
    yes, asked = (
        table.mul(people["weight"].to_numpy(), axis=0).groupby(["country", "year"]).sum()
        for table in (answers, answers.notna())
    )
    raw = yes / asked
    ours = fit.estimates.set_index(["country", "year"])["mean"][raw.index]
    anchor = raw[panel.anchor.item]
    print(f"The ten largest states, by year, against the weighted share on {anchor.name}:")
    print(f"r {ours.corr(anchor):.3f}, mean absolute difference {(ours - anchor).abs().mean():.4f}")
    every_item = (raw - raw.groupby("year").transform("mean")).mean(axis=1)
    by_state = (
        pd.DataFrame({"dgirt": ours, "anchor": anchor, "all": every_item}).groupby("country").mean()
    )
    print(by_state.T.round(3), by_state.corr().round(3), sep="\n")
    race(fit, seconds, plain_dgirt(panel), chains * has_bias, seed=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--no-group-bias", action="store_true")
    parser.add_argument("--plain-chains", type=int, default=0)
    parser.add_argument("--data-sets", type=int, default=0)
    parser.add_argument("--answers", type=int, default=4)
    options = parser.parse_args()

    if options.data:
        cces(options.data, options.plain_chains, not options.no_group_bias)
    scores = []
    for seed in range(options.data_sets):
        with tempfile.TemporaryDirectory() as folder:
            rng = np.random.default_rng(seed)
            respondents, settings, cells = simulate(rng, Path(folder), answers=options.answers)
            _, fit, seconds = timed_fit(respondents, **settings, seed=seed)
        scores += [score | {"cpu": seconds} for score in recoveries(fit, cells)]
    if scores:
        print_recoveries(scores)


if __name__ == "__main__":
    main()
