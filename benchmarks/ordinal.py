"""`ordinal`: held-out scores beside `dcpo`'s, recovery of simulated truth, and a large panel.

    python -m benchmarks.ordinal held-out DATA_FOLDER [--study democracy] [--fold-seed 2029]
    python -m benchmarks.ordinal recovery [--data-sets 10]
    python -m benchmarks.ordinal calibration [--data-sets 10]
    python -m benchmarks.ordinal gradient
    python -m benchmarks.ordinal large

benchmarks.opinion measures its speed against plain PyMC.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit

import surveytao
from benchmarks.opinion import STUDIES, run_surveytao
from benchmarks.ordinal_simulation import ANCHOR, coverage, simulate, simulate_from_priors
from surveytao.config.opinion import CrossValidation, Opinion
from surveytao.cores import available_cores
from surveytao.opinion.crossvalidation import Folds
from surveytao.opinion.fitting import load_panel, prepare, sample_opinion
from surveytao.opinion.results import Fit
from surveytao.sampling.density import Density
from surveytao.sampling.sampler import Sampler

LARGE = {"countries": 170, "years": 70, "items": 130, "samples": 3100}


def held_out(options):
    for study in options.study:
        name, choices = STUDIES[study]
        for model in options.model:
            settings = Opinion(model=model, **choices)
            panel = load_panel(options.data / name, settings)
            folds = Folds(
                prepare(panel, settings), panel.shares, settings.sampling, available_cores()
            )
            for scheme in options.hold_out:
                began = time.process_time()
                score = folds.score(CrossValidation(hold_out=scheme, fold_seed=options.fold_seed))
                figures = {
                    k: round(float(score.summary[k]), 4)
                    for k in ("mae", "mae_se", "baseline_mae", "coverage80")
                }
                print(study, model, scheme, figures, f"{time.process_time() - began:.0f} CPU s")
                print("  by fold:", score.folds["mae"].round(4).tolist(), flush=True)


def recovery(options):
    """Every other data set has a leap of 1 logit, ten times the usual yearly step."""
    scores = []
    for seed in range(options.data_sets):
        leap = float(seed % 2)
        counts, truth = simulate(np.random.default_rng(seed), leap=leap)
        fit = surveytao.fit(counts, model="ordinal", anchor=ANCHOR, seed=seed)
        both = fit.estimates.merge(truth)
        moved = both[both["country"].str[4:].astype(int) < 4]
        change = (
            logit(moved[["mean", "truth"]])
            .groupby([moved["year"] >= 1956, moved["country"]])
            .mean()
        )
        change = (change.loc[True] - change.loc[False]).mean()
        scores.append(
            {
                "leap": leap,
                "r": both["mean"].corr(both["truth"]),
                "opinion": both["truth"].between(both["q10"], both["q90"]).mean(),
                "polarisation": both["true_polarisation"]
                .between(both["polarisation_q10"], both["polarisation_q90"])
                .mean(),
                "change_found": change["mean"],
                "true_change": change["truth"],
                "cpu_seconds": fit.summary["cpu_seconds"],
            }
        )
        print(seed, pd.Series(scores[-1]).round(3).to_dict(), flush=True)
    print(pd.DataFrame(scores).groupby("leap").agg(["mean", "sem"]).T.round(3))


def calibration(options):
    """Every parameter is drawn from its prior, so a correct sampler covers at the nominal rate."""
    scores = []
    for seed in range(options.data_sets):
        counts, truth = simulate_from_priors(np.random.default_rng(seed))
        settings = Opinion.from_keywords({"anchor": ANCHOR, "seed": seed, "max_draws": 4000})
        # Unconverged fits count too: leaving them out would flatter the sampler.
        fit = Fit(sample_opinion(load_panel(counts, settings), settings, 1))
        facts = {name: fit.summary[name] for name in ("converged", "draws", "cpu_seconds")}
        scores.append(coverage(fit, truth) | facts)
        print(seed, facts, *fit.summary["failures"], flush=True)
    print(pd.DataFrame(scores).agg(["mean", "sem"]).T.round(3))


def gradient(options):
    """The time of a gradient, with its change of variables, at the usual size and ten times it."""
    for countries in 110, 1100:
        size = {"countries": countries, "years": 25, "items": 30, "samples": 9 * countries}
        settings = Opinion(model="ordinal")
        panel = load_panel(simulate(np.random.default_rng(1), **size)[0], settings)
        sampler = Sampler(Density(prepare(panel, settings).target), 2, 1, 1)
        sampler.adapt(1)
        density, z = (
            sampler.density.under(sampler.coordinates),
            np.zeros(len(sampler.density.start)),
        )
        began = time.process_time()
        for _ in range(200):
            density(z)
        print(f"{len(panel.counts):,} rows: {5 * (time.process_time() - began):.2f} ms a gradient")


def large(options):
    counts = simulate(np.random.default_rng(1), **LARGE)[0]
    print(len(counts.drop_duplicates(["country", "year", "item"])), "country-year-items")
    with tempfile.TemporaryDirectory() as folder:
        counts.to_csv(path := Path(folder, "counts.csv"), index=False)
        run = run_surveytao(path, {"model": "ordinal", "anchor": ANCHOR}, 1)
        print(pd.Series(run).drop(["means", "sds"]))


if __name__ == "__main__":
    parts = {
        part.__name__.replace("_", "-"): part
        for part in (held_out, recovery, calibration, gradient, large)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--study", nargs="*", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--model", nargs="*", default=["dcpo", "ordinal"])
    parser.add_argument("--hold-out", nargs="*", default=["questions", "country_years"])
    parser.add_argument("--fold-seed", type=int, default=2029)
    parser.add_argument("--data-sets", type=int, default=10)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
