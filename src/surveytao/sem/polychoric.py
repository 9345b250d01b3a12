"""Polychoric, polyserial and Pearson correlations in two steps: the margins, then each pair.

Each kind of pair is a class that holds all pairs of that kind and solves them at once. Besides
`rho`, it gives the scores from which `ordinal_moments` builds the asymptotic covariance.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, owens_t

from surveytao.arrays import Bools, Floats, Ints
from surveytao.errors import InputError

LARGEST = 0.999  # no correlation is estimated beyond this
_FAR = 12.0  # stands for an infinite threshold
_IMPOSSIBLE = np.sqrt(np.finfo(float).eps)  # as in lavaan, a cell this unlikely has no say
_MAX_STEPS, _SETTLED = 100, 1e-9


def _density(z: Floats) -> Floats:
    return np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)


def bivariate_normal_cdf(h: Floats, k: Floats, rho: Floats) -> Floats:
    """P(X < h, Y < k), by Owen's (1956) T function."""
    h, k = np.where(h == 0, 1e-20, h), np.where(k == 0, 1e-20, k)
    root = np.sqrt(1 - rho**2)
    wedges = owens_t(h, (k / h - rho) / root) + owens_t(k, (h / k - rho) / root)
    return (ndtr(h) + ndtr(k) - (h * k < 0)) / 2 - wedges


@dataclass(frozen=True)
class Margins:
    """Step one. Arrays over answers are (variable, row), and hold zero where one is missing.

    A variable's parameters are its thresholds, or else its mean and variance, padded to `width`.
    """

    categories: Ints
    weights: Floats
    seen: Bools
    codes: Ints
    z: Floats  # standardised answers, or codes
    means: Floats
    sds: Floats
    cuts: Floats  # (variable, width + 2), from far below to far above

    @property
    def width(self) -> int:
        return self.cuts.shape[1] - 2

    def scores(self, variable: int, rows: slice = slice(None)) -> Floats:
        """(parameter, row): derivatives of the variable's own log-likelihood."""
        if size := self.categories[variable]:
            cuts = self.cuts[variable, : size + 1]
            signs = np.eye(size - 1, size) - np.eye(size - 1, size, 1)
            table = signs * _density(cuts[1:-1, None]) / np.diff(ndtr(cuts))
            return table[:, self.codes[variable, rows]] * self.seen[variable, rows]
        z = self.z[variable, rows]
        return self.moment_scores(variable, -z, rows) * self.seen[variable, rows]

    def moment_scores(self, variable: int, by_z: Floats, rows: slice = slice(None)) -> Floats:
        """Turn a log-density's derivative in z into those in the mean and the variance."""
        sd = self.sds[variable]
        return -np.array([by_z / sd, (1 + by_z * self.z[variable, rows]) / (2 * sd**2)])


def margins(data: Floats, categories: Ints, weights: Floats, names: Sequence[str]) -> Margins:
    seen = ~np.isnan(np.ascontiguousarray(data.T))
    values = np.where(seen, np.ascontiguousarray(data.T), 0)
    codes = np.where(categories[:, None] > 0, values, 0).astype(np.int64)
    cuts = np.full((len(categories), max(int(categories.max()), 3) + 1), _FAR)
    cuts[:, 0] = -_FAR
    for j, size in enumerate(categories):
        given = values[j, seen[j] & (weights > 0)]
        if not given.size or given.min() == given.max():
            raise InputError(f"{names[j]} does not vary, so it has no correlations.")
        if size:
            counts = np.bincount(codes[j], weights * seen[j], size)
            if not counts.all():
                raise InputError(f"Nobody is in category {counts.argmin() + 1} of {names[j]}.")
            cuts[j, 1:size] = ndtri(counts.cumsum()[:-1] / counts.sum())
    totals = seen @ weights
    means = values @ weights / totals
    centred = (values - means[:, None]) * seen
    sds = np.sqrt(centred**2 @ weights / totals)
    return Margins(categories, weights, seen, codes, centred / sds[:, None], means, sds, cuts)


def _maximise(slopes: Callable[[Floats, Ints], tuple[Floats, Floats]], start: Floats) -> Floats:
    """Maximise many likelihoods in one correlation each, by secants kept within a bracket.

    `slopes(rho, which)` gives the derivatives and the information of the pairs still moving.
    """
    rho = np.clip(start, -0.99, 0.99)
    low, high = np.full_like(rho, -LARGEST), np.full_like(rho, LARGEST)
    before, slope_before = np.full_like(rho, np.nan), np.full_like(rho, np.nan)
    which = np.arange(len(rho))
    for _ in range(_MAX_STEPS):
        if not which.size:
            break
        at = rho[which]
        slope, information = slopes(at, which)
        low[which] = np.where(slope > 0, at, low[which])
        high[which] = np.where(slope < 0, at, high[which])
        secant = (slope_before[which] - slope) / (at - before[which])
        step = slope / np.where(secant > 0, secant, information + 1e-300)
        step = np.clip(step, 0.9 * (low[which] - at), 0.9 * (high[which] - at))
        before[which], slope_before[which], rho[which] = at, slope, at + step
        which = which[np.abs(step) > _SETTLED]
    return rho


class Polychoric:
    """Pairs of ordinal variables. All but the rows' scores comes from their cross-tables."""

    def __init__(self, margins: Margins, first: Ints, second: Ints, start: Floats) -> None:
        self.margins, self.first, self.second = margins, first, second
        size = margins.width + 1
        # A missing answer is one more category, whose cells are left out.
        self._codes = np.where(margins.seen, margins.codes, size)
        tables = [
            np.bincount(self._cells(i, j), margins.weights, (size + 1) ** 2)
            for i, j in zip(first, second, strict=True)
        ]
        self._counts = np.reshape(tables, (-1, size + 1, size + 1))[:, :-1, :-1]
        counts = self._without_empty_cells()

        def slopes(rho: Floats, which: Ints) -> tuple[Floats, Floats]:
            scores = self._cell_scores(rho, which)[0]
            return (counts[which] * scores).sum((1, 2)), (counts[which] * scores**2).sum((1, 2))

        self.rho = _maximise(slopes, start)
        self._scores, self._inverse = self._cell_scores(self.rho, np.arange(len(first)))

    def _cells(self, i: int, j: int, rows: slice = slice(None)) -> Ints:
        return self._codes[i, rows] * (self.margins.width + 2) + self._codes[j, rows]

    def _without_empty_cells(self) -> Floats:
        """Move half a respondent into the one empty cell of a 2 x 2 table, keeping its margins."""
        counts, sizes = self._counts.copy(), self.margins.categories
        empty = counts[:, :2, :2] == 0
        chosen = (sizes[self.first] == 2) & (sizes[self.second] == 2) & (empty.sum((1, 2)) == 1)
        move = np.array([[0.5, -0.5], [-0.5, 0.5]])
        counts[chosen, :2, :2] += 2 * (empty[chosen] * move).sum((1, 2), keepdims=True) * move
        return np.maximum(counts, 0)

    def _cell_scores(self, rho: Floats, which: Ints) -> tuple[Floats, Floats]:
        """Each cell's score, and one over its probability."""
        h, k, r = np.broadcast_arrays(
            self.margins.cuts[self.first[which], :, None],
            self.margins.cuts[self.second[which], None, :],
            rho[:, None, None],
        )
        below, density = ndtr(np.minimum(h, k)), np.zeros(h.shape)
        inner = (np.abs(h) < _FAR) & (np.abs(k) < _FAR)
        h, k, r = h[inner], k[inner], r[inner]
        root = np.sqrt(1 - r**2)
        below[inner] = bivariate_normal_cdf(h, k, r)
        density[inner] = _density(h) * _density((k - r * h) / root) / root
        chances = np.diff(np.diff(below, axis=1), axis=2)
        inverse = (chances > _IMPOSSIBLE) / np.maximum(chances, _IMPOSSIBLE)
        return np.diff(np.diff(density, axis=1), axis=2) * inverse, inverse

    def scores(self, rows: slice) -> Floats:
        """(pair, row): derivatives of the log-likelihood in rho."""
        tables = np.pad(self._scores, ((0, 0), (0, 1), (0, 1))).reshape(len(self.rho), -1)
        pairs = zip(tables, self.first, self.second, strict=True)
        return np.array([table[self._cells(i, j, rows)] for table, i, j in pairs])

    def information(self) -> tuple[Floats, Floats]:
        """Sums of rho's score times itself, and times those of (pair, side, parameter)."""
        rho, cuts = self.rho[:, None, None], self.margins.cuts
        weighted = self._counts * self._scores * self._inverse
        sides = []
        for own, other, cells in (
            (self.first, self.second, weighted),
            (self.second, self.first, weighted.mT),
        ):
            h, k = cuts[own, 1:-1, None], cuts[other, None, :]
            edges = _density(h) * np.diff(ndtr((k - rho * h) / np.sqrt(1 - rho**2)), axis=2)
            sides.append(-(edges * np.diff(cells, axis=1)).sum(2))
        return (self._counts * self._scores**2).sum((1, 2)), np.stack(sides, axis=1)


class Polyserial:
    """Pairs whose first variable is continuous: polyserial, or Pearson if the second is too."""

    def __init__(self, margins: Margins, first: Ints, second: Ints, start: Floats) -> None:
        self.margins, self.first, self.second = margins, first, second

        def slopes(rho: Floats, which: Ints) -> tuple[Floats, Floats]:
            scores = (self._derivatives(pair, r)[0] for pair, r in zip(which, rho, strict=True))
            sums = np.array([(s @ margins.weights, s**2 @ margins.weights) for s in scores])
            return sums[:, 0], sums[:, 1]

        self.rho = _maximise(slopes, start)

    def _derivatives(self, pair: int, rho: float, rows: slice = slice(None)) -> list[Floats]:
        """By rho, by the first z, and by the second z or by its upper and lower thresholds."""
        m, i, j = self.margins, self.first[pair], self.second[pair]
        x, both, rest = m.z[i, rows], m.seen[i, rows] & m.seen[j, rows], 1 - rho**2
        if not m.categories[j]:
            y = m.z[j, rows]
            by_x, by_y = (rho * y - x) / rest, (rho * x - y) / rest
            return [(rho / rest + by_x * by_y) * both, by_x, by_y]
        cuts = m.cuts[j, m.codes[j, rows] + np.array([[1], [0]])]
        limits = (cuts - rho * x) / np.sqrt(rest)
        chance = np.maximum(ndtr(limits[0]) - ndtr(limits[1]), _IMPOSSIBLE)
        upper, lower = _density(limits) * (np.abs(cuts) < _FAR) / (chance * np.sqrt(rest))
        by_rho = (upper * (cuts[0] * rho - x) - lower * (cuts[1] * rho - x)) / rest
        return [by_rho * both, -x - rho * (upper - lower), upper, -lower]

    def scores(self, rows: slice) -> Floats:
        return np.array([self._derivatives(pair, r, rows)[0] for pair, r in enumerate(self.rho)])

    def information(self) -> tuple[Floats, Floats]:
        m = self.margins
        own, cross = np.empty_like(self.rho), np.zeros((len(self.rho), 2, m.width))
        for pair, (i, j) in enumerate(zip(self.first, self.second, strict=True)):
            by_rho, by_x, *by_second = self._derivatives(pair, self.rho[pair])
            weighted = by_rho * m.weights
            own[pair] = weighted @ by_rho
            cross[pair, 0, :2] = m.moment_scores(i, by_x) @ weighted
            if m.categories[j]:
                up, down = (np.bincount(m.codes[j], weighted * by, m.width + 1) for by in by_second)
                cross[pair, 1] = up[:-1] + down[1:]
            else:
                cross[pair, 1, :2] = m.moment_scores(j, by_second[0]) @ weighted
        return own, cross
