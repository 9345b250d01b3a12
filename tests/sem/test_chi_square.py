import subprocess
import sys

import numpy as np
import pytest
from scipy import special

from surveytao.sem.inference.chi_square import Noncentral, critical_value, p_value
from tests.sem.simulated_surveys import simulate_countries

RATIOS = 0, 1e-6, 0.1, 0.6, 0.97, 1, 1.02, 1.1, 1.5, 3, 10, 400


@pytest.mark.parametrize("df", [1, 2, 3, 24, 35, 401, 2160, 90_001])
def test_the_central_distribution_agrees_with_scipy(df):
    for chisq in df * np.array(RATIOS):
        assert p_value(chisq, df) == pytest.approx(special.chdtrc(df, chisq), rel=1e-8, abs=1e-290)
    for alpha in 0.05, 0.01:
        assert critical_value(df, alpha) == pytest.approx(special.chdtri(df, alpha), rel=1e-8)


@pytest.mark.parametrize("df", [0.3, 1, 2, 7.7, 24, 401, 2160.5, 90_001])
def test_the_noncentral_distribution_agrees_with_scipy(df):
    for chisq in df * np.array(RATIOS):
        ours = Noncentral(chisq, df)
        for shift in 0, 0.5, abs(chisq - df), 3 * chisq:
            assert ours.chance(shift) == pytest.approx(special.chndtr(chisq, df, shift), abs=1e-7)
        for chance in 0.05, 0.95:
            has_root = special.chdtr(df, chisq) > chance
            theirs = special.chndtrinc(chisq, df, chance) if has_root else 0
            assert ours.noncentrality(chance) == pytest.approx(theirs, rel=1e-6, abs=1e-6)


def test_what_has_no_distribution_is_nan():
    assert np.isnan([p_value(3, 0), p_value(np.nan, 2), Noncentral(np.nan, 2).chance(1)]).all()
    assert np.isnan([Noncentral(np.inf, 2).noncentrality(0.05), Noncentral(3, 0).chance(1)]).all()
    assert (p_value(np.inf, 3), p_value(-1e-12, 3)) == (0, 1)


def test_continuous_items_need_neither_scipy_nor_matplotlib(write):
    data = write("data.csv", simulate_countries(2, 100).to_csv(index=False))
    code = (
        "import sys, surveytao; surveytao.fit_sem('f =~ q1 + q2 + q3 + q4', sys.argv[1]).to_dict();"
        "print({'scipy', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, data], text=True) == "set()\n"
