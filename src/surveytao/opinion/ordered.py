"""Ordered responses as the Dirichlet-multinomial likelihood sees them, and their predictions."""

from typing import Any

import numpy as np
import pymc as pm
from scipy.special import expit, gammaln

from surveytao.arrays import Bools, Floats
from surveytao.opinion.model import Draws, position
from surveytao.opinion.shares import Shares
from surveytao.sampling.dirichlet_multinomial import MIN_SHARE, ordered_dirichlet_multinomial


class OrderedResponses:
    """A `Predictor` for any model that calls `observe`.

    Attributes:
        questions: One row for each survey's country, year and item.
        cuts: `item, cut`, in the order of the thresholds.
    """

    def __init__(self, shares: Shares) -> None:
        self._shares, counts = shares, shares.counts
        self.questions = counts.drop_duplicates("question", ignore_index=True)
        cuts = shares.table[["item", "cut"]].drop_duplicates()
        self.cuts = cuts.sort_values(["item", "cut"], ignore_index=True)
        self._question = counts["question"].to_numpy()
        self._first = np.flatnonzero(counts["r"] == 1)
        self._cut = position(self.cuts, counts.rename(columns={"r": "cut"}))
        self._n = self.questions["n_effective"].to_numpy(float)
        n = counts["n"].to_numpy(float)
        self._y = n * (self._n / self._by_question(n))[self._question]

    def observe(self, location: Any, slope: Any, threshold: Any, phi: Any) -> None:
        """Add the likelihood to the model. All but `threshold` have a value for each question."""
        parameters = {"location": location, "slope": slope, "threshold": threshold, "phi": phi}
        data = {"question": self._question, "cut": self._cut, "y": self._y, "n": self._n}
        likelihood = ordered_dirichlet_multinomial(
            **parameters, **{name: pm.Data(name, array) for name, array in data.items()}
        )
        pm.Potential("likelihood", likelihood)
        for name, value in parameters.items():
            pm.Deterministic(f"likelihood_{name}", value)

    def without(self, is_held_out: Bools) -> dict[str, np.ndarray]:
        is_kept = ~is_held_out[self.questions["cell"]]
        return {"y": self._y * is_kept[self._question], "n": self._n * is_kept}

    def predict(self, draws: Draws, rng: np.random.Generator) -> tuple[Floats, Floats]:
        expected, phi = self._expected(draws), draws["likelihood_phi"]
        weights = rng.gamma(expected * phi[:, self._question]) + np.finfo(float).tiny
        # A multinomial, one response at a time, so that questions of every length go together.
        people = np.maximum(self._n.round(), 1).astype(int)
        left, weight_left = np.tile(people, (len(phi), 1)), self._by_question(weights)
        counts, r = np.zeros(expected.shape), self._shares.counts["r"].to_numpy()
        for rows in (np.flatnonzero(r == response) for response in range(1, r.max() + 1)):
            own, weight = self._question[rows], weights[:, rows]
            chance = weight / np.maximum(weight_left[:, own], weight)
            counts[:, rows] = drawn = rng.binomial(
                left[:, own], np.where(self._cut[rows] < 0, 1, chance)
            )
            left[:, own] -= drawn
            weight_left[:, own] -= weight
        return self._shares.pool(expected), self._shares.pool(counts / people[self._question])

    def log_likelihood(self, draws: Draws) -> Floats:
        phi, y, n = draws["likelihood_phi"], self._y, self._n
        a = self._expected(draws) * phi[:, self._question]
        each = self._by_question(gammaln(a + y) - gammaln(a)) + gammaln(phi) - gammaln(phi + n)
        each += gammaln(n + 1) - self._by_question(gammaln(y + 1))
        return np.add.reduceat(each, np.flatnonzero(~self.questions["cell"].duplicated()), axis=1)

    def _by_question(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._first, axis=-1)

    def _expected(self, draws: Draws) -> Floats:
        """Each response's share, a draw to a row."""
        location, slope = (
            draws[f"likelihood_{name}"][:, self._question] for name in ("location", "slope")
        )
        above = expit((location - draws["likelihood_threshold"][:, self._cut]) * slope) * (
            self._cut >= 0
        )
        before = np.roll(above, 1, axis=1)
        before[:, self._first] = 1
        return np.maximum(before - above, 0) + MIN_SHARE
