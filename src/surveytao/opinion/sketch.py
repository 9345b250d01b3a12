"""A normal approximation to what each question alone says of its location.

It guides the sampler, and never enters the posterior.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import logit

from surveytao.arrays import Bools, Floats, Ints
from surveytao.opinion.ordered import OrderedResponses
from surveytao.sampling.dirichlet_multinomial import concentration

_USUAL_PHI, _USUAL_TAPER = 100.0, 0.75


class SketchedResponses(OrderedResponses):
    def locate(self, slope: Any, threshold: Any, phi: Any) -> tuple[Any, Any]:
        """Each question's likeliest location and its precision, given `observe`'s other terms."""
        arrays = sketch(self._question, self._y, self._y_above)
        weight, observed, sampling, excess = (pm.Data(*pair) for pair in arrays.items())
        question, cut = pm.Data("sketch_question", self._question), pm.Data("sketch_cut", self._cut)
        centre = pt.zeros_like(slope)[question].inc(weight * threshold[cut])
        return centre + observed / slope, slope**2 * sampling / (1 + excess / phi)

    def without(self, is_held_out: Bools) -> dict[str, np.ndarray]:
        counts = super().without(is_held_out)
        return counts | sketch(self._question, **counts)


def sketch(question: Ints, y: Floats, y_above: Floats) -> dict[str, Floats]:
    """Rows are each question's cuts from the lowest, with the counts just below and above.

    Gives each cut's weight; then, by question, the weighted mean of the cuts' logits, its precision
    if sampling were the only error, and the variance of the rest relative to that at a phi of 1.
    """
    cuts, first = np.bincount(question)[question], np.searchsorted(question, question)
    n, higher = (y + y_above)[first], cuts - (np.arange(len(y)) - first)
    # Half a respondent more in each response keeps the logits finite and in order.
    at, above = np.array([y + 0.5, y_above + 0.5 * higher]) / (n + 0.5 * (cuts + 1))
    both, further = at + above, concentration(1.0, _USUAL_TAPER, at, above)
    # The splits are independent, and each one's logit moves with the logits of two cuts.
    information = above * at * both
    score = information / (1 / (n + 1) + 1 / (_USUAL_PHI * further))
    score /= np.bincount(question, score)[question]
    weight = score * (1 - above) / at - np.roll(score * (1 - both) / at, -1)
    variance = np.bincount(question, score**2 / information)
    sampling = np.bincount(question, n / cuts) / variance
    return {
        "sketch_weight": weight,
        "sketch_logit": np.bincount(question, weight * logit(above)),
        "sketch_sampling": sampling,
        "sketch_excess": sampling * np.bincount(question, score**2 / information / further),
    }
