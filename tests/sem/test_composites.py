"""Figures are lavaan 0.7-2's, with composites = FALSE."""

import numpy as np
import pytest

from surveytao import InputError, fit_sem
from tests.sem.simulated_surveys import simulate_causes

DATA = simulate_causes()
MODEL = "f =~ q1 + q3 + q4\nc <~ female + age + w\nf ~ c\ntrust ~ c + f"


def test_weights_errors_and_scores():
    result = fit_sem(MODEL, DATA)
    weights = result.parameters.query("op == '<~'")
    np.testing.assert_allclose(weights.est, [1, 0.03528, -0.08744], atol=1e-5)
    np.testing.assert_allclose(weights.se, [0, 0.00656, 0.04459], atol=1e-5)
    scores = result.scores().c
    assert np.ptp(scores - DATA[weights.rhs].to_numpy() @ weights.est) < 1e-9
    assert "Composite weights" in str(result)
    assert result.modification_indices.query("lhs == 'c' or (op == '~~' and rhs == 'c')").empty


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [3.795456, 10, 12]),
        ({"estimator": "MLR", "group": "country"}, [14.7055, 20, 32]),
        ({"ordered": "q1,q3,q4"}, [2.071273, 10, 22]),
    ],
)
def test_fit(settings, expected):
    fit = fit_sem(MODEL, DATA, **settings).fit
    assert [fit["chisq"], fit["df"], fit["npar"]] == pytest.approx(expected, abs=1e-4)


def test_weights_may_be_equal_across_groups():
    assert fit_sem(MODEL, DATA, group="country", equal="composite.weights").fit["df"] == 22


def test_a_growth_model_gives_a_composite_no_mean_of_its_own():
    model = "c <~ female + age\ni =~ 1*q1 + 1*q2 + 1*q3\ns =~ 0*q1 + 1*q2 + 2*q3\ni + s ~ c"
    means = fit_sem(model, DATA, growth=True).parameters.query("op == '~1'").set_index("lhs")
    assert means.free[["i", "s", "c"]].tolist() == [True, True, False]


def test_a_composite_that_cannot_be_fitted_is_explained():
    with pytest.raises(InputError, match="line 2: c explains nothing"):
        fit_sem("f =~ q1 + q3 + q4\nc <~ female + age", DATA)
    with pytest.raises(InputError, match="2SLS takes no composites"):
        fit_sem(MODEL, DATA, estimator="2SLS")
