"""MRP against Bambi, against a known population and simulated truth, and at full size.

python -m benchmarks.mrp race FOLDER [--bambi PYTHON] [--chains 2] [--draws 1000] [--seeds 1]
python -m benchmarks.mrp lucy FOLDER [--samples 30]
python -m benchmarks.mrp coverage [--samples 10]
python -m benchmarks.mrp million

FOLDER holds the megapoll, dgo's data and lucy.csv. PYTHON has Bambi and nutpie.
"""

import argparse
import json
import logging
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import surveytao
from benchmarks.judging import print_recoveries, recovery
from benchmarks.mrp_data import cces, megapoll, simulate


def _cells_for_bambi(fit):
    """Bambi too gets binomial cells, and standardised predictors."""
    respondents, spec = fit.problem.respondents, fit.problem.spec
    people = respondents.frame[spec.variables].assign(y=respondents.outcome.rows["y"])
    for name in spec.in_columns:
        people[name] = (people[name] - people[name].mean()) / people[name].std()
    people[spec.factors] = "level " + people[spec.factors].astype(str)
    cells = people.groupby(spec.variables, as_index=False)["y"].agg(["sum", "size"])
    return cells.rename(columns={"sum": "yes", "size": "asked"}).astype({"yes": int})


def race(options):
    """surveytao pays for reading, building, sampling and post-stratifying, once it has compiled."""
    for name, arguments in [("megapoll", megapoll(options.folder)), ("CCES", cces(options.folder))]:
        if name == "megapoll":
            surveytao.fit_mrp(**arguments)
        runs = {}
        for seed in range(1, options.seeds + 1):
            began = time.process_time()
            fit = surveytao.fit_mrp(**arguments, seed=seed, cores=1)
            assert len(fit.estimates)
            statistics = fit.posterior["sample_stats"]
            runs[f"surveytao {seed}"] = {
                **statistics.sizes,
                "cpu_seconds": time.process_time() - began,
                "gradients_a_draw": float(statistics["n_steps"].mean()),
                **{key: fit.summary[key] for key in ("divergences", "max_rhat", "min_ess_bulk")},
            }
        print(name, fit.parameters.round(3), sep="\n")
        for adaptation in ("diag", "low_rank") if options.bambi else ():
            formula = "p(yes, asked) ~" + arguments["formula"].partition("~")[2]
            with tempfile.TemporaryDirectory() as folder:
                _cells_for_bambi(fit).to_csv(path := Path(folder, "cells.csv"), index=False)
                script = Path(__file__).with_name("mrp_bambi.py")
                command = [options.bambi, "-P", script, path, formula, options.chains]
                command += [options.draws, adaptation]
                output = subprocess.check_output(list(map(str, command)))
            runs[f"Bambi {adaptation}"], sds = json.loads(output.splitlines()[-1])
            print(sds)
        table = pd.DataFrame(runs).T
        table["ess_per_cpu_second"] = table["min_ess_bulk"] / table["cpu_seconds"]
        print(table.round(3).to_string(), flush=True)


def lucy(options):
    """Simple random samples of the firms, scored against all of them."""
    firms = pd.read_csv(options.folder / "lucy.csv")
    census = firms.value_counts(["Zone", "Level"]).reset_index()
    truth, errors = firms.groupby("Zone")["Income"].mean().to_numpy(), []
    for size in 1000, 200:
        for seed in range(options.samples):
            sample = firms.sample(size, random_state=seed)
            fit = surveytao.fit_mrp(
                sample, census, "Income ~ Level + (1 | Zone)", by="Zone", seed=seed
            )
            squares = fit.estimates[["mean", "raw_mean"]].sub(truth, axis=0).pow(2).mean()
            errors.append({"size": size, **squares, "wins": squares["mean"] < squares["raw_mean"]})
    table = pd.DataFrame(errors).groupby("size").mean()
    print(table.pow([0.5, 0.5, 1]).round(2))


def coverage(options):
    scores = []
    for seed in range(options.samples):
        survey, census, areas, truth = simulate(np.random.default_rng(seed), 4000, 60)
        for outcome in "yes", "scale", "score":
            formula = f"{outcome} ~ wealth + sex + rw(age) + (1 | education) + (1 | area)"
            table = surveytao.fit_mrp(
                survey, census, formula, by="area", predictors=areas
            ).estimates
            raw = (table["raw_mean"] - truth[outcome]).abs().mean()
            scores.append({"of": outcome, **recovery(table, truth[outcome]), "raw_mae": raw})
    print_recoveries(scores)


def million(_):
    """The command, on files, in a process of its own."""
    survey, census, areas, truth = simulate(np.random.default_rng(1), 1_000_000, 2_000)
    with tempfile.TemporaryDirectory() as folder:
        for name, table in {"survey": survey, "census": census, "areas": areas}.items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        sizes = f"{len(survey):,} respondents, {len(census):,} census cells"
        del survey
        command = "mrp survey.csv --census census.csv --predictors areas.csv --by area --out out"
        formula = "yes ~ wealth + sex + rw(age) + (1 | education) + (1 | area)"
        arguments = [sys.executable, "-m", "surveytao", *command.split(), "--formula", formula]
        subprocess.run(arguments, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        scores = recovery(pd.read_csv(Path(folder, "out/estimates.csv")), truth["yes"])
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{sizes}: {used.ru_utime + used.ru_stime:.0f} CPU seconds,", end=" ")
    print(f"peak {used.ru_maxrss / 1024:.0f} MB", scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    tasks = {task.__name__: task for task in (race, lucy, coverage, million)}
    parser.add_argument("task", choices=tasks)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--bambi")
    for name, default in {"chains": 2, "draws": 1000, "seeds": 1, "samples": 10}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    logging.getLogger("surveytao").setLevel(logging.ERROR)
    tasks[options.task](options)


if __name__ == "__main__":
    main()
