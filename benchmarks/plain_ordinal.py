"""`ordinal` typed plainly into PyMC (non-centred, every year), the baseline for its speed."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from surveytao.opinion.ordinal import (
    MAX_BINARY_PHI,
    MAX_QUESTION_PHI,
    SCALES,
    SD_SHAPE,
    SD_TREND,
)
from surveytao.sampling.dirichlet_multinomial import MIN_EVENNESS


def plain_ordinal(panel):
    """The deterministics are what `surveytao fit` reports, and what a simulation needs."""
    rows = panel.shares.counts
    questions, j = rows.drop_duplicates("question"), rows["question"].to_numpy()
    k, countries = pd.factorize(questions["country"], sort=True)
    q, items = pd.factorize(questions["item"], sort=True)
    t = (questions["year"] - questions["year"].min()).to_numpy()
    sample = questions.groupby(["country", "year", "survey"]).ngroup().to_numpy()
    wave = questions.groupby(["survey", "item"]).ngroup().to_numpy()
    pair = questions.groupby(["country", "item"]).ngroup().to_numpy()
    sizes = rows.groupby("item")["r"].max().to_numpy()
    K, T, Q, C = len(countries), int(t.max()) + 1, len(items), int(sizes.max()) - 1
    is_seen = np.zeros((K, T), bool)
    is_seen[k, t] = True
    in_span = (is_seen.cumsum(1) > 0) & (is_seen[:, ::-1].cumsum(1)[:, ::-1] > 0)
    is_cut, r = np.arange(C) < sizes[:, None] - 1, rows["r"].to_numpy()
    n = questions["n_effective"].to_numpy()
    y = (rows["n"] / rows.groupby("question")["n"].transform("sum")).to_numpy() * n[j]
    y_above = n[j] - pd.Series(y).groupby(j).cumsum().to_numpy()
    j, r, y, y_above = (values[r < sizes[q[j]]] for values in (j, r, y, y_above.clip(0)))

    with pm.Model() as model:
        sd = {name: pm.Gamma(name, SD_SHAPE, SD_SHAPE / mean) for name, mean in SCALES.items()}

        def effect(name, index):
            return sd[f"sd_{name}"] * pm.Normal(f"raw_{name}", shape=int(index.max()) + 1)[index]

        def walk(level, step):
            path = (sd[f"sd_{step}"] * pm.Normal(f"raw_{step}", shape=(K, T))).cumsum(axis=1)
            mean = (path * is_seen).sum(axis=1) / is_seen.sum(axis=1)
            return path + (effect(level, np.arange(K)) - mean)[:, None]

        trend = (pm.Normal("drift", 0, 0.1) + SD_TREND * pm.Normal("trend", shape=T)).cumsum()
        theta = walk("level", "evolve") + trend - (trend * is_seen).sum() / is_seen.sum()
        spread = walk("polarisation", "polarisation_evolve")
        asked = np.bincount(q)
        top = asked.argmax()
        free = 0.6 * pm.Normal("raw_alpha", shape=Q - 1)
        rest = -(free * np.delete(asked, top)).sum() / asked[top]
        alpha = pt.exp(pt.concatenate([free[:top], [rest], free[top:]]))
        difficulty = 2 * alpha * pm.Normal("raw_difficulty", shape=Q)
        rise = pm.LogNormal("rise", np.log(0.8), 1, shape=(Q, C - 1))
        b = pt.concatenate([np.zeros((Q, 1)), rise], axis=1).cumsum(axis=1)
        b -= ((b * is_cut).sum(axis=1) / (sizes - 1))[:, None]
        bias = effect("bias", pair)
        noise = pt.exp(effect("noise", k) + effect("survey_noise", sample) * (sizes[q] > 2))
        distance = theta[k, t] + noise * effect("shock", sample) + effect("wave", wave) - bias
        location = (distance - difficulty[q]) / alpha[q]
        style = (effect("style", pair) + noise * effect("survey_style", sample)) * (sizes[q] > 2)
        slope = pt.exp(-spread[k, t] - style)
        phi = pt.exp(pm.Normal("log_phi", np.log(100), 1) + effect("phi", np.arange(Q)))
        phi = 1 / (1 / phi + (sizes == 2) / MAX_BINARY_PHI)
        total = pm.Deterministic("total", 1 / (noise**2 / phi[q] + 1 / MAX_QUESTION_PHI))
        taper = pm.Beta("taper", 2, 2)

        def above(cut):
            return pm.math.invlogit((location[j] - b[q[j], cut.clip(0)]) * slope[j])

        higher = pm.Deterministic("above", above(r - 1) + 1e-12)
        at = pt.where(r == 1, 1, above(r - 2)) - above(r - 1) + 1e-12
        scale = total[j] * (4 * at * higher / (at + higher) + MIN_EVENNESS) ** -taper
        pm.Potential(
            "likelihood",
            pt.special.betaln(at * scale + y, higher * scale + y_above)
            - pt.special.betaln(at * scale, higher * scale),
        )

        anchor = items.get_loc(panel.anchor.item)
        beta = difficulty[:, None] + alpha[:, None] * b
        unit, origin = alpha[anchor], beta[anchor, panel.anchor.cut - 1]
        pm.Deterministic("opinion", pm.math.invlogit((theta - origin) / unit)[in_span])
        pm.Deterministic("polarisation", pt.exp(spread)[in_span])
        pm.Deterministic("alpha", alpha / unit)
        pm.Deterministic("phi", phi)
        pm.Deterministic("beta", (1 + (beta - origin) / unit)[is_cut])
        pm.Deterministic("delta", (bias / unit)[np.unique(pair, return_index=True)[1]])
    return model
