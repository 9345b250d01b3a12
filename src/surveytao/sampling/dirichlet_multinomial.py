"""The fused likelihood of ordered responses: a Dirichlet-multinomial with a logistic link."""

import math

import numpy as np
from pytensor.graph import Variable
from pytensor.tensor import TensorVariable

from surveytao.arrays import Floats, Ints
from surveytao.sampling.beta_binomial import MAX_PHI, MIN_PHI
from surveytao.sampling.fused import FusedLogDensity
from surveytao.sampling.special import compiled, exp, gamma_terms, log

_MAX_LOGIT = 60.0
MIN_SHARE = 1e-12  # added to every expected share, so that none rounds to zero


@compiled
def _logistic(logit: Floats) -> Floats:
    above = np.empty(len(logit))
    for i in range(len(logit)):
        above[i] = 1 / (1 + exp(-min(max(logit[i], -_MAX_LOGIT), _MAX_LOGIT)))
    return above


@compiled
def _rising(a: Floats, y: Floats) -> tuple[Floats, Floats]:
    """lgamma(a + y) - lgamma(a), and its slope in a."""
    value, slope = np.empty(len(y)), np.empty(len(y))
    for i in range(len(y)):
        g_a, p_a, psi_a = gamma_terms(a[i])
        g_ay, p_ay, psi_ay = gamma_terms(a[i] + y[i])
        value[i], slope[i] = g_ay - g_a + log(p_a / p_ay), psi_ay - psi_a
    return value, slope


@compiled
def ordered_dirichlet_multinomial_kernel(
    location: Floats,
    slope: Floats,
    threshold: Floats,
    phi: Floats,
    question: Ints,
    cut: Ints,
    y: Floats,
    n: Floats,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    rows, in_range = len(y), True
    # A row's logit is that of the cut above its response; the highest response has none.
    logit, share, row_phi = np.empty(rows), np.empty(rows), np.empty(rows)
    for i in range(rows):
        j = np.uint64(question[i])  # unsigned indices spare numba's test for negative ones
        distance = location[j] - threshold[np.uint64(max(cut[i], 0))]
        logit[i], row_phi[i] = distance * slope[j], phi[j]
        in_range &= (abs(logit[i]) < math.inf) & (MIN_PHI <= phi[j] <= MAX_PHI)
    above, before = _logistic(logit), 1.0
    for i in range(rows):
        above[i] *= cut[i] >= 0
        share[i] = max(before - above[i], 0.0) + MIN_SHARE
        before = above[i] if cut[i] >= 0 else 1.0

    each, by_each = _rising(share * row_phi, y)
    total, by_total = _rising(phi, n)
    by_location, by_slope, by_phi = np.zeros(len(n)), np.zeros(len(n)), -by_total
    by_threshold, following = np.zeros(len(threshold)), 0.0
    for i in range(rows - 1, -1, -1):
        j, c = np.uint64(question[i]), np.uint64(max(cut[i], 0))
        by_share = phi[j] * by_each[i]
        by_logit = (following - by_share) * above[i] * (1 - above[i])
        following = by_share
        by_location[j] += by_logit * slope[j]
        by_slope[j] += by_logit * (location[j] - threshold[c])
        by_threshold[c] -= by_logit * slope[j]
        by_phi[j] += share[i] * by_each[i]
    value = each.sum() - total.sum() if in_range else -math.inf
    return np.array(value), by_location, by_slope, by_threshold, by_phi


def ordered_dirichlet_multinomial(
    location: TensorVariable,
    slope: TensorVariable,
    threshold: TensorVariable,
    phi: TensorVariable,
    *,
    question: TensorVariable,
    cut: TensorVariable,
    y: TensorVariable,
    n: TensorVariable,
) -> Variable:
    """The log-likelihood of the counts y, less its multinomial coefficients.

    Rows run through each question's responses from the lowest. With j = question[i], the expected
    share above row i is logistic((location[j] - threshold[cut[i]]) * slope[j]); cut is -1 for the
    highest response. `phi` and `n` have a value for each question. Counts need not be whole.
    """
    op = FusedLogDensity(ordered_dirichlet_multinomial_kernel, n_parameters=4)
    return op.make_node(location, slope, threshold, phi, question, cut, y, n).outputs[0]
