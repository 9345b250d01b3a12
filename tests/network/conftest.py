import json

import numpy as np
import pandas as pd
import pytest

from surveytao.network.graph import Network
from tests.network.walks import posterior, simulate_walks, write_walks

COUNTRIES = {
    "Argentina": "ARG", "Bolivia": "BOL", "Brazil": "BRA", "Chile": "CHL", "Ecuador": "ECU",
    "France": "FRA", "Japan": "JPN", "Namibia": "NAM", "Norway": "NOR", "Peru": "PER",
    "Spain": "ESP", "Sweden": "SWE",
}  # fmt: skip


@pytest.fixture(scope="session")
def data(shared):
    return shared / "data/networks"


@pytest.fixture(scope="session")
def reference(shared):
    folder = shared / "reference/networks"
    return lambda case: json.loads((folder / f"{case}.json").read_bytes())["result"]


@pytest.fixture(scope="session")
def fit(tmp_path_factory):
    """Twelve countries, of which every third moves with the others."""
    rng = np.random.default_rng(3)
    truth = simulate_walks(rng, 12, 30, blocs=3, correlation=0.95)
    draws, is_observed = posterior(rng, truth, 0.85, 0.2, 60)
    return write_walks(tmp_path_factory.mktemp("fits") / "fit", draws, is_observed, COUNTRIES)


@pytest.fixture
def random_network():
    def draw(size, ties, is_directed=False, seed=0, **attributes):
        ends = np.random.default_rng(seed).integers(size, size=(2, ties))
        nodes = pd.DataFrame({"id": range(1, size + 1)} | attributes)
        return Network.from_pairs(nodes, *ends, None, is_directed)

    return draw
