"""Ordinal items with covariates, against lavaan 0.7-2 on the same simulated rows."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import ndtr

from surveytao.errors import InputError
from surveytao.sem.api import fit_sem
from tests.sem.simulated_surveys import simulate_causes

DATA, ITEMS = simulate_causes(), ["q1", "q2", "q3", "q4"]
GAPPED = DATA.assign(q3=DATA.q3.mask(DATA.index % 7 == 0), age=DATA.age.mask(DATA.index % 11 == 0))
FACTOR = "f =~ q1 + q2 + q3 + q4"
MODEL = f"{FACTOR}\nf ~ female + age"
# The model, data and options; est, se and std.all in the last group; df, chi-square, CFI and SRMR.
CASES = {
    "plain": (
        MODEL,
        DATA,
        {},
        {
            "f ~ female": (0.45642, 0.07521, 0.25680),
            "f ~ age": (0.01600, 0.00184, 0.37883),
            "q2 | t1": (-2.34610, 0.14264, -2.19632),
        },
        [8, 6.51949, 1, 0.01363],
    ),
    "outcomes": (
        f"{MODEL}\nvoted ~ f + age\ntrust ~ f",
        DATA,
        {"ordered": [*ITEMS, "voted"], "parameterization": "theta"},
        {
            "f ~ female": (0.74977, 0.13179, 0.25171),
            "voted ~ f": (0.57222, 0.07020, 0.64468),
            "voted ~ age": (0.00160, 0.00315, 0.02554),
            "trust ~ f": (0.34888, 0.03453, 0.58435),
            "voted | t1": (1.10159, 0.20519, 0.83262),
        },
        [17, 15.13281, 1, 0.01649],
    ),
    "groups": (
        MODEL,
        DATA,
        {"group": "country", "equal": "loadings,thresholds"},
        {
            "f ~ female": (0.45025, 0.09723, 0.24460),
            "f ~ age": (0.01544, 0.00248, 0.35071),
            "q2 | t1": (-2.56159, 0.26030, -2.32489),
        },
        [27, 21.42061, 1, 0.01567],
    ),
    "pairwise": (
        MODEL,
        GAPPED,
        {"missing": "pairwise"},
        {
            "f ~ female": (0.46320, 0.07947, 0.26113),
            "f ~ age": (0.01561, 0.00194, 0.37306),
            "q2 | t1": (-2.31507, 0.14840, -2.17083),
        },
        [8, 8.04063, 0.99997, 0.01745],
    ),
    "weights": (
        MODEL,
        DATA,
        {"weight": "w"},
        {
            "f ~ female": (0.45468, 0.08185, 0.25785),
            "f ~ age": (0.01625, 0.00202, 0.39058),
            "q2 | t1": (-2.33199, 0.16084, -2.17515),
        },
        [8, 9.54209, 0.99870, 0.01775],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_estimates_and_fit_agree_with_lavaan(name):
    model, data, options, parameters, indices = CASES[name]
    result = fit_sem(model, data, **{"ordered": ITEMS} | options)
    table = result.parameters.drop_duplicates(["lhs", "op", "rhs"], keep="last")
    table = table.set_index(table.lhs + " " + table.op + " " + table.rhs)
    ours = table.loc[list(parameters), ["est", "se", "std_all"]]
    np.testing.assert_allclose(ours, list(parameters.values()), atol=1e-4)
    ours = [result.fit[index] for index in ("df", "chisq.scaled", "cfi.scaled", "srmr")]
    np.testing.assert_allclose(ours, indices, rtol=1e-4, atol=1e-4)


def test_a_score_is_the_posterior_mode_given_the_covariates():
    result = fit_sem(MODEL, DATA, ordered=ITEMS)
    est, row = result.parameters.set_index(["lhs", "op", "rhs"]).est.sort_index(), DATA.loc[5]
    mean = est["f", "~", "female"] * row.female + est["f", "~", "age"] * row.age

    def loss(score):
        total = (score - mean) ** 2 / est["f", "~~", "f"] / 2
        for item in ITEMS:
            cuts = np.r_[-np.inf, est[item, "|"], np.inf] - est["f", "=~", item] * score
            total -= np.log(np.diff(ndtr(cuts / est[item, "~~", item] ** 0.5))[row[item]])
        return total

    assert result.scores().f[5] == pytest.approx(minimize_scalar(loss).x, abs=1e-6)


def test_reliability_is_of_everyone_and_not_of_those_alike_in_the_covariates():
    given, alone = (fit_sem(model, DATA, ordered=ITEMS).reliability for model in (MODEL, FACTOR))
    np.testing.assert_allclose(given.iloc[:, 1:], alone.iloc[:, 1:], atol=0.005)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (f"{MODEL} + male", "covariates are collinear"),
        ("voted ~ keen", "A covariate separates the answers to voted"),
        (f"{MODEL}\nfemale ~~ age", "female has only two values"),
    ],
)
def test_covariates_that_cannot_serve_are_named(model, message):
    data = DATA.assign(male=1 - DATA.female, keen=100 * DATA.voted + DATA.age)
    with pytest.raises(InputError, match=message):
        fit_sem(model, data, ordered=["voted"] if "voted" in model else ITEMS)
