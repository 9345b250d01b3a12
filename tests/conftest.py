from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import settings
from scipy.special import expit

from surveytao.cli.main import main

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Files that fit models start first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: {"study": 0, "opinion": 1}.get(item.path.parent.name, 2))


@pytest.fixture(scope="session", autouse=True)
def private_download_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SURVEYTAO_CACHE", str(tmp_path_factory.mktemp("downloads")))
        yield


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared(root):
    """Other people's data and reference answers, which may not be redistributed."""
    folder = root.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return folder


@pytest.fixture
def cli():
    """Run a verb. An exception that would show a traceback fails the test."""

    def run(*arguments):
        return CliRunner().invoke(main, [str(word) for word in arguments], catch_exceptions=False)

    return run


@pytest.fixture
def write(tmp_path):
    def write(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture(scope="session")
def small_counts():
    """Six countries and two items over ten years, with two years missing."""
    rng = np.random.default_rng(5)
    rows = []
    for country in "Chile", "Ghana", "Japan", "Namibia", "Norway", "Peru":
        theta = rng.normal(1, 0.8) + rng.normal(0, 0.2, 10).cumsum()
        for t in 0, 1, 2, 5, 6, 7, 8, 9:
            for item, beta in ("trust4", [-0.2, 1, 2]), ("vote3", [0.3, 1.4]):
                above = expit(theta[t] - np.array(beta) + rng.normal(0, 0.15))
                n = rng.multinomial(rng.integers(300, 500), -np.diff([1, *above, 0]))
                rows += [(country, 2000 + t, item, r + 1, count) for r, count in enumerate(n)]
    return pd.DataFrame(rows, columns=["country", "year", "item", "r", "n"])
