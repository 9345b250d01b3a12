"""`fit`, `crossvalidate` and `diagnose`, on counts simulated from `ordinal`."""

import numpy as np

from benchmarks.interfaces import function, rule, verb
from benchmarks.ordinal_simulation import simulate

# The large panel has ten times the small one's rows and countries.
SIZES = {
    "small": {"countries": 12, "years": 15, "items": 6, "samples": 100},
    "large": {"countries": 120, "years": 15, "items": 20, "samples": 1000},
}
CONFIG = "opinion:\n  simulated:\n    data: counts.csv\n    crossvalidate: {folds: 10}\n"


def cases(folder, scale):
    counts = simulate(np.random.default_rng(2028), **SIZES[scale])[0]
    counts.to_csv(folder / "counts.csv", index=False)
    (folder / "config").mkdir()
    (folder / "config/config.yaml").write_text(CONFIG)
    size = f"{len(counts):,} rows"
    for model in "dcpo", "ordinal":
        yield verb(f"fit {model}", size, "fit", "counts.csv", "--model", model, "--out", "fit")
    yield verb("diagnose", size, "diagnose", "fit/posterior.nc")
    yield function("fit", size, "surveytao.fit('counts.csv').estimates")
    yield verb("crossvalidate", size, "crossvalidate", "counts.csv")
    yield rule("run opinion, with its folds", size, "opinion")
