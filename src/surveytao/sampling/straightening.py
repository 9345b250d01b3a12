"""The non-linear map that removes funnels and the curved walls beside positive parameters.

A varying effect x ~ Normal(0, sd) is sampled along the principal axes of its posterior. An axis
that owes the share s of its precision to the prior shrinks with sd as a normal model's would, by
1 / sqrt(s (sd0 / sd)^2 + 1 - s): non-centred where data are weak and centred where they are strong.

A positive parameter is sampled through a softplus whose knee lies near zero. Unlike a logarithm,
that leaves its relations with other parameters straight.
"""

import math
from typing import NamedTuple

import numpy as np

from surveytao.arrays import Floats, Ints
from surveytao.sampling.curvature import Arrow, inverse_root
from surveytao.sampling.linear import LinearMap
from surveytao.sampling.special import compiled, log

_KNEES_IN_SDS = (0.15, 0.3, 0.6, 1.2, 3, 30)
_KNEE_TOLERANCE = 1.4


class Straightening(NamedTuple):
    """Maps u to w. The `principal_axes` then rotate w into the model's coordinates."""

    positive: Ints  # coordinates that hold the logarithm of a positive parameter
    knee: Floats  # for each of them
    effects: Ints  # a row per varying effect: its first and end coordinates, and that of its log sd
    reference: Floats  # each effect's log sd0
    prior_share: Floats  # for every coordinate

    @classmethod
    def identity(cls) -> "Straightening":
        empty = np.empty(0)
        return cls(np.empty(0, np.int64), empty, np.empty((0, 3), np.int64), empty, empty)

    def _shrinkage(self, w: Floats) -> Floats:
        factor = np.ones_like(w)
        for (first, end, log_sd), reference in zip(self.effects, self.reference, strict=True):
            share, ratio = self.prior_share[first:end], np.exp(2 * (reference - w[:, [log_sd]]))
            factor[:, first:end] = 1 / np.sqrt(share * ratio + (1 - share))
        return factor

    def apply(self, u: Floats) -> Floats:
        """Map points, one per row."""
        w = u.copy()
        w[:, self.positive] = np.log(self.knee * np.logaddexp(0, u[:, self.positive]))
        return w * self._shrinkage(w)

    def invert(self, w: Floats) -> Floats:
        u = w / self._shrinkage(w)
        u[:, self.positive] = _inverse_softplus(np.exp(w[:, self.positive]) / self.knee)
        return u


def _inverse_softplus(x: Floats) -> Floats:
    return x + np.log(-np.expm1(-x))


def best_knees(logs: Floats, gradients: Floats) -> Floats:
    """Choose each positive parameter's knee, from draws of its logarithm and the gradients there.

    Var(u) Var(gradient) is least where the posterior is equally narrow all along its ridges.
    """
    sizes = np.exp(logs)
    knees = np.multiply.outer(
        _KNEES_IN_SDS, np.maximum(sizes.std(axis=0), 1e-3 * sizes.mean(axis=0))
    )
    losses = []
    for knee in knees:
        softplus = sizes / knee
        slope = -np.expm1(-softplus) / softplus
        by_u = (gradients - 1) * slope + np.exp(-softplus)
        losses.append(_inverse_softplus(softplus).var(axis=0) * np.square(by_u).mean(axis=0))
    # The smallest knee that is about as good as the best, since noise favours none of them.
    chosen = (losses <= _KNEE_TOLERANCE * np.min(losses, axis=0)).argmax(axis=0)
    return np.take_along_axis(knees, chosen[None], axis=0)[0]


@compiled
def forward(
    u: Floats, positive: Ints, knee: Floats, effects: Ints, reference: Floats, share: Floats
) -> tuple[Floats, Floats, float]:
    """`Straightening.apply` for one point. Returns w, each dw/du, and the log Jacobian."""
    w, slope, log_slope = u.copy(), np.ones(len(u)), np.zeros(len(u))
    for k, i in enumerate(positive):
        softplus = max(u[i], 0.0) + math.log1p(math.exp(-abs(u[i])))
        w[i] = math.log(knee[k] * softplus)
        slope[i] = 1 / ((1 + math.exp(-u[i])) * softplus)
        log_slope[i] = math.log(slope[i])
    for k in range(len(effects)):
        ratio = math.exp(2 * (reference[k] - w[effects[k, 2]]))
        for i in range(np.uint64(effects[k, 0]), np.uint64(effects[k, 1])):
            slope[i] = 1 / math.sqrt(share[i] * ratio + (1 - share[i]))
            log_slope[i] = log(slope[i])
            w[i] *= slope[i]
    return w, slope, log_slope.sum()


@compiled
def backward(
    gradient: Floats,
    u: Floats,
    w: Floats,
    slope: Floats,
    positive: Ints,
    effects: Ints,
    share: Floats,
) -> Floats:
    """Turn a gradient in w into the gradient in u, the log Jacobian's included."""
    out = gradient * slope
    for k in range(len(effects)):
        by_log_sd = 0.0
        for i in range(np.uint64(effects[k, 0]), np.uint64(effects[k, 1])):
            by_log_sd += (1 - (1 - share[i]) * slope[i] ** 2) * (1 + gradient[i] * w[i])
        out[effects[k, 2]] += by_log_sd * slope[effects[k, 2]]
    for i in positive:
        out[i] += 1 / (1 + math.exp(u[i])) - slope[i]
    return out


def principal_axes(
    rows: Floats, points: Floats, arrow: Arrow, positive: Ints, effects: Ints, reference: Floats
) -> tuple[LinearMap, Floats]:
    """Each effect's axes within each block, and the prior's share of the precision along them.

    `rows` is the mean `curvature` over `points`, in the model's coordinates.
    """
    size = rows.shape[1]
    effect, to_reference = np.full(size, -1), np.zeros(size)
    for k, (first, end, log_sd) in enumerate(effects):
        effect[first:end] = k
        to_reference[first:end] = np.exp(-2 * reference[k]) - np.exp(-2 * points[:, log_sd]).mean()
    precisions = [rows[: len(block), block] for block in arrow.blocks]
    precisions.append(rows[arrow.width :, arrow.border])

    share, parts = np.zeros(size), []
    for whole, precision in zip([*arrow.blocks, arrow.border], precisions, strict=True):
        keep = ~np.isin(whole, positive)
        block = whole[keep]
        varying = effect[block] >= 0
        if not varying.any():
            continue
        root = inverse_root(precision[np.ix_(keep, keep)] + np.diag(to_reference[block]))
        covariance, axes = root @ root.T, np.eye(len(block))
        for k in np.unique(effect[block[varying]]):
            own = effect[block] == k
            variances, axes[np.ix_(own, own)] = np.linalg.eigh(covariance[np.ix_(own, own)])
            share[block[own]] = np.clip(variances * np.exp(-2 * reference[k]), 0, 1)
        # The block's other parameters, such as a walk's start, follow the effects as they shrink.
        among, across = np.ix_(varying, varying), np.ix_(~varying, varying)
        axes[across] = np.linalg.solve(covariance[among], covariance[across].T).T @ axes[among]
        parts.append((block, axes))
    return LinearMap.pack(np.zeros(size), parts), share
