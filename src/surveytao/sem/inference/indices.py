"""Fit indices, under lavaan's names."""

import numpy as np

from surveytao.sem.fitting.least_squares import weigh
from surveytao.sem.inference.chi_square import Noncentral, critical_value, p_value
from surveytao.sem.inference.fit import ChiSquare, Fit
from surveytao.sem.inference.residuals import residual_summaries
from surveytao.sem.inference.robust import robust_tests

CLOSE, NOT_CLOSE, LEVEL = 0.05, 0.08, 0.9

type Indices = dict[str, float]


def fit_indices(fit: Fit, baseline: Fit, is_brief: bool = False) -> Indices:
    """`is_brief` leaves out the rarely reported indices that cost time."""
    evidence, method, test, null = fit.evidence, fit.method, fit.test, baseline.test
    n, groups, df = float(evidence.counts.sum()), len(evidence.counts), fit.df
    total = float(evidence.sample.counts.sum())
    found: Indices = {
        "npar": fit.npar,
        "fmin": fit.discrepancy / (n if method.discrepancy == "ML" else total) / 2,
    }
    found |= _tests(test, "", fit) | _tests(null, "baseline.", fit)
    found |= incremental_indices(test.chisq, df, null.chisq, null.df)
    found |= rmsea_indices(test.chisq, df, n / groups)
    found |= {"rmsea.ci.level": LEVEL, "rmsea.close.h0": CLOSE, "rmsea.notclose.h0": NOT_CLOSE}
    if method.is_scaled:
        found |= _suffixed(
            incremental_indices(test.corrected, df, null.corrected, null.df), "scaled"
        )
        is_shifted = method.test == "scaled.shifted" or not df
        chisq, mean = (test.corrected, df) if is_shifted else (test.chisq, test.trace)
        found |= _suffixed(rmsea_indices(chisq, mean, n / groups), "scaled")
    # The robust indices of ordinal items are blind to thresholds, so invariance does without them.
    robust = None if is_brief and evidence.sample.categories else robust_tests(fit, baseline)
    if robust:
        (own, other), size = robust, total if evidence.sample.categories else n
        incremental = incremental_indices(
            own.chisq, own.df, other.chisq, other.df, own.scale, other.scale
        )
        found |= {f"{name}.robust": incremental[name] for name in ("cfi", "tli", "nnfi", "rni")}
        size /= groups * (own.scale if own.df else 1)
        found |= _suffixed(rmsea_indices(own.corrected, own.df, size), "robust")
    if method.discrepancy == "ML":
        found |= _likelihood(fit, round(total))
    found["ntotal"] = round(total)
    found |= residual_summaries(fit)
    if not is_brief:
        found |= _goodness(fit, robust[0] if robust else None)
    return {
        name: value if isinstance(value, int) else float(value) for name, value in found.items()
    }


def _suffixed(indices: Indices, suffix: str) -> Indices:
    return {f"{name}.{suffix}": value for name, value in indices.items()}


def _tests(test: ChiSquare, prefix: str, fit: Fit) -> Indices:
    # Before its correction, the statistic of diagonal weights has no known distribution.
    is_known = fit.method.test != "scaled.shifted"
    found = {"chisq": test.chisq, "df": test.df}
    found["pvalue"] = p_value(test.chisq, test.df) if is_known else np.nan
    if fit.method.is_scaled:
        scaled = {
            "chisq": test.corrected,
            "df": test.df,
            "pvalue": p_value(test.corrected, test.df),
        }
        found |= _suffixed(scaled, "scaled") | {"chisq.scaling.factor": test.scale}
    return {prefix + name: value for name, value in found.items()}


def incremental_indices(
    chisq: float, df: int, null: float, null_df: int, scale: float = 1, null_scale: float = 1
) -> Indices:
    chisq, null = np.float64(chisq), np.float64(null)
    excess, null_excess = chisq - (scale * df if df else 0), null - null_scale * null_df
    with np.errstate(all="ignore"):
        worst = np.max([excess, null_excess, 0])
        tli = 1 - excess * null_df / (null_excess * df) if df else 1
        nfi = (1 - chisq / null if df else 1) if df <= null_df else np.nan
        rfi = 1 - chisq * null_df / (null * df) if df else 1
        return {
            "cfi": 1 if worst < 1e-8 else 1 - np.maximum(excess, 0) / worst,
            "tli": tli,
            "nnfi": tli,
            "rfi": rfi if df <= null_df else np.nan,
            "nfi": nfi,
            "pnfi": (1 - chisq / null) * df / null_df if null_df else np.nan,
            "ifi": 1 if null < df else (null - chisq) / (null - df),
            "rni": 1 - excess / null_excess,
        }


def _noncentralities(chisq: float, df: float) -> list[float]:
    """The estimate and its interval."""
    if not np.isfinite(chisq + df):
        return [np.nan] * 3
    if df <= 0:
        return [0, 0, 0]
    distribution, tails = Noncentral(chisq, df), ((1 + LEVEL) / 2, (1 - LEVEL) / 2)
    return [max(chisq - df, 0), *map(distribution.noncentrality, tails)]


def rmsea_indices(chisq: float, df: float, n: float) -> Indices:
    value, lower, upper = np.sqrt(np.array(_noncentralities(chisq, df)) / (n * (df or 1)))
    close, far = (Noncentral(chisq, df).chance(n * df * h0**2) for h0 in (CLOSE, NOT_CLOSE))
    return {
        "rmsea": value,
        "rmsea.ci.lower": lower,
        "rmsea.ci.upper": upper,
        "rmsea.pvalue": 1 - close,
        "rmsea.notclose.pvalue": far,
    }


def _likelihood(fit: Fit, n: int) -> Indices:
    logl = fit.log_likelihood()
    found = {
        "logl": logl,
        "unrestricted.logl": fit.log_likelihood(is_saturated=True),
        "aic": -2 * logl + 2 * fit.npar,
        "bic": -2 * logl + np.log(n) * fit.npar,
        "bic2": -2 * logl + np.log((n + 2) / 24) * fit.npar,
    }
    if fit.method.test == "yuan.bentler" and fit.npar:
        found["scaling.factor.h1"] = fit.saturated_trace / (fit.df + fit.npar)
        found["scaling.factor.h0"] = fit.inverse.trace(fit.meat) / fit.npar
    return found


def _goodness(fit: Fit, robust: ChiSquare | None) -> Indices:
    evidence, method, df, chisq = fit.evidence, fit.method, fit.df, fit.test.chisq
    sample, n = evidence.sample, float(evidence.counts.sum())
    is_plain = not (sample.categories or method.is_stratified)
    is_definite = is_plain and np.linalg.eigvalsh(fit.point.cov).min() > 0
    misfit = fit.browne(fit.point.cov) if is_definite else chisq
    size = evidence.is_modelled[: len(sample.names)].sum()
    size -= len(evidence.given.covariates) if evidence.given else 0

    def gfi(statistic: float, n: float, df: int, scale: float = 1) -> Indices:
        excess = np.array(_noncentralities(statistic / scale, df)) * scale
        value, upper, lower = n * size / (n * size + 2 * excess)
        return {"gfi": value, "gfi.ci.lower": lower, "gfi.ci.upper": upper}

    found = gfi(misfit, n, df) | {"gfi.ci.level": LEVEL}
    if robust:
        total = float(sample.counts.sum()) if sample.categories else n
        statistic = misfit if is_plain else robust.chisq
        found |= _suffixed(
            gfi(statistic, total, robust.df, robust.scale if robust.df else 1), "robust"
        )
    if method.levels == 2:
        return found
    for name, alpha in ("cn_05", 0.05), ("cn_01", 0.01):
        found[name] = critical_value(df, alpha) * n / chisq + 1 if df > 0 and chisq else np.nan
    moments = int((evidence.is_fitted if evidence.given else evidence.is_observed).sum())
    classic = _classic_gfi(fit)
    found |= {
        "gfi_lisrel": classic,
        "agfi_lisrel": 1 - moments / df * (1 - classic) if df else 1,
        "pgfi": df / moments * classic,
        "mfi": np.exp(-(chisq - df) / n / 2),
    }
    if sample.categories:
        return found | {"wrmr": np.sqrt(chisq / moments)}
    return found | {"ecvi": (chisq + 2 * fit.npar) / n}


def _classic_gfi(fit: Fit) -> float:
    """Jöreskog and Sörbom's share of the weighted moments that the model explains."""
    evidence, implied, given = fit.evidence, fit.point.moments, fit.evidence.is_covariate
    seen, is_fitted = evidence.moments, ~(given & evidence.fixed_x)
    if fit.method.discrepancy in ("ML", "2SLS"):
        weight, sums = np.linalg.inv(implied.cov) * evidence.sample.present[:, None], []
        whole = seen.cov * (is_fitted[:, None] | is_fitted), seen.mean * is_fitted
        for cov, mean in (seen.cov - implied.cov, seen.mean - implied.mean), whole:
            pulled = weight @ cov
            sums.append(
                (pulled * pulled.mT).sum((1, 2)) / 2 + np.vecdot(mean, np.matvec(weight, mean))
            )
    else:
        weight = fit.weight
        vector = seen.vector(evidence.pairs)
        parts = np.array([vector - implied.vector(evidence.pairs), vector * ~evidence.is_given])
        sums = [np.vecdot(part, weigh(weight, part[..., None])[..., 0]) for part in parts]
    return float(np.average(1 - sums[0] / sums[1], weights=evidence.sample.counts))
