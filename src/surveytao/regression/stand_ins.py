"""Columns to put in place of draws, for estimators that are not least squares on country-years."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from surveytao.arrays import Floats, Ints
from surveytao.regression.calibration import given_observed
from surveytao.regression.effects import Effects
from surveytao.regression.logit import Logit, Separated
from surveytao.regression.moments import Measurement, mean_products, pseudo_inverse, roots
from surveytao.regression.uncertain import Columns

OBSERVED = -1
_LEAST_VARIANCE = 0.05  # of a draw's own, in any direction
_ROUNDS = 4


def with_true_moments(columns: Floats, sources: Ints) -> Floats:
    """Draws transformed linearly, so that their covariances are those that the truth could have.

    That corrects any estimator that sees only means and covariances, and leaves it to be pooled
    over draws as usual. `columns` are by draw, column and row. Each has a source as in `moments`,
    which does not matter for a column that is the same in every draw.
    """
    sources = np.where(np.ptp(columns, axis=0).any(axis=1), sources, OBSERVED)
    drawn = int((sources != OBSERVED).sum())
    if not drawn:
        return columns
    order = np.argsort(sources == OBSERVED, kind="stable")
    sources = sources[order]
    centres = columns[:, order].mean(axis=2, keepdims=True)
    centred = columns[:, order] - centres
    sizes = np.sqrt((centred**2).mean(axis=(0, 2)))[:, None]
    sizes = np.where(sizes > 1e-12 * abs(centres[0]), sizes, 1)
    centred /= sizes

    means = centred.mean(axis=0)
    plain = means @ means.T
    own = centred @ centred.mT
    scatter = (own.mean(axis=0) - plain)[:drawn, :drawn]
    corrected = Measurement(sources[:drawn], len(columns)).correct(plain, scatter)
    # A lifted cross-product has the variance of a draw's, over the reliabilities of its two sides.
    lifts = np.ones(len(plain))
    lifts[:drawn] += scatter.diagonal() / plain.diagonal()[:drawn].clip(1e-12)
    stretch = np.where(sources[:, None] == sources, 1, np.sqrt(np.outer(lifts, lifts)))
    wanted = corrected + stretch * (own - own.mean(axis=0))

    root, inverse_root = roots(own)
    ratios, axes = np.linalg.eigh(inverse_root @ wanted @ inverse_root.mT)
    change = axes * (np.sqrt(ratios.clip(_LEAST_VARIANCE)) - 1)[:, None] @ axes.mT
    moved = centred + root @ change @ inverse_root @ centred
    return (centres + sizes * moved)[:, np.argsort(order)]


class Expected(NamedTuple):
    """Attributes:
    columns: What stands for the drawn terms, by term and row.
    spread: The sd that opinion's error adds to the observed terms, the drawn and an intercept.
    widening: The factor by which that raises their standard errors.
    """

    columns: Floats
    spread: Floats
    widening: Floats


def expected_terms(outcome: Floats, observed: Floats, drawn: Floats, is_logit: bool) -> Expected:
    """Regression calibration of the terms `drawn`, which are by draw, term and row.

    The terms become their means given the surveys and the `observed` terms. In a logit they are
    then adjusted, so that each row's probability is its mean over draws.
    """
    means = drawn.mean(axis=0)
    sizes = drawn[0].std(axis=1, keepdims=True).clip(1e-150)
    controls = observed / np.abs(observed).max(axis=1, keepdims=True).clip(1e-150)
    measurement = Measurement(np.zeros(len(means), int), len(drawn))
    ones = np.ones((1, len(outcome)))
    scaled = Columns.of(
        np.vstack([means / sizes, controls]), (drawn - means) / sizes, ones, measurement
    )
    shift, shrinkage, _ = given_observed(scaled.without_known(), [np.arange(len(outcome))], [])
    deviations = drawn - means + sizes * shrinkage
    columns = means = means + sizes * shift

    # A working model, on axes that stay apart whatever terms are collinear.
    def fitted(columns: Floats) -> tuple[Floats, Floats, Floats]:
        design = np.vstack([controls, columns / sizes, ones])
        to_axes = roots(design @ design.T)[1]
        to_axes = to_axes[to_axes.any(axis=1)]
        axes = to_axes @ design
        if is_logit:
            slopes = Logit(axes, Effects([]), None).fit(outcome[None], axes[None, :0])[0][0]
        else:
            slopes = axes @ outcome
        return design, slopes @ axes, (slopes @ to_axes)[len(controls) : -1] / sizes[:, 0]

    try:
        design, index, slopes = fitted(columns)
        for _ in range(_ROUNDS if is_logit else 0):
            at_means = index + slopes @ (means - columns)
            probability = expit(at_means + slopes @ deviations).mean(axis=0)
            excess = logit(probability.clip(1e-12, 1 - 1e-12)) - at_means.clip(-27, 27)
            shares = slopes[:, None] * (deviations**2).mean(axis=0)
            columns = means + excess * shares / (slopes @ shares).clip(1e-12)
            design, index, slopes = fitted(columns)
    except Separated:  # the model itself will say so, or has terms that prevent it
        count = len(observed) + len(means) + 1
        return Expected(means, np.zeros(count), np.ones(count))

    # With each draw for the truth, the error of the working model's estimates.
    truths = index + slopes @ (drawn - drawn.mean(axis=0))
    if is_logit:
        weights = expit(index) * expit(-index)
        truths = expit(truths)
    else:
        weights = np.ones(len(index))
    bread = pseudo_inverse(design * weights @ design.T)
    dispersion = 1 if is_logit else np.var(outcome - index)
    sampling = bread.diagonal() * dispersion
    # True values would also have told more than their means do.
    information = design * weights @ design.T
    own = slice(len(controls), -1)
    information[own, own] += mean_products((drawn - drawn.mean(axis=0)) / sizes * np.sqrt(weights))
    lost = (sampling - pseudo_inverse(information).diagonal() * dispersion).clip(0)
    measuring = (truths @ design.T @ bread).var(axis=0, ddof=1)
    units = np.r_[np.abs(observed).max(axis=1).clip(1e-150), sizes[:, 0], 1]
    widening = np.sqrt(1 + measuring / sampling.clip(1e-300))
    return Expected(columns, np.sqrt(measuring + lost) / units, widening)
