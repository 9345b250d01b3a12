"""The models of ties: speed beside statnet and ergmx, and recovery of simulated truth.

python benchmarks/ergm.py peers FOLDER [SEEDS]   FOLDER has faux_mesa_high_edges.csv and _nodes.csv
python benchmarks/ergm.py recovery [REPEATS] [MODEL ...]
python benchmarks/ergm.py sizes

Times are CPU seconds. ERGMX names a Python that has ergmx and igraph, and RSCRIPT an Rscript that
has ergm. Each side fits the model and estimates its log-likelihood; ours also checks the fit.
Monte Carlo error is the spread of the estimates between seeds, in standard errors.
"""

import logging
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from surveytao.errors import SurveytaoError
from surveytao.network.api import analyse_network
from tests.network import tie_truths

MESA = (
    "edges + nodefactor('Sex') + nodematch('Grade') + nodematch('Race')"
    " + gwesp(0.25, fixed=TRUE) + gwdegree(0.5, fixed=TRUE)"
)
# Each prints a line for each seed: seconds, the log-likelihood and the coefficients.
ERGMX = """
import time, ergmx, ergmx.datasets
graph = ergmx.datasets.load("faux.mesa.high")
for seed in range(1, {seeds} + 1):
    start = time.process_time()
    fit = ergmx.ergm(graph, "{formula}", seed=seed)
    print(time.process_time() - start, fit.loglik, *fit.coef.values())
"""
STATNET = """
suppressMessages(library(ergm)); data(faux.mesa.high)
for (seed in 1:{seeds}) {{
  set.seed(seed)
  cost <- system.time(fit <- suppressMessages(ergm(faux.mesa.high ~ {formula})))
  cat(cost[1] + cost[2], logLik(fit), coef(fit), "\\n")
}}
"""


def timed(analysis, **settings):
    start = time.process_time()
    result = analyse_network(analysis, **settings)
    return time.process_time() - start, result


def peers(folder, seeds=8):
    files = {name: Path(folder, f"faux_mesa_high_{name}.csv") for name in ("edges", "nodes")}
    errors = np.array(timed("ergm", formula=MESA, **files)[1].summary["standard_errors"])
    rows = {}
    for name, more in ("surveytao", {}), ("surveytao, size 250", {"effective_size": 250}):
        fits = (timed("ergm", formula=MESA, seed=k, **files, **more) for k in range(int(seeds)))
        rows[name] = [[t, r.summary["log_likelihood"], *r.summary["coefficients"]] for t, r in fits]
    for name, variable, flag, code in (
        ("ergmx", "ERGMX", "-c", ERGMX),
        ("statnet", "RSCRIPT", "-e", STATNET),
    ):
        if program := os.environ.get(variable):
            command = [program, flag, code.format(seeds=seeds, formula=MESA)]
            lines = subprocess.run(command, capture_output=True, check=True, text=True).stdout
            rows[name] = np.loadtxt(lines.splitlines())
    print(f"{'':20} seconds  ratio  MC error  log-likelihood (sd)")
    ours = np.mean(rows["surveytao"], axis=0)[0]
    for name, found in rows.items():
        means, sds = np.mean(found, axis=0), np.std(found, axis=0, ddof=1)
        error = np.sqrt(np.mean((sds[2:] / errors) ** 2))
        print(
            f"{name:20} {means[0]:7.2f} {means[0] / ours:6.1f} {error:9.3f}",
            f" {means[1]:.2f} ({sds[1]:.2f})",
        )


def recovery(repeats=40, *names):
    for name in names or ("ergm", "tergm", "stergm", "fergm", "gergm", "latent"):
        rng, tables, sds, failures = np.random.default_rng(1), [], [], 0
        for seed in range(int(repeats)):
            settings, truth = getattr(tie_truths, name)(rng)
            quick = {"fergm": {}, "tergm": {"replicates": 200}}.get(name, {"effective_size": 100})
            try:
                result = analyse_network(name, simulations=0, seed=seed, **settings, **quick)
            except SurveytaoError as error:
                print(error)
                failures += 1
                continue
            tables.append(result.table[["estimate", "se", "q025", "q975"]].to_numpy())
            sds.append(result.summary.get("frailty_sd", result.summary.get("scale", np.nan)))
        estimate, error, low, high = np.transpose(tables, (2, 0, 1))
        table = result.table[["term"]].assign(
            truth=truth,
            mean=estimate.mean(axis=0),
            sd=estimate.std(axis=0, ddof=1),
            se=error.mean(axis=0),
            coverage=((low <= truth) & (truth <= high)).mean(axis=0),
        )
        print(f"{name}: {failures} failures; frailties' sd or scale {np.mean(sds):.2f}")
        print(table.round(2).to_string(index=False), flush=True)


def sizes():
    rng = np.random.default_rng(1)
    sparse = {"formula": "edges + nodematch(team) + gwesp(0.25, fixed=TRUE)"}
    sparse["nodes"] = tie_truths.people(rng, 2000)
    sparse["edges"] = analyse_network("simulate", coefficients=[-7.3, 1, 1.5], **sparse).table
    cases = [
        ("ergm", sparse),
        ("ergm", sparse | {"estimate": "mple"}),
        ("p1", {"matrix": 1 * (rng.random((300, 300)) < 0.05), "directed": True}),
        ("tergm", tie_truths.tergm(rng, 100, 21)[0]),
        ("stergm", tie_truths.stergm(rng, 60, 5)[0]),
        ("fergm", tie_truths.fergm(rng, 300)[0]),
        ("gergm", tie_truths.gergm(rng, 100)[0]),
        ("latent", tie_truths.latent(rng, 150)[0]),
    ]
    for analysis, settings in cases:
        cost, result = timed(analysis, **settings)
        print(f"{analysis:7} {cost:6.1f}  {result.summary['method']}. {result.network}", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    {part.__name__: part for part in (peers, recovery, sizes)}[sys.argv[1]](*sys.argv[2:])
