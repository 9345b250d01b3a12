import numpy as np
import pandas as pd
import pytest

from surveytao.errors import ConvergenceError, InputError
from surveytao.sem.api import compare_models, fit_sem
from tests.sem.simulated_surveys import CUTS, factor_model, simulate_countries

DATA = simulate_countries(2, 300, 2, 4)
MODEL = factor_model(2, 4)


def correlations(ab, ac, bc):
    return pd.DataFrame([[1, ab, ac], [ab, 1, bc], [ac, bc, 1]], columns=list("abc"))


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        ("f =~ q1 + q2", {}, "4 free parameters for 3 sample moments, which breaks the t rule"),
        (MODEL.replace("q1", "NA*q1"), {}, "f1 =~ q1, .* f1 has no scale"),
        (MODEL + "\nf1 ~ 1", {}, "f1 has no origin"),
        ("f =~ q1 + q2\ng =~ q5 + q6 + q7", {"orthogonal": True}, "f has 2 indicators"),
        (MODEL.replace("q5", "c(1, NA)*q5"), {"group": "country"}, "f2 has no scale in C2"),
    ],
)
def test_an_unidentified_model_has_no_estimates(model, options, cause):
    result = fit_sem(model, DATA, **options)
    assert not (result.identified or result.admissible) and set(result.fit) == {"npar", "df"}
    assert result.verdict.startswith("No estimates.")
    with pytest.raises(InputError, match=cause):
        _ = result.parameters


def test_the_rank_check_names_only_the_parameters_at_fault():
    message = fit_sem(MODEL.replace("q1", "NA*q1"), DATA).trouble[0].message
    assert "f1 ~~ f2" in message and "q5" not in message and "q1 ~~ q1" not in message


def test_a_fit_that_drifts_says_what_drifts():
    result = fit_sem("f =~ a + b + c", cov=correlations(0.3, 0.3, 0), n=100)
    with pytest.raises(ConvergenceError, match=r"a ~~ a, f ~~ f kept drifting.*sample is small"):
        _ = result.parameters


def test_a_negative_variance_is_no_good_fit():
    result = fit_sem("f =~ a + b + c", cov=correlations(0.8, 0.8, 0.5), n=500)
    assert result.parameters.est[3] == pytest.approx((1 - 0.64 / 0.5) * 499 / 500)
    assert not result.admissible
    assert "inadmissible" in result.verdict and "a ~~ a is negative" in result.verdict


def test_factors_that_correlate_beyond_one():
    result = fit_sem("f =~ q1 + q2\ng =~ q3 + q4\nq1 ~~ 0.7*q1\nq2 ~~ 0.7*q2", DATA)
    assert "f, g correlate more than is possible" in result.verdict


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (
            {"q4": DATA.q1 + DATA.q2},
            {},
            "not positive definite: q1, q2, q4 are perfectly collinear",
        ),
        ({"q4": 3}, {}, "q4 does not vary"),
        ({"q4": np.nan}, {}, "q4 has no answers"),
        ({"q4": DATA.q4.astype(str).mask(DATA.index == 7, "n/k")}, {}, "row 7: q4 is 'n/k'"),
        ({"w": DATA.index - 1.0}, {"weight": "w"}, "row 0: w is -1"),
        ({}, {"ordered": True}, "q1 has 600 different values"),
        ({}, {"estimator": "GLS", "missing": "fiml"}, "FIML goes with ML or MLR"),
        ({}, {"equal": "loadings"}, "need a group"),
        ({}, {"group": "country", "equal": "loading"}, "equal.0: it should be 'loadings'"),
        ({}, {"group": "country", "partial": "q9 ~ 1"}, "has no parameter 'q9 ~ 1'"),
        ({}, {"group": "country", "reference": "C9"}, "no group 'C9'"),
        ({}, {"cluster": "country", "estimator": "WLS"}, "WLS cannot invert"),
    ],
)
def test_bad_data_and_settings(change, options, cause):
    with pytest.raises(InputError, match=cause):
        fit_sem(MODEL, DATA.assign(**change), **options)


def test_impossible_covariances():
    with pytest.raises(InputError, match="covariances of a, b, c are impossible together"):
        fit_sem("f =~ a + b + c", cov=correlations(0.9, 0.9, 0), n=100)


def test_rows_that_are_left_out_leave_a_trace():
    data = DATA.assign(
        q1=DATA.q1.mask(DATA.index < 5, 99), country=DATA.country.mask(DATA.index > 596)
    )
    result = fit_sem(MODEL, data, group="country", nonresponse="99", reference="c2")
    assert (result.groups, result.nobs) == (["C2", "C1"], [297, 295])
    assert [note[:8] for note in result.notes] == ["3 of 600", "5 of 600"]


def test_codes_that_look_like_non_response_are_refused():
    data = simulate_countries(1, 300, 2, 4, cuts=CUTS)
    assert fit_sem(MODEL, data).notes == []
    data.loc[:3, "q2"] = [-1, 98, 99, 99]
    with pytest.raises(InputError, match="codes for no answer: -1, 98, 99 in q2"):
        fit_sem(MODEL, data)
    assert fit_sem(MODEL, data, as_coded="q2").notes == []


def test_only_nested_models_of_the_same_rows_are_compared():
    with pytest.raises(InputError, match="same rows"):
        compare_models(fit_sem(MODEL, DATA), fit_sem(MODEL, DATA[1:], orthogonal=True))
    with pytest.raises(InputError, match="Neither model is nested"):
        compare_models(fit_sem(MODEL, DATA), fit_sem(MODEL, DATA, std_lv=True))


def test_a_group_is_one_however_its_accents_are_stored():
    data = simulate_countries(1, 300, 2, 4).assign(country=["Per\u00fa", "Peru\u0301"] * 150)
    assert fit_sem(MODEL, data, group="country").groups == ["Per\u00fa"]


def test_a_lack_of_rows_is_put_down_to_its_cause_alone():
    data = simulate_countries(1, 300, 2, 4).assign(w=1)
    with pytest.raises(InputError, match=r"no row can be used.*they have no country\.$"):
        fit_sem(MODEL, data.assign(country=""), group="country", weight="w")
    data.loc[0, "country"] = "Total"
    with pytest.raises(InputError, match=r"in Total are too few for 8 variables\.$"):
        fit_sem(MODEL, data, group="country")
