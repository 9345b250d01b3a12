"""CPU seconds of the network analyses, beside igraph and networkx.

python benchmarks/network.py [draws] [million] [small] [calibration]

Each side starts from the same file, so reading counts. networkx is used if it is installed, and
R's sna if RSCRIPT names an Rscript that has it.
"""

import logging
import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import igraph
import numpy as np
import pandas as pd
import sklearn.linear_model  # noqa: F401  (so that no timing includes its import)

sys.path.insert(0, str(Path(__file__).parents[1]))
from surveytao.network.api import analyse_network
from tests.network.walks import posterior, simulate_walks, write_walks

if has_networkx := bool(find_spec("networkx")):
    import networkx as nx


def timed(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def row(task, ours, **peers):
    own = timed(ours)
    others = {
        name: timed(work) for name, work in peers.items() if has_networkx or name != "networkx"
    }
    beside = "".join(f"  {name} {cost:.2f} ({cost / own:.1f}x)" for name, cost in others.items())
    print(f"{task:44} {own:6.2f}{beside}", flush=True)


def plain_loop(fit):
    """What a user would write with igraph, for the same tables as `build` gives for levels."""
    draws = pd.read_parquet(fit / "draws.parquet")
    draws = draws[draws["year"] == draws.groupby("country")["year"].transform("max")]
    levels = draws.pivot(index="draw", columns="country", values="opinion").to_numpy()
    gaps = abs(levels[:, :, None] - levels[:, None, :])
    np.quantile(gaps, [0.1, 0.9], axis=0)
    together, rows = 0, []
    for tied in gaps < np.quantile(gaps.mean(axis=0), 0.1):
        graph = igraph.Graph(len(tied), np.argwhere(np.triu(tied, 1)).tolist())
        groups = graph.community_leiden("modularity")
        together += np.equal.outer(groups.membership, groups.membership)
        rows.append(
            [graph.transitivity_undirected(), graph.average_path_length(), groups.modularity]
        )
        rows.append([len(graph.connected_components()), graph.degree()])


def draws(folder):
    rng = np.random.default_rng(1)
    truth = simulate_walks(rng, 200, 40, blocs=10, correlation=0.7)
    fit = write_walks(folder / "fit", *posterior(rng, truth, 0.5, 0.5, 500))
    print("200 countries, 40 years, 500 draws")
    row("build, levels", lambda: analyse_network("build", fit=fit), igraph=lambda: plain_loop(fit))
    row("build, comovement", lambda: analyse_network("build", fit=fit, ties="comovement"))
    row("cluster, ward", lambda: analyse_network("cluster", fit=fit, draws=500))


def read_igraph(path, directed=False):
    return igraph.Graph.DataFrame(pd.read_csv(path), directed)


def read_networkx(path, directed=False):
    return nx.from_pandas_edgelist(pd.read_csv(path), create_using=nx.DiGraph if directed else None)


def million(folder):
    made, edges, nodes = [], folder / "edges.csv", folder / "nodes.csv"
    settings = {"size": 131_072, "attributes": 11, "affinity": "0.55,0.28,0.28,0.65"}
    row("generate", lambda: made.append(analyse_network("generate", **settings)))
    network = made[0].network
    print(network)
    ends = np.random.default_rng(1).permuted(made[0].table.to_numpy(), axis=1)
    pd.DataFrame(ends, columns=["source", "target"]).to_csv(edges, index=False)
    network.nodes.assign(label=network.nodes["a1"].where(network.ids % 2 == 0)).to_csv(
        nodes, index=False
    )

    def ours(analysis, **more):
        return lambda: analyse_network(analysis, edges, **more)

    row(
        "census",
        ours("census", directed=True),
        igraph=lambda: read_igraph(edges, True).triad_census(),
    )
    row(
        "cores",
        ours("communities", method="cores"),
        igraph=lambda: read_igraph(edges).coreness(),
        networkx=lambda: nx.core_number(read_networkx(edges)),
    )
    row(
        "leiden",
        ours("communities"),
        igraph=lambda: read_igraph(edges).community_leiden("modularity"),
    )
    row("describe, with sampled paths", ours("describe"))
    row("cohesion, without blocks", ours("cohesion", blocks=False))
    for method in "relational", "iterative", "belief":
        row(f"label, {method}, with 5 folds", ours("label", nodes=nodes, method=method))
    row(
        "mag, 8 features",
        ours("mag", nodes=nodes, features=list(network.nodes)[1:9], simulations=0),
    )


def small(folder):
    edges, rng = folder / "small.csv", np.random.default_rng(1)

    def write(size, ties):
        pairs = pd.DataFrame(rng.integers(size, size=(ties, 2)), columns=["source", "target"])
        pairs.query("source != target").drop_duplicates().to_csv(edges, index=False)

    write(500, 15_000)
    analyse_network("communities", edges)  # imports are not timed, on either side
    row(
        "census, 500 nodes and 14,500 ties",
        lambda: analyse_network("census", edges, directed=True),
        igraph=lambda: read_igraph(edges, True).triad_census(),
        networkx=lambda: nx.triadic_census(read_networkx(edges, True)),
    )
    if rscript := os.environ.get("RSCRIPT"):
        code = (
            f"cat(system.time({{e = as.matrix(read.csv('{edges}')) + 1; A = matrix(0, 500, 500);"
            "A[e] = 1; sna::triad.census(A)})[1])"
        )
        done = subprocess.run(
            [rscript, "-e", f"library(sna); {code}"], capture_output=True, check=True
        )
        print(f"{'':53}sna {float(done.stdout):.2f}")
    write(100, 300)
    row(
        "girvan-newman, 100 nodes and 290 ties",
        lambda: analyse_network("communities", edges, method="girvan-newman"),
        igraph=lambda: read_igraph(edges).community_edge_betweenness().as_clustering(),
        networkx=lambda: list(nx.community.girvan_newman(read_networkx(edges))),
    )


def calibration(folder):
    print("Shares of judged pairs declared to co-move; 100 countries, 30 years, correlation 0.9")
    print("years seen  noise  judged  independent  planted")
    for share, noise in (0.25, 0.1), (0.5, 0.1), (0.5, 0.7), (1, 0.1), (1, 0.7), (1, 1.5):
        rng, found = np.random.default_rng(1), []
        for blocs in 0, 10:
            truth = simulate_walks(rng, 100, 30, blocs, 0.9)
            fit = write_walks(
                folder / f"{share}-{noise}-{blocs}", *posterior(rng, truth, share, noise, 100)
            )
            found.append(analyse_network("build", fit=fit, ties="comovement").table)
        planted = found[1]["tie"][found[1]["source"].str[-1] == found[1]["target"].str[-1]]
        figures = len(found[0]) / 4950, found[0]["tie"].mean(), planted.mean()
        print(f"{share:10.0%} {noise:6}", *(f"{x:9.1%}" for x in figures))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        for part in draws, million, small, calibration:
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(Path(scratch))
