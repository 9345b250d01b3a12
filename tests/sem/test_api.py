import pytest

import surveytao
from surveytao.tables.result import Result
from tests.sem.simulated_surveys import CUTS, factor_model, simulate_countries

DATA, MODEL = simulate_countries(3, 300, 2, 3, cuts=CUTS), factor_model(2, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: surveytao.fit_sem(DATA, MODEL), "The model comes first"),
        (lambda: surveytao.fit_sem(MODEL, DATA.to_numpy()), "data must be a path or a data frame"),
        (lambda: surveytao.fit_sem(MODEL, cov=[[1]], n=9), "cov must be a path or a data frame"),
        (lambda: surveytao.fit_sem(MODEL, DATA, stdlv=True), "stdlv: there is no such setting"),
        (lambda: surveytao.fit_sem(MODEL, DATA, **{"std.lv": True}), "std.lv is std_lv here"),
        (lambda: surveytao.fit_sem(MODEL, DATA, group_equal="loadings"), "is equal here"),
        (lambda: surveytao.efa(None), "not NoneType"),
        (lambda: surveytao.compare_models(1, 2), "two results of fit_sem"),
        (lambda: surveytao.compare_models(1, 2, method="x"), "no such setting"),
    ],
)
def test_bad_calls_raise_input_errors(call, message):
    with pytest.raises(surveytao.InputError, match=message):
        call()


def test_a_comparison_lists_the_freer_model_first(tmp_path):
    fits = [surveytao.fit_sem(MODEL, DATA, orthogonal=each) for each in (True, False)]
    result = surveytao.compare_models(*fits, out=tmp_path)
    assert isinstance(result, Result) and result.table.model.tolist() == ["second", "first"]
    assert result.summary["chisq"] == pytest.approx(fits[0].fit["chisq"] - fits[1].fit["chisq"])
    assert {path.name for path in tmp_path.iterdir()} == {"models.csv", "summary.json"}


def test_the_verdict_warns_of_undeclared_nonresponse():
    coded = DATA.assign(q1=DATA.q1.mask(DATA.index < 3, 20))
    assert "non-response codes" in surveytao.fit_sem(MODEL, coded).verdict
    assert "non-response codes" not in surveytao.fit_sem(MODEL, coded, nonresponse=20).verdict


def test_a_poor_configural_model_names_what_it_lacks():
    result = surveytao.invariance("f =~ q1 + q2 + q3 + q4 + q5", DATA, search=False, strict=False)
    assert "Adding q4 ~~ q5 would help most" in result.verdict
