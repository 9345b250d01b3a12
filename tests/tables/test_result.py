import pandas as pd
import pytest

import surveytao
from surveytao.tables.result import Result
from tests.sem.simulated_surveys import simulate_causes


class Plain(Result):
    _optional = ("means",)

    def __init__(self, *names):
        self.tables, self.summary = {name: pd.DataFrame({"a": [1]}) for name in names}, {}


def test_an_earlier_results_table_is_removed_and_a_users_is_not(tmp_path):
    (tmp_path / "means.csv").write_text("mine")
    Plain("main").write(tmp_path)
    assert (tmp_path / "means.csv").read_text() == "mine"
    Plain("main", "means").write(tmp_path / "out")
    Plain("main").write(tmp_path / "out")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"main.csv", "summary.json"}


@pytest.mark.parametrize(
    ("name", "analyse"),
    [
        ("scores.csv", lambda path, out: surveytao.irt(path, items="q1,q3,q4", out=out)),
        ("residuals.csv", lambda path, out: surveytao.fit_sem("trust ~ age", path, out=out)),
        (
            "shares.csv",
            lambda path, out: surveytao.fit_mrp(
                path, pd.DataFrame({"female": [0, 1], "n": [5, 6]}), "voted ~ female", out=out
            ),
        ),
    ],
)
def test_results_never_replace_their_input(tmp_path, name, analyse):
    simulate_causes().to_csv(path := tmp_path / name, index=False)
    before = path.read_bytes()
    with pytest.raises(surveytao.InputError, match="the results would replace it"):
        analyse(str(path), tmp_path)
    assert path.read_bytes() == before
