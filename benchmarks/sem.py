"""Time structural equation models and a 40-country invariance sequence beside lavaan.

python benchmarks/sem.py [--rscript PATH] [--only NAME] [--countries 40]

Run it from the checkout, with OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1. Figures are CPU seconds
for estimates, errors, the standardised solution and fit indices, from data in memory: the median of
several runs, or one run of a sequence. `command` is a whole process that reads a file. lavaan's
sequences take most of the time; `--only single` skips them, and its WLSMV sequence runs only with
`--only WLSMV`.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from surveytao.sem.api import fit_sem, invariance

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.sem.simulated_surveys import CUTS, factor_model, simulate_clusters, simulate_countries

R_SCRIPT = """
suppressMessages(library(lavaan))
job <- jsonlite::fromJSON("job.json"); d <- read.csv("data.csv")
if (!is.null(job$options$bootstrap)) job$options$se <- "bootstrap"
if (!is.null(n <- job$options$bollen_stine)) job$options <- list(test="bollen.stine", bootstrap=n)
fit <- function(...) do.call("sem", c(list(job$model, data = d, ...), job$options))
single <- function() { f <- fit(); parameterEstimates(f, standardized = TRUE); fitMeasures(f) }
sequence <- function() {
  equal <- c(if (isTRUE(job$options$ordered)) "thresholds", "loadings", "intercepts", "residuals")
  fits <- lapply(0:length(equal), function(k) fit(group.equal = if (k) equal[1:k] else ""))
  for (k in seq_along(equal)) lavTestLRT(fits[[k]], fits[[k + 1]])
  scaled <- if (length(job$options) > 1) "chisq.scaled"
  tail(lapply(fits, fitMeasures, c("chisq", scaled, "cfi", "rmsea", "srmr")), 1)[[1]]
}
seconds <- replicate(job$runs, sum(system.time(m <<- suppressWarnings(get(job$task)()))[1:2]))
cat(median(seconds), m[[if ("chisq.scaled" %in% names(m)) "chisq.scaled" else "chisq"]])
"""
R_COMMAND = """
suppressMessages(library(lavaan)); f <- sem(readLines("model.txt"), read.csv("data.csv"))
print(parameterEstimates(f, standardized = TRUE)); print(fitMeasures(f))
"""


def single_cases() -> dict[str, tuple[str, pd.DataFrame, dict]]:
    small, large = simulate_countries(2, 150, 3, 3), simulate_countries(1, 3000, 5, 5)
    gappy = large.drop(columns="country")
    gappy = gappy.mask(np.random.default_rng(2).random(gappy.shape) < 0.01)
    nine, big = factor_model(3, 3), factor_model(5, 5)
    levels = "level: 1\nw =~ q1 + q2 + q3 + q4\nw ~ x\nlevel: 2\nb =~ q1 + q2 + q3 + q4\nb ~ z"
    return {
        "CFA, 9 items, 300 rows": (nine, small, {}),
        "SEM, 9 items": (nine + "\nf2 ~ a*f1\nf3 ~ b*f2 + f1\nab := a*b", small, {}),
        "two groups, MLM": (nine, small, {"group": "country", "estimator": "MLM"}),
        "2SLS, 9 items": (nine, small, {"estimator": "IV"}),
        "CFA, 25 items, 3,000 rows": (big, large, {}),
        "MLR, 25 items": (big, large, {"estimator": "MLR"}),
        "FIML, 25 items": (big, gappy, {"missing": "ml"}),
        "WLSMV, 25 items": (big, simulate_countries(1, 3000, 5, 5, cuts=CUTS), {"ordered": True}),
        "two levels, 200 clusters": (levels, simulate_clusters(200), {"cluster": "cluster"}),
        "MLR, 12 items, 200,000 rows": (
            factor_model(3, 4),
            simulate_countries(1, 200_000, 3, 4),
            {"estimator": "MLR"},
        ),
    }


def timed(task: Callable[[], float], runs: int) -> tuple[float, float]:
    seconds = []
    for _ in range(runs):
        start, chisq = time.process_time(), task()
        seconds.append(time.process_time() - start)
    return statistics.median(seconds), chisq


def fit_single(model: str, data: pd.DataFrame, options: dict) -> float:
    result = fit_sem(model, data, **options)
    assert len(result.parameters)
    return result.fit.get("chisq.scaled", result.fit["chisq"])


def fit_sequence(model: str, data: pd.DataFrame, options: dict, search: bool = False) -> float:
    result = invariance(model, data, search=search, **options)
    return result.table.set_index("model").chisq["strict"]


def process_seconds(command: list, folder: Path) -> tuple[float, str]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    cached = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # as an installed package is
    done = subprocess.run(
        command, cwd=folder, env=cached, check=True, capture_output=True, text=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2]), done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", type=Path)
    parser.add_argument("--only", choices=["single", "bootstrap", "command", "ML", "MLR", "WLSMV"])
    parser.add_argument("--countries", type=int, default=40)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run(arguments, Path(scratch))


def run(arguments: argparse.Namespace, folder: Path) -> None:
    def compare(name: str, task: str, case: tuple[str, pd.DataFrame, dict], runs: int) -> None:
        ours, chisq = timed(partial(fit_single if task == "single" else fit_sequence, *case), runs)
        line = f"{name:32} {ours:8.3f} s  chisq {chisq:10.3f}"
        if arguments.rscript and (arguments.only or name != "sequence, WLSMV"):
            case[1].to_csv(folder / "data.csv", index=False)
            job = {"model": case[0], "options": case[2], "runs": runs, "task": task}
            (folder / "job.json").write_text(json.dumps(job))
            (folder / "job.R").write_text(R_SCRIPT)
            theirs, chisq = map(
                float, process_seconds([arguments.rscript, "job.R"], folder)[1].split()
            )
            line += f"   lavaan {theirs:8.3f} s  chisq {chisq:10.3f}   {theirs / ours:6.1f}x"
        print(line, flush=True)

    if arguments.only in (None, "single"):
        for name, case in single_cases().items():
            compare(name, "single", case, 7 if len(case[1]) < 1000 else 3)
    if arguments.only in (None, "bootstrap"):
        case = factor_model(3, 3), simulate_countries(2, 150, 3, 3), {"bootstrap": 1000}
        compare("bootstrap of 1,000, 9 items", "single", case, 1)
        compare("Bollen-Stine test of 1,000", "single", (*case[:2], {"bollen_stine": 1000}), 1)
    if arguments.only in (None, "command"):
        (folder / "model.txt").write_text(factor_model(3, 3))
        (folder / "command.R").write_text(R_COMMAND)
        verb = "sem", "model.txt", "--data", "data.csv", "--json"
        commands = {"ours": [sys.executable, "-m", "surveytao", *verb]}
        commands |= {"lavaan": [arguments.rscript, "command.R"]} if arguments.rscript else {}
        for size in 300, 200_000:
            simulate_countries(1, size, 3, 3).round(4).to_csv(folder / "data.csv", index=False)
            for who, command in commands.items():
                seconds = statistics.median(process_seconds(command, folder)[0] for _ in range(5))
                print(f"{f'command, {size:,} rows, {who}':32} {seconds:8.3f} s", flush=True)
    faults = {"loadings": [(3, 2, -0.4), (9, 7, 0.3)], "shifts": [(2, 4, 0.4), (5, 11, -0.5)]}
    ordinal = {"ordered": True, "parameterization": "theta"}
    for name, options in ("ML", {}), ("MLR", {"estimator": "MLR"}), ("WLSMV", ordinal):
        if arguments.only in (None, name):
            cuts = CUTS if name == "WLSMV" else None
            data = simulate_countries(arguments.countries, 1500, 3, 4, cuts=cuts, **faults)
            case = factor_model(3, 4), data, {"group": "country", **options}
            compare(f"sequence, {name}", "sequence", case, 1)
            seconds = timed(partial(fit_sequence, *case, search=True), 1)[0]
            print(f"{'  with the search for pairs':32} {seconds:8.3f} s", flush=True)


if __name__ == "__main__":
    main()
