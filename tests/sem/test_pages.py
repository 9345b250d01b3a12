import numpy as np
import pyreadstat
import pytest

from tests.sem.pages import blocks, run_page
from tests.sem.simulated_surveys import CUTS, factor_model, simulate_countries


@pytest.fixture
def run(root, cli, tmp_path, monkeypatch):
    """The pages' survey is `table`, and its files."""
    monkeypatch.chdir(tmp_path)

    def run(page, table, model=None):
        table = table.assign(w=np.arange(len(table)) % 3 + 1.0, age=np.arange(len(table)) % 61)
        table.to_csv("survey.csv", index=False)
        pyreadstat.write_sav(table, "survey.sav")
        table.cov(numeric_only=True).to_csv("covariances.csv")
        model = model or next(code for kind, code in blocks(root, page) if kind == "text")
        (tmp_path / "model.txt").write_text(model)
        return run_page(root, page, cli, monkeypatch, table=table)

    return run


def test_sem(run):
    names = ["parliament", "courts", "police", "say", "understand", "influence", "country"]
    found = run("sem", simulate_countries(2, 200, 2, 3).set_axis(names, axis=1))
    assert found["result"].admissible


def test_from_lavaan(run):
    found = run("from-lavaan", simulate_countries(2, 200, 2, 3, cuts=CUTS))
    assert found["test"].summary["df"] == 4


def test_invariance(run):
    found = run(
        "invariance",
        simulate_countries(3, 300, cuts=CUTS, shifts=[(2, 4, 0.7)]),
        factor_model(1, 6),
    )
    assert found["result"].levels["scalar"] == "partial"


def test_dimensions(run):
    found = run("dimensions", simulate_countries(1, 400, 3, 4, cuts=CUTS), "none")
    assert found["result"].summary["admissible"]


def test_alignment(run):
    found = run("alignment", simulate_countries(3, 300), factor_model(1, 6))
    np.testing.assert_allclose(found["aligned"].means, [0, 0.5, -0.25], atol=0.03)
