"""Bambi with nutpie on a table of cells, for benchmarks.mrp. It runs in an environment of its own.

python benchmarks/mrp_bambi.py CELLS.csv FORMULA CHAINS DRAWS diag|low_rank
"""

import json
import sys
import time

import arviz as az
import bambi as bmb
import nutpie
import pandas as pd


def main(path, formula, chains, draws, adaptation):
    """The priors are surveytao's. Compiling and the diagnostics are not charged.

    `diag` is nutpie as it comes, and `low_rank` nutpie tuned for correlated parameters.
    """
    sd = bmb.Prior("HalfNormal", sigma=1)
    priors = {
        "Intercept": bmb.Prior("Normal", mu=0, sigma=5),
        "common": bmb.Prior("Normal", mu=0, sigma=2.5),
        "group_specific": bmb.Prior("Normal", mu=0, sigma=sd),
    }
    began = time.process_time()
    model = bmb.Model(formula, pd.read_csv(path), family="binomial", priors=priors)
    model.build()
    graph = model.backend.model
    names = [v.name for v in graph.unobserved_RVs if v.name != "p" and "offset" not in v.name]
    compiled = nutpie.compile_pymc_model(graph, var_names=names)
    built = time.process_time()
    tree = nutpie.sample(
        compiled,
        draws=int(draws),
        chains=int(chains),
        cores=1,
        seed=1,
        adaptation=adaptation,
        target_accept=0.8 if adaptation == "diag" else 0.9,
        progress_bar=False,
    )
    seconds = time.process_time() - built
    summary = az.summary(tree, var_names=names, round_to="none")
    sds = summary["mean"][summary.index.str.endswith("_sigma")]
    figures = {
        "chain": int(chains),
        "draw": int(draws),
        "cpu_seconds": seconds,
        "compiling": built - began,
        "gradients_a_draw": float(tree["sample_stats"]["n_steps"].mean()),
        "divergences": int(tree["sample_stats"]["diverging"].sum()),
        "max_rhat": summary["r_hat"].max(),
        "min_ess_bulk": summary["ess_bulk"].min(),
    }
    print(json.dumps([figures, sds.round(3).to_dict()]))


if __name__ == "__main__":
    main(*sys.argv[1:])
