"""Every network method, writing its files. `--only "network "` keeps the commands alone.

A usual network has 200 nodes. Methods that cost by the pair get ten times the usual pairs.
"""

import numpy as np
import pandas as pd
import yaml

from benchmarks.interfaces import function, rule, verb
from tests.network import spreads, tie_truths
from tests.network.walks import posterior, simulate_walks, write_walks

SIZES = {
    "small": {"nodes": 50, "countries": 30, "latent": 20, "series": 20, "weighted": 15},
    "large": {"nodes": 2000, "countries": 500, "latent": 300, "series": 150, "weighted": 100},
}


def _people(rng, size):
    """Ties between like nodes, a spread over them, and a second network."""
    traits = rng.normal(size=(size, 2))
    ties, others = (spreads.homophilous_ties(rng, traits, 6, pull) for pull in (1, 0.3))
    adopted = spreads.spread(rng, ties, traits[:, 0] / 2 - 3, 12, share=2)
    label = pd.Series(traits[:, 0] > 0).map({True: "a", False: "b"}).mask(rng.random(size) < 0.5)
    nodes = spreads.node_table(traits, year=adopted, team=np.arange(size) % 3, label=label)
    return spreads.edge_table(ties), nodes, spreads.edge_table(others)


def _methods(rng, sizes):
    """Each case's method, the size of its input, and its settings."""
    size = sizes["nodes"]
    edges, nodes, _ = _people(rng, size)
    own, about = {"edges": edges, "nodes": nodes}, f"{size:,} nodes"
    spread = own | {"last_year": 12}
    cascades = pd.DataFrame(
        rng.integers([size // 4, size // 2, 50], size=(20 * size, 3)),
        columns=["id", "policy", "year"],
    )
    closure = "edges + absdiff(x1) + gwesp(0.25, fixed=TRUE)"
    for method, settings in {
        **dict.fromkeys(["build", "census", "describe", "cohesion", "communities", "label"], own),
        "cluster": {"data": nodes[["id", "x1", "x2"]]},
        "mag": own | {"features": "team"},
        "generate": {"size": size, "attributes": 6, "affinity": "0.5,0.3,0.3,0.6"},
        "diffusion": spread,
        "hazard": spread | {"covariates": "x1"},
        "matching": spread | {"covariates": "x1,x2"},
        "netinf": {"adoptions": cascades},
        "friedkin": own | {"outcome": "x1", "covariates": "x2"},
        "lnam": own | {"outcome": "x1", "covariates": "x2"},
        "cug": own,
        "bernoulli": own,
        "ergm": own | {"formula": closure},
        "simulate": {"nodes": nodes, "formula": closure}
        | {"coefficients": f"{np.log(6 / size):.2f},-0.5,0.5"},
    }.items():
        yield method, about, settings
    edges, nodes, others = _people(rng, size := min(size, 600))
    own, about = {"edges": edges, "nodes": nodes}, f"{size:,} nodes"
    pair = own | {"networks": {"other": others}}
    yield "qap", about, pair
    yield "mrqap", about, pair | {"formula": "other + absdiff(x1)"}
    yield "selection", about, spreads.coevolution(rng, 0.3, 0.3, size)
    yield "p1", about, own
    yield "fergm", about, own | {"formula": closure}
    edges, nodes, _ = _people(rng, sizes["latent"])
    yield "latent", f"{len(nodes)} nodes", {"edges": edges, "nodes": nodes}
    waves = spreads.coevolution(rng, 0, 0, sizes["series"], waves=11)["edges"]
    about, terms = f"{sizes['series']} nodes, 10 steps", "edges + gwesp(0.25, fixed=TRUE)"
    yield "tergm", about, {"edges": waves, "formula": f"{terms} + memory"}
    yield "stergm", about, {"edges": waves, "formula": f"Form(~{terms}) + Persist(~edges)"}
    yield "gergm", f"{sizes['weighted']} nodes", tie_truths.gergm(rng, sizes["weighted"])[0]


def _saved(value, path):
    """The settings with each table written to a file, and replaced by its name."""
    if isinstance(value, dict):
        return {k: _saved(x, path.with_name(f"{path.name}-{k}")) for k, x in value.items()}
    if not isinstance(value, pd.DataFrame):
        return value
    value.to_csv(path.with_suffix(".csv"), index=False)
    return f"{path.name}.csv"


def _options(settings):
    for name, value in settings.items():
        if name == "networks":
            yield from (f"--network={layer}={file}" for layer, file in value.items())
        else:
            yield f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")


def _direct(name, size, method, settings):
    yield verb(f"network {name}", size, "network", method, *_options(settings), "--out", "out")
    call = f"surveytao.analyse_network({method!r}, **{settings!r})"
    yield function(f"analyse_network, {name}", size, call)


def cases(folder, scale):
    rng, sizes = np.random.default_rng(20), SIZES[scale]
    (folder / "config").mkdir()
    for method, size, settings in _methods(rng, sizes):
        settings = _saved(settings, folder / method)
        yield from _direct(method, size, method, settings)
        study = {"network": {method: {"analysis": method} | settings}}
        (folder / "config/config.yaml").write_text(yaml.safe_dump(study))
        yield rule(f"rule {method}", size, f"results/network/{method}/summary.json")
    size = f"{sizes['nodes']:,} nodes"
    yield function("read_network", size, "surveytao.read_network('build-edges.csv')")

    truth = simulate_walks(rng, sizes["countries"], 30, blocs=10, correlation=0.7)
    write_walks(folder / "fit", *posterior(rng, truth, 0.5, 0.5, 500))
    size = f"{sizes['countries']} countries, 500 draws"
    for ties in "levels", "comovement":
        yield from _direct(f"build, {ties}", size, "build", {"fit": "fit", "ties": ties})
    yield from _direct("cluster, a fit", size, "cluster", {"fit": "fit"})
