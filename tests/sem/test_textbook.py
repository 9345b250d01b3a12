"""The two fits that every course prints, from their covariance matrices."""

import numpy as np
import pandas as pd
import pytest

from surveytao.sem.api import fit_sem

# Lower triangles, row by row: Holzinger and Swineford (1939), and Bollen (1989).
ABILITIES = """
1.3628977 0.4087292 1.3863898 0.5818323 0.4525675 1.2791144 0.5065178 0.2096198 0.2088635
1.3551667 0.4420843 0.2117947 0.1126706 1.1014120 1.6653184 0.4563242 0.2483697 0.2449227
0.8985008 1.0179058 1.2003462 0.0850480 -0.0970735 0.0886363 0.2204751 0.1434762 0.1445587
1.1870833 0.2647171 0.1100249 0.2130304 0.1260120 0.1812072 0.1659824 0.5370294 1.0253894
0.4598663 0.2448228 0.3750987 0.2441739 0.2962255 0.2367836 0.3745415 0.4588409 1.0183872
"""
DEMOCRACY = """
6.8785658 6.2513659 15.5798162 5.8388354 5.8386258 10.7642473 6.0886427 9.5085534 6.6879370
11.2189318 5.0638108 5.6030723 4.9390271 5.7020585 6.8256901 5.7458262 9.3862893 4.7273963
7.4421821 4.9768045 11.3753251 5.8119432 7.5354623 7.0064347 7.4879988 5.8213662 6.7481190
10.7993719 5.6710576 7.7582132 5.6391391 8.0126463 5.3393859 8.2468297 7.5924331 10.5338717
0.7343930 0.6194955 0.7868787 1.1504613 1.0816259 0.8527889 0.9368373 1.1028813 0.5371487
1.2733939 1.4912729 1.5519351 2.2409570 2.0637328 1.8054863 1.9955952 2.2342370 0.9903611
2.2821070 0.9114547 1.1698131 1.0390796 1.8380233 1.5834648 1.5720662 1.6259535 1.6921569
0.8234240 1.8060906 1.9760241
"""
INDICES = """
    npar chisq df pvalue baseline.chisq baseline.df cfi tli logl unrestricted.logl aic bic bic2
    rmsea rmsea.ci.lower rmsea.ci.upper rmsea.pvalue rmsea.notclose.pvalue srmr
"""


def covariances(triangle, names):
    lower = np.zeros((len(names), len(names)))
    lower[np.tril_indices(len(names))] = triangle.split()
    return pd.DataFrame(lower + np.tril(lower, -1).T, columns=names)


def check(result, indices, estimates, errors):
    """Indices print as in the book. Its estimates were rounded from an optimiser good to 1e-4."""
    assert [f"{result.fit[name]:.3f}" for name in INDICES.split()] == [
        f"{float(value):.3f}" for value in indices.split()
    ]
    free = result.parameters.query("free")
    assert free.est.tolist() == pytest.approx(list(map(float, estimates.split())), abs=6e-4)
    assert free.se.tolist() == pytest.approx(list(map(float, errors.split())), abs=6e-4)


def test_three_abilities():
    model = "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9"
    result = fit_sem(model, cov=covariances(ABILITIES, [f"x{k}" for k in range(1, 10)]), n=301)
    check(
        result,
        """21 85.306 24 0 918.852 36 .931 .896 -3737.745 -3695.092 7517.490 7595.339 7528.739
        .092 .071 .114 .001 .840 .065""",
        """.554 .729 1.113 .926 1.180 1.082 .549 1.134 .844 .371 .446 .356 .799 .488 .566
        .809 .979 .384 .408 .262 .173""",
        """.100 .109 .065 .055 .165 .151 .114 .102 .091 .048 .058 .043 .081 .074 .071
        .145 .112 .086 .074 .056 .049""",
    )
    assert result.verdict.startswith("The model fits poorly: CFI 0.931 is below 0.95")


def test_industrialisation_and_democracy():
    model = """
        ind60 =~ x1 + x2 + x3
        dem60 =~ y1 + y2 + y3 + y4
        dem65 =~ y5 + y6 + y7 + y8
        dem60 ~ ind60
        dem65 ~ ind60 + dem60
        y1 ~~ y5; y2 ~~ y4 + y6; y3 ~~ y7; y4 ~~ y8; y6 ~~ y8
    """
    names = [*(f"y{k}" for k in range(1, 9)), "x1", "x2", "x3"]
    result = fit_sem(model, cov=covariances(DEMOCRACY, names), n=75)
    check(
        result,
        """31 38.125 35 .329 730.654 55 .995 .993 -1547.791 -1528.728 3157.582 3229.424 3131.720
        .035 0 .092 .611 .114 .044""",
        """2.180 1.819 1.257 1.058 1.265 1.186 1.280 1.266 1.483 .572 .837
        .624 1.313 2.153 .795 .348 1.356 .082 .120 .467 1.891 7.373 5.067 3.148 2.351 4.954 3.431
        3.254 .448 3.956 .172""",
        """.139 .152 .182 .151 .145 .169 .160 .158 .399 .221 .098
        .358 .702 .734 .608 .442 .568 .019 .070 .090 .444 1.374 .952 .739 .480 .914 .713
        .695 .087 .921 .215""",
    )
    assert result.verdict.startswith("The model fits well")
