"""Our model of ordered responses. docs/ordinal.md has the equations and the reasons.

For country k, year t, survey s, item q and cut c, the share above the cut is expected to be

    logistic((distance / alpha[q] - threshold[q,c]) / spread)
    distance = theta[k,t] + noise shock[k,t,s] + wave[s,q] - bias[k,q] - difficulty[q]
    log spread = log polarisation[k,t] + style[k,q] + noise survey_style[k,t,s]
    log noise = country_noise[k] + survey_noise[k,t,s]

The model is sampled in the logits of an average item, and only reported on the anchor's scale. So
the anchor changes neither the fit nor its speed.
"""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from scipy.special import expit

from surveytao.arrays import Ints
from surveytao.opinion.effects import Effects
from surveytao.opinion.model import Draws, OpinionModel, item_coords, labelled, position, zero_then
from surveytao.opinion.panel import Panel
from surveytao.opinion.sketch import SketchedResponses
from surveytao.opinion.starts import LEAST_RISE, rough_fit, start_at
from surveytao.opinion.walks import Staircases, Walks
from surveytao.posterior.convergence import Report
from surveytao.sampling.target import Target

# The prior mean of each standard deviation: round figures like those of real surveys. Their gamma
# priors vanish at zero, because a few surveys cannot tell these effects apart, and would leave a
# funnel beside each.
SCALES = {
    "sd_level": 1.0,
    "sd_evolve": 0.12,
    "sd_polarisation": 0.2,
    "sd_polarisation_evolve": 0.04,
    "sd_bias": 0.35,
    "sd_wave": 0.15,
    "sd_shock": 0.15,
    "sd_style": 0.15,
    "sd_survey_style": 0.08,
    "sd_phi": 0.6,
    "sd_noise": 0.25,
    "sd_survey_noise": 0.3,
}
SD_SHAPE = 4.0
# Fixed, because the data can hardly tell a common trend from the effects of survey waves.
SD_TREND = 0.05
# With two responses only the effects' priors would bound phi, which makes a funnel.
MAX_BINARY_PHI = 200
# Data with no noise but sampling error would otherwise drive it beyond the likelihood's range.
MAX_QUESTION_PHI = 50_000
_SAMPLE, _PAIR = ["country", "year", "survey"], ["country", "item"]


def prepare(panel: Panel) -> OpinionModel:
    responses, sites = SketchedResponses(panel.shares), panel.sites
    questions, cuts = responses.questions, responses.cuts
    item = pd.Index(cuts["item"].unique()).get_indexer(questions["item"])
    size = cuts.groupby("item", sort=False).size().to_numpy() + 1
    is_long = size[item] > 2  # with two responses, a style could not be told from a bias
    is_shared = questions.groupby(["survey", "item"])["country"].transform("nunique") > 1

    with pm.Model(check_bounds=False) as model:
        walks = Walks(sites)
        effects = Effects(questions, walks.countries)
        sd = {name: pm.Gamma(name, SD_SHAPE, SD_SHAPE / mean) for name, mean in SCALES.items()}
        own = walks.declare_centred("theta", sd["sd_level"], sd["sd_evolve"])
        spread = walks.declare_centred(
            "spread", sd["sd_polarisation"], sd["sd_polarisation_evolve"]
        )
        trend, year = _trend(sites)
        alpha, item_of = _dispersions(item), pm.Data("item_of", item)
        difficulty = pm.Normal("difficulty", 0, 2 * alpha, dims="item")
        site = pm.Data("site", position(sites[["country", "year"]], questions))

        noise = effects.add("noise", sd["sd_noise"], ["country"])
        noise = pt.exp(noise + effects.add("survey_noise", sd["sd_survey_noise"], _SAMPLE, is_long))

        # All in units of opinion, so that what the data pin down is a plain sum.
        distance = (own + trend[year])[site] - difficulty[item_of]
        distance += noise * effects.add("shock", sd["sd_shock"], _SAMPLE)
        # One effect in two parts, so that the waves of national surveys stay out of the border.
        distance += effects.add("wave", sd["sd_wave"], ["survey", "item"], is_shared)
        distance += effects.add(
            "own_wave", sd["sd_wave"], ["country", "survey", "item"], ~is_shared
        )
        style = effects.add("style", sd["sd_style"], _PAIR, is_long)
        style += noise * effects.add("survey_style", sd["sd_survey_style"], _SAMPLE, is_long)
        log_phi = pm.Normal("log_phi", np.log(100), 1)
        log_phi += pm.Normal("item_phi", 0, sd["sd_phi"], dims="item")
        phi = 1 / (pt.exp(-log_phi) + pm.Data("least_noise", (size == 2) / MAX_BINARY_PHI))
        taper = pm.Beta("taper", 2, 2)
        slope, threshold = pt.exp(-spread[site] - style), _thresholds(cuts, pt.zeros_like(alpha))
        closeness, unit = 1 / (noise**2 / phi[item_of] + 1 / MAX_QUESTION_PHI), alpha[item_of]
        location, precision = responses.locate(slope, threshold, closeness)
        gap = distance - unit * location
        bias, own_bias = effects.add_last("bias", sd["sd_bias"], _PAIR, gap, precision / unit**2)
        responses.observe((distance - own_bias) / unit, slope, threshold, closeness, taper)

        places, levels = rough_fit(panel.shares.table)
        start_at(
            difficulty=places.groupby("item").mean(),
            rise=places.groupby("item").diff().dropna().clip(LEAST_RISE),
            theta_level=levels[walks.countries],
        )
        kept = {"own": own, "spread": spread, "trend": trend, "alpha": alpha, "bias": bias}
        kept |= {"taper": taper, "difficulty": difficulty, "phi": phi}
        for name, value in (kept | sd).items():
            pm.Deterministic(f"kept_{name}", value)
    groups = effects.groups | walks.groups("theta") | walks.groups("spread")
    report = _reporter(panel, cuts, effects.levels(_PAIR), walks)
    return OpinionModel(Target(model, groups), report, responses)


def _trend(sites: pd.DataFrame) -> tuple[Any, Any]:
    """A walk with drift that all countries share, averaging 0 over the sites; and their years."""
    since = (sites["year"] - sites["year"].min()).to_numpy()
    pm.modelcontext(None).add_coords({"later_year": range(since.max())})
    # In standard units, or the jitter of a chain's start would add up over the years.
    steps = 0.1 * pm.Normal("drift") + SD_TREND * pm.Normal("trend_step", dims="later_year")
    trend, year = zero_then(pt.cumsum(steps)), pm.Data("site_year", since)
    return trend - trend[year].mean(), year


def _dispersions(item: Ints) -> Any:
    """One for each item. The commonest item's makes their geometric mean over the questions 1."""
    asked = np.bincount(item)
    top, others = asked.argmax(), len(asked) - 1
    pm.modelcontext(None).add_coords({"item": range(len(asked)), "other_item": range(others)})
    free = pm.LogNormal("alpha", 0, 0.6, dims="other_item", initval=np.ones(others))
    rest = pt.exp(-(pt.log(free) * pm.Data("weight", np.delete(asked, top) / asked[top])).sum())
    place = pm.Data("item_place", np.insert(1 + np.arange(others), top, 0))
    return pt.concatenate([[rest], free])[place]


def _thresholds(cuts: pd.DataFrame, zeros: Any) -> Any:
    """In order, and averaging 0 for each item."""
    is_first = (cuts["cut"] == 1).to_numpy()
    pm.modelcontext(None).add_coords({"later_cut": range((~is_first).sum())})
    stairs = Staircases("cut", is_first)
    path = stairs.climb(zeros, pm.LogNormal("rise", np.log(0.8), 1, dims="later_cut"))
    share = pm.Data("cut_share", 1 / cuts.groupby("item")["cut"].transform("size").to_numpy())
    return path - zeros[stairs.run].inc(path * share)[stairs.run]


def _reporter(panel: Panel, cuts: pd.DataFrame, pairs: pd.DataFrame, walks: Walks) -> Report:
    coords = labelled("country_year", walks.span, "{country} {year}") | item_coords(cuts, pairs)
    template, items = xr.Dataset(coords=coords), pd.Index(coords["item"])
    cut_item = items.get_indexer(cuts["item"])
    anchor = position(cuts, pd.DataFrame([panel.anchor]))
    year = (walks.span["year"] - walks.span["year"].min()).to_numpy()

    def report(draws: Draws, rng: np.random.Generator) -> xr.Dataset:
        kept = {name.removeprefix("kept_"): values for name, values in draws.items()}
        alpha = kept["alpha"][:, cut_item]
        difficulty = kept["difficulty"][:, cut_item] + alpha * kept["likelihood_threshold"]
        unit, origin = alpha[:, anchor], difficulty[:, anchor]
        theta = walks.fill(kept["own"], kept["sd_evolve"], rng) + kept["trend"][:, year]
        spread = walks.fill(kept["spread"], kept["sd_polarisation_evolve"], rng)
        return template.assign(
            opinion=(("draw", "country_year"), expit((theta - origin) / unit)),
            polarisation=(("draw", "country_year"), np.exp(spread)),
            alpha=(("draw", "item"), kept["alpha"] / unit),
            phi=(("draw", "item"), kept["phi"]),
            beta=(("draw", "item_cut"), 1 + (difficulty - origin) / unit),
            delta=(("draw", "country_item"), kept["bias"] / unit),
        ).assign({name: ("draw", kept[name]) for name in (*SCALES, "taper")})

    return report
