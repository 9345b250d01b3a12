import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

from surveytao.diagnostics.gelman_rubin import gelman_rubin, multivariate_gelman_rubin, second_half
from surveytao.diagnostics.raftery_lewis import raftery_lewis
from surveytao.diagnostics.spectrum import autocorrelation, effective_size, spectrum_at_zero
from surveytao.diagnostics.stationarity import (
    cramer_von_mises_tail,
    geweke,
    heidelberger_welch,
    holm,
)

CASES = ["well_mixed", "autocorrelated", "trending", "stuck_modes", "constant"]
VIEWS = {
    "all_draws": slice(None),
    "first_999_draws": slice(999),
    "every_5th_draw": slice(None, None, 5),
}


class Reference:
    def __init__(self, folder, case, view):
        table = pd.read_csv(folder / f"{case}.csv").drop(columns=["chain", "draw"])
        self.names = list(table)
        self.draws = table.to_numpy(float).T.reshape(len(self.names), 4, -1)[..., VIEWS[view]]
        self.coda = json.loads((folder / f"{case}.json").read_text())[view]
        self.thin = self.coda["thin"]

    def by_chain(self, *keys):
        def pick(entry):
            for key in keys:
                entry = entry.get(key, "NA")
            return number(entry)

        return np.array(
            [[pick(chain[name]) for chain in self.coda["chains"]] for name in self.names]
        )


def number(value):
    return np.nan if value == "NA" else float(value)


def same(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9)


@pytest.fixture(
    scope="module", params=[(case, view) for case in CASES for view in VIEWS], ids="-".join
)
def reference(request, shared):
    return Reference(shared / "reference/mcmc", *request.param)


def test_gelman_rubin_matches_coda(reference):
    halved = second_half(reference.draws, reference.thin)
    for key, draws in ("gelman_default", halved), ("gelman_no_autoburnin", reference.draws):
        coda = reference.coda[key]
        for field, ours in gelman_rubin(draws)._asdict().items():
            same(ours, [number(coda["psrf"][name][field]) for name in reference.names])
        expected = np.nan if isinstance(coda["multivariate"], dict) else coda["multivariate"]
        same(multivariate_gelman_rubin(draws).coda, expected)


def test_spectrum_effective_size_and_autocorrelation_match_coda(reference):
    density, order = spectrum_at_zero(reference.draws)
    same(density, reference.by_chain("spectrum0_ar", "spec"))
    same(order, reference.by_chain("spectrum0_ar", "order"))
    same(effective_size(reference.draws), list(reference.coda["effective_size"].values()))
    expected = [list(map(number, lags.values())) for lags in reference.coda["autocorr"].values()]
    same(autocorrelation(reference.draws), expected)


def test_geweke_matches_coda(reference):
    same(geweke(reference.draws, thin=reference.thin).z, reference.by_chain("geweke_z"))


def test_heidelberger_welch_matches_coda_where_coda_is_right(reference):
    ours = heidelberger_welch(reference.draws)
    right = np.array([name != "huge_transient" for name in reference.names])
    for field, key in (
        ("is_stationary", "stest"),
        ("start", "start"),
        ("mean", "mean"),
        ("half_width", "halfwidth"),
    ):
        same(getattr(ours, field)[right], reference.by_chain("heidel", key)[right])
    same(ours.is_precise[right], reference.by_chain("heidel", "htest")[right] == 1)
    # A failing chain's p-value is where coda's four terms begin to fall short.
    passed = right[:, None] & ours.is_stationary
    same(ours.p_value[passed], reference.by_chain("heidel", "pvalue")[passed])


def test_heidelberger_welch_rejects_the_transient_that_coda_passes(shared):
    reference = Reference(shared / "reference/mcmc", "trending", "all_draws")
    k = reference.names.index("huge_transient")
    assert (reference.by_chain("heidel", "start")[k] == 1).all()
    assert not (heidelberger_welch(reference.draws).start[k] < 1500).any()


@pytest.mark.parametrize(
    ("key", "options"),
    [("raftery_default", {}), ("raftery_median", {"quantile": 0.5, "accuracy": 0.05})],
)
def test_raftery_lewis_matches_coda(reference, key, options):
    ours = raftery_lewis(reference.draws, thin=reference.thin, **options)
    same(ours.burn_in, reference.by_chain(key, "M"))
    same(ours.total, reference.by_chain(key, "N"))
    same(
        [float(f"{value:.3g}") for value in ours.dependence.ravel()],
        reference.by_chain(key, "I").ravel(),
    )
    assert ours.minimum == (385 if options else 3746)


def test_multivariate_value_is_brooks_and_gelmans():
    draws = np.random.default_rng(0).normal(size=(2, 5, 200)) + np.arange(5)[:, None] / 3
    within = np.mean([np.cov(draws[:, k]) for k in range(5)], axis=0)
    largest = np.linalg.eigvals(np.linalg.solve(within, np.cov(draws.mean(axis=2)))).real.max()
    assert multivariate_gelman_rubin(draws).brooks_gelman ** 2 == pytest.approx(
        199 / 200 + 6 / 5 * largest
    )


def test_a_tiny_scale_changes_nothing():
    draws = np.random.default_rng(1).normal(size=(3, 4, 500))
    same(effective_size(draws * 1e-12), effective_size(draws))


def test_cramer_von_mises_tail_matches_scipy_and_keeps_falling():
    for shift in 0, 0.02, 0.05:
        result = stats.cramervonmises(np.random.default_rng(2).normal(shift, size=20_000), "norm")
        assert cramer_von_mises_tail(np.array([result.statistic]))[0] == pytest.approx(
            result.pvalue, abs=1e-4
        )
    assert cramer_von_mises_tail(np.array([30, 100, 1e4])).max() < 1e-12


@pytest.mark.parametrize("rho", [-0.3, 0, 0.85])
def test_thousands_of_healthy_chains_rarely_raise_a_geweke_alarm(rho):
    rng = np.random.default_rng(0)
    alarms = 0
    for _ in range(20):
        draws = lfilter([1], [1, -rho], rng.normal(size=(1000, 1050)))[:, 50:]
        alarms += holm(geweke(draws).p_value).any()
    assert alarms <= 3  # one is expected


def test_holm_steps_down():
    failed = holm(np.array([0.04, 0.001, np.nan, 0.016, 0.03]))
    assert failed.tolist() == [False, True, False, True, False]
