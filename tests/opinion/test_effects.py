"""`ordinal`'s effects, and the approximations that guide its sampler."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.special import expit
from scipy.stats import multivariate_normal, norm

from benchmarks.ordinal_simulation import answers
from surveytao.opinion.effects import Effects
from surveytao.opinion.sketch import sketch
from surveytao.opinion.starts import rough_fit

QUESTIONS = pd.DataFrame({"country": list("aaabbc")})
GAP, PRECISION = np.array([0.3, 0.9, -0.2, 1.5, 1.1, -0.7]), np.array([4, 9, 1, 30, 2, 0.5])


def effects_model(sd, gap, precision):
    """Normal observations of the effects, whatever the guide says of them."""
    with pm.Model() as model:
        effects = Effects(QUESTIONS, pd.Index(list("abc")))
        values, own = effects.add_last("bias", sd, ["country"], gap, precision)
        pm.Normal("seen", own, PRECISION**-0.5, observed=GAP)
    mapped = model.replace_rvs_by_values([values])[0]
    function = model.compile_fn([model.logp(), mapped], mode="FAST_COMPILE")
    return lambda z: function({"bias": z})


def test_a_question_outside_an_effect_gets_none_though_it_shares_the_keys():
    with pm.Model() as model:
        effects = Effects(QUESTIONS, pd.Index(list("abc")))
        own = effects.add("style", 1.0, ["country"], np.array([1, 0, 1, 0, 0, 1], bool))
    assert own.eval({model["style"]: [5.0, 7.0]}, mode="FAST_COMPILE").tolist() == [
        5,
        0,
        5,
        0,
        0,
        7,
    ]


@pytest.mark.parametrize("sd", [0.05, 2.0])
def test_an_exact_guide_leaves_standard_normals_and_the_marginal_likelihood(sd):
    z, same = np.array([0.4, -1.3, 2.0]), np.equal.outer(*[QUESTIONS["country"].to_numpy()] * 2)
    marginal = multivariate_normal(cov=sd**2 * same + np.diag(1 / PRECISION)).logpdf(GAP)
    assert effects_model(sd, GAP, PRECISION)(z)[0] == pytest.approx(marginal - z @ z / 2)


def test_a_wrong_guide_leaves_the_posterior_unchanged():
    density, z = effects_model(0.6, GAP[::-1] + 1, 3 * PRECISION[::-1]), np.array([0.4, -1.3, 2.0])
    value, bias = density(z)
    jacobian = np.log(density(z + 1)[1] - bias).sum()
    seen = norm.logpdf(GAP, bias[[0, 0, 0, 1, 1, 2]], PRECISION**-0.5).sum()
    prior = norm.logpdf(bias, 0, 0.6).sum() - 3 * norm.logpdf(0)
    assert value == pytest.approx(seen + prior + jacobian)


@pytest.mark.parametrize("thresholds", [[0.0], [-1.5, 0.2, 1.3], np.linspace(-2, 2, 9)], ids=len)
@pytest.mark.parametrize("phi", [40, 2000])
def test_the_sketch_finds_a_questions_location_with_the_precision_that_it_states(thresholds, phi):
    rng, count = np.random.default_rng(0), 1000
    counts = np.array(
        [answers(rng, 1200, expit(0.8 - np.array(thresholds)), phi) for _ in range(count)]
    )
    above = (1200 - counts.cumsum(axis=1))[:, :-1]
    question = np.arange(count).repeat(len(thresholds))
    weight, observed, sampling, excess = sketch(
        question, counts[:, :-1].ravel(), above.ravel()
    ).values()
    location = observed + weight.reshape(count, -1) @ thresholds
    variance = np.mean((1 + excess / phi) / sampling)
    assert location.var() == pytest.approx(variance, rel=0.2)
    assert (location.mean() - 0.8) ** 2 < variance / 4  # a guide may be biased, but not far off


def test_the_rough_fit_is_exact_for_additive_logits():
    levels, places = {"a": -0.5, "b": 0.1, "c": 0.4}, {("p", 1): -1, ("p", 2): 1, ("q", 1): 0.3}
    rows = [(k, *cut, expit(levels[k] - place)) for k in levels for cut, place in places.items()]
    shares = pd.DataFrame(rows[:-1], columns=["country", "item", "cut", "share"]).assign(n=1e6)
    found = rough_fit(shares)
    assert found[0].to_dict() == pytest.approx(places, abs=1e-3)
    assert found[1].to_dict() == pytest.approx(levels, abs=1e-3)
