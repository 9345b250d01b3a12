"""Asparouhov and Muthén's (2014) alignment of one factor across many groups.

Any factor means and variances fit as well as the configural model's zeros and ones. Alignment
takes those under which most loadings and intercepts agree. Below, `values` are (2, group, item),
loadings then intercepts, and `place` is (2, group), the factor's means then its log SDs.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from surveytao.arrays import Bools, Floats
from surveytao.errors import InputError

MAX_GROUPS = 500
_TYPICAL_LOADING = 0.7  # of a standardised item
_PAIR_Z, _GROUP_Z = -ndtri(0.01 / 2), -ndtri(0.001 / 2)


@dataclass(frozen=True)
class Alignment:
    """The reference group's factor has mean 0 and variance 1. What a group lacks is NaN.

    The last four fields need the estimates' covariances, and are None without them.
    """

    means: Floats
    variances: Floats
    loadings: Floats  # (group, item)
    intercepts: Floats
    r_squared: Floats  # (2, item): of the loadings, then of the intercepts
    loss: float
    converged: bool
    agreeing_starts: int  # if only one reached the lowest loss, try more
    mean_covariance: Floats | None = None
    variance_errors: Floats | None = None
    noninvariant_loadings: Bools | None = None  # (group, item)
    noninvariant_intercepts: Bools | None = None

    @property
    def mean_errors(self) -> Floats | None:
        return None if self.mean_covariance is None else np.sqrt(np.diag(self.mean_covariance))


class _Loss:
    """The weighted mean of (d^2 + epsilon)^(1/4) over differences d between pairs of groups."""

    def __init__(self, values: Floats, sizes: Floats, epsilon: float) -> None:
        weights = np.sqrt(sizes / sizes.mean())[:, None] * ~np.isnan(values[0])
        self.values, self.epsilon = np.nan_to_num(values), epsilon
        self.weights = weights[:, None] * weights * (1 - np.eye(len(sizes)))[..., None]
        self.weights *= len(sizes) / self.weights.sum()  # so that each group's gradient is near one

    def aligned(self, place: Floats) -> Floats:
        loadings = self.values[0] * np.exp(-place[1, :, None])
        return np.array([loadings, self.values[1] - place[0, :, None] * loadings])

    def jacobian(self, place: Floats) -> Floats:
        """(place, value, group, item): each group's aligned values move with its own place."""
        loadings = self.aligned(place)[0]
        return np.array([[0 * loadings, -loadings], [-loadings, place[0, :, None] * loadings]])

    def in_values(self, aligned: Floats) -> tuple[float, Floats]:
        loss, slopes = 0.0, []
        for part in aligned:
            gaps = part[:, None] - part
            squares = gaps * gaps + self.epsilon
            terms = self.weights * np.sqrt(np.sqrt(squares))
            loss += terms.sum()
            slopes.append(-np.einsum("ghi,ghi->hi", terms, gaps / squares))
        return loss, np.array(slopes)

    def __call__(self, free: Floats, basis: Floats) -> tuple[float, Floats]:
        place = (basis @ free).reshape(2, -1)
        loss, slopes = self.in_values(self.aligned(place))
        return loss, np.einsum("pvgi,vgi->pg", self.jacobian(place), slopes).ravel() @ basis

    def second_derivatives(self, place: Floats) -> tuple[Floats, Floats, Floats]:
        """In place twice; in place and the configural values; and how those move aligned values."""
        aligned, jacobian, each = (
            self.aligned(place),
            self.jacobian(place),
            np.arange(place.shape[1]),
        )
        squares = (aligned[:, :, None] - aligned[:, None]) ** 2 + self.epsilon
        bends = self.weights * (0.5 * squares - 1.5 * self.epsilon) / squares**1.75
        bends[:, each, each] = -bends.sum(axis=2)
        by_aligned = np.einsum("pvgi,vghi->pgvhi", jacobian, bends)
        hessian = np.einsum("pgvhi,qvhi->pgqh", by_aligned, jacobian)
        mean, shrink = place[0, :, None], np.exp(-place[1, :, None])
        direct = np.array([[shrink, 0 * mean], [-mean * shrink, 1 + 0 * mean]])[..., 0]
        mixed = np.einsum("pgvhi,vwh->pgwhi", by_aligned, direct)
        # The gradient is also linear in the loadings, through the Jacobian itself.
        slopes = self.in_values(aligned)[1]
        by_loading = np.array([-slopes[1], mean * slopes[1] - slopes[0]])
        mixed[:, each, 0, each] += by_loading * shrink
        gradient = (by_loading * aligned[0]).sum(axis=2)
        hessian[:, each, 1, each] -= gradient
        hessian[1, each, 0, each] -= gradient[0]
        return hessian.reshape(place.size, -1), mixed.reshape(place.size, *aligned.shape), direct


def align(
    loadings: Floats,
    intercepts: Floats,
    sizes: Floats,
    covariances: Floats | None = None,
    *,
    item_sds: Floats | None = None,
    reference: int = 0,
    epsilon: float = 0.01,
    starts: int = 10,
    seed: int = 1,
) -> Alignment:
    """Align (group, item) estimates from a configural model whose factor has mean 0 and SD 1.

    NaN marks an item that a group lacks. `covariances` (group, 2 x items, 2 x items) are those of
    each group's loadings, then intercepts. The loss is taken in units of the pooled `item_sds`;
    without them, all items share the unit that makes their typical loading 0.7.
    """
    values = np.array([loadings, intercepts], float)
    values[:, np.isnan(values).any(axis=0)] = np.nan
    sizes = np.asarray(sizes, float)
    _check(values, sizes)
    groups, items = values.shape[1:]
    # A configural factor may point either way in each group.
    known = np.nan_to_num(values[0])
    along = known @ np.linalg.svd(known, full_matrices=False)[2][0]
    signs = np.where(along * along[reference] < 0, -1.0, 1.0)
    shared_unit = np.sqrt(np.nanmean(values[0] ** 2)) / _TYPICAL_LOADING
    sds = np.full(items, shared_unit) if item_sds is None else item_sds
    units = np.array([np.outer(signs, sds), np.outer(np.ones(groups), sds)])
    loss = _Loss(values / units, sizes, epsilon)

    # The variances multiply to one. Were one fixed, the loss would shrink all others' loadings.
    constraints = np.zeros((2, 2, groups))
    constraints[0, 0, reference] = constraints[1, 1] = 1
    basis = null_space(constraints.reshape(2, -1))
    place, lowest, converged, agreeing = _search(loss, basis, reference, starts, seed)

    unit = np.exp(place[1, reference])
    means, variances = place[0] / unit, np.exp(2 * place[1]) / unit**2
    means[reference] = 0
    aligned = np.where(np.isnan(values), np.nan, loss.aligned(place))
    r_squared = _r_squared(values / units, aligned, place)
    found = means, variances, aligned[0] * sds * unit, aligned[1] * sds, r_squared, lowest / groups
    if covariances is None:
        return Alignment(*found, converged, agreeing)

    noise = np.nan_to_num(covariances).reshape(groups, 2, items, 2, items)
    noise = np.einsum("gviwj,vgi,wgj->gviwj", noise, 1 / units, 1 / units)
    of_place, of_aligned = _covariances(loss, place, basis, noise)
    relative = np.eye(groups) - np.eye(groups)[reference]
    to_means = np.hstack([np.eye(groups) / unit, -np.outer(means, np.eye(groups)[reference])])
    to_means[reference] = 0
    to_variances = 2 * variances[:, None] * relative
    errors = np.sqrt(np.diag(to_variances @ of_place[groups:, groups:] @ to_variances.T))
    flags = np.zeros(values.shape, bool)
    for v, i in np.ndindex(2, items):
        if (has := ~np.isnan(aligned[v, :, i])).sum() > 1:
            covariance = of_aligned[v, i][np.ix_(has, has)]
            flags[v, has, i] = _outsiders(aligned[v, has, i], covariance, sizes[has])
    mean_covariance = to_means @ of_place @ to_means.T
    return Alignment(*found, converged, agreeing, mean_covariance, errors, flags[0], flags[1])


def _check(values: Floats, sizes: Floats) -> None:
    if not 2 <= len(sizes) <= MAX_GROUPS:
        raise InputError(f"Alignment takes 2 to {MAX_GROUPS} groups, and there are {len(sizes)}.")
    if np.isinf(values).any() or not (sizes > 0).all():
        raise InputError("Alignment needs finite estimates, and a size above zero for each group.")
    has = np.nan_to_num(values[0]) != 0
    parts, labels = connected_components(has @ has.T)
    if parts > 1:
        apart = np.flatnonzero(labels != labels[0])[0] + 1
        raise InputError(f"No chain of shared items links group {apart} with group 1.")


def _search(
    loss: _Loss, basis: Floats, reference: int, starts: int, seed: int
) -> tuple[Floats, float, bool, int]:
    """Start from least squares, and from guesses that each take a random few items on trust."""
    rng = np.random.default_rng(seed)
    loadings, intercepts = loss.values
    has = loadings != 0
    typical = loss.values.sum(axis=1) / np.maximum(has.sum(axis=0), 1)
    results = []
    for start in range(starts):
        trust = has * typical[0] * (rng.dirichlet(np.full(has.shape[1], 0.5)) if start else 1)
        fitted = np.array([loadings, intercepts - typical[1]]) * trust
        sds, means = fitted.sum(axis=2) / (trust @ typical[0])
        guess = np.concatenate([means - means[reference], np.log(np.clip(sds, 0.2, 5))])
        options = {"ftol": 1e-14, "gtol": 1e-6, "maxiter": 1000}
        results.append(
            minimize(loss, guess @ basis, (basis,), "L-BFGS-B", jac=True, options=options)
        )
    best = min(results, key=lambda result: result.fun)
    agreeing = sum(result.fun < best.fun * (1 + 1e-7) for result in results)
    converged = bool(np.abs(best.jac).max() < 1e-4)
    return (basis @ best.x).reshape(2, -1), float(best.fun), converged, int(agreeing)


def _r_squared(values: Floats, aligned: Floats, place: Floats) -> Floats:
    """The share of each parameter's variance over groups that the factor's place explains."""
    loadings, intercepts = np.ma.masked_invalid(aligned).mean(axis=1)
    expected = [np.exp(place[1, :, None]) * loadings, intercepts + place[0, :, None] * loadings]
    given = np.ma.masked_invalid(values)
    unexplained = (given - np.array(expected)).var(axis=1) / given.var(axis=1)
    return np.clip(1 - unexplained.filled(np.nan), 0, 1)


def _covariances(loss: _Loss, place: Floats, basis: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Of the place, and (value, item, group, group) of the aligned values, by the delta method.

    The loss's gradient stays zero as the configural values move, which says how the place moves.
    """
    hessian, mixed, direct = loss.second_derivatives(place)
    moves = np.tensordot(-basis @ np.linalg.pinv(basis.T @ hessian @ basis) @ basis.T, mixed, 1)
    with_values = np.einsum("avgi,gviwj->awgj", moves, noise, optimize=True)
    of_place = np.tensordot(with_values, moves, ([1, 2, 3], [1, 2, 3]))
    jacobian, each = loss.jacobian(place), np.arange(place.shape[1])
    with_direct = np.einsum("awhi,vwh->avhi", with_values, direct).reshape(2, -1, *mixed.shape[1:])
    cross = np.einsum("pvgi,pgvhi->vigh", jacobian, with_direct)
    square = of_place.reshape(place.shape * 2)
    of_aligned = np.einsum("pvgi,pgqh,qvhi->vigh", jacobian, square, jacobian) + cross + cross.mT
    of_aligned[..., each, each] += np.einsum("vwg,gwiui,vug->vig", direct, noise, direct)
    return of_place, of_aligned


def _outsiders(values: Floats, covariance: Floats, sizes: Floats) -> Bools:
    """The groups whose parameter differs from that of the largest set that agree."""
    own = np.diag(covariance)
    agree = (values[:, None] - values) ** 2 <= _PAIR_Z**2 * (own[:, None] + own - 2 * covariance)
    labels = connected_components(agree)[1]
    counts = np.bincount(labels, 1 + sizes / sizes.sum() / 2)  # respondents break ties
    inside = labels == counts.argmax()
    for _ in range(4 * len(values)):
        contrasts = np.eye(len(values)) - inside * sizes / (inside @ sizes)
        spread = ((contrasts @ covariance) * contrasts).sum(axis=1)
        z = np.abs(contrasts @ values) / np.sqrt(np.maximum(spread, 1e-20))
        # The worst leaves first, as it may have pulled the mean away from the others.
        if (z[inside] > _GROUP_Z).any():
            inside[np.argmax(z * inside)] = False
        elif (z[~inside] <= _GROUP_Z).any():
            inside |= z <= _GROUP_Z
        else:
            break
    return ~inside
