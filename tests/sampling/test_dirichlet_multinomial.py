import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, gammaln
from scipy.stats import dirichlet_multinomial

from surveytao.sampling.dirichlet_multinomial import ordered_dirichlet_multinomial_kernel as kernel

# Two questions of an item with four responses, and one of an item with two.
QUESTION = np.repeat([0, 1, 2], [4, 2, 4])
CUT = np.array([0, 1, 2, -1, 3, -1, 0, 1, 2, -1])


def case(seed):
    rng = np.random.default_rng(seed)
    threshold = np.r_[rng.lognormal(-0.5, 0.7, 3).cumsum() - 1, rng.normal()]
    parameters = [rng.normal(0, 2, 3), rng.lognormal(0, 0.3, 3), threshold, rng.lognormal(4, 2, 3)]
    y = rng.integers(0, 900, 10) * (rng.random(10) < 0.8)
    return parameters, (QUESTION, CUT, y.astype(float), np.bincount(QUESTION, y))


@given(st.integers(0, 10_000))
def test_the_value_is_scipys_and_the_gradient_is_its_slope(seed):
    parameters, data = case(seed)
    (location, slope, threshold, phi), y = parameters, data[2]
    expected = 0
    for j in range(3):
        rows = j == QUESTION
        share = -np.diff([1, *expit((location[j] - threshold[CUT[rows][:-1]]) * slope[j]), 0])
        expected += dirichlet_multinomial.logpmf(y[rows], phi[j] * share, y[rows].sum())
        expected -= gammaln(y[rows].sum() + 1) - gammaln(y[rows] + 1).sum()
    value, *gradients = kernel(*parameters, *data)
    assert value == pytest.approx(expected, rel=1e-7, abs=1e-6)

    for values, gradient in zip(parameters, gradients, strict=True):
        for k, at in enumerate(values.copy()):
            step, ends = 1e-5 * max(abs(at), 1), []
            for values[k] in at + step, at - step:
                ends.append(kernel(*parameters, *data)[0])
            values[k] = at
            assert gradient[k] == pytest.approx(
                (ends[0] - ends[1]) / (2 * step), rel=1e-4, abs=1e-4
            )


def test_a_blank_question_says_nothing_and_a_wild_point_is_refused():
    parameters, (question, cut, y, n) = case(1)
    assert not any(np.any(part) for part in kernel(*parameters, question, cut, 0 * y, 0 * n))
    parameters[3][0] = 1e9
    assert kernel(*parameters, question, cut, y, n)[0] == -np.inf
