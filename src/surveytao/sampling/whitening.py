"""The linear map under which a block-arrow posterior looks standard normal."""

import numpy as np

from surveytao.arrays import Floats
from surveytao.sampling.curvature import Arrow, inverse_root
from surveytao.sampling.linear import LinearMap

_NEGLIGIBLE_CORRELATION = 1e-4


def whiten(points: Floats, rows: Floats, arrow: Arrow) -> LinearMap:
    """Fit the map to posterior draws and to their mean `curvature`.

    The border comes first. Each block then follows the border coordinates that it touches.
    """
    border_rows = rows[arrow.width :]
    schur = border_rows[:, arrow.border]
    negligible = _NEGLIGIBLE_CORRELATION * np.sqrt(np.abs(np.diag(schur)))
    parts = []
    for block in arrow.blocks:
        root = inverse_root(rows[: len(block), block])
        coupling = border_rows[:, block] @ root
        links = np.flatnonzero(np.linalg.norm(coupling, axis=1) > negligible)
        coupling = coupling[links]
        schur[np.ix_(links, links)] -= coupling @ coupling.T
        parts.append((np.r_[block, arrow.border[links]], np.hstack([root, -root @ coupling.T])))
    if len(arrow.border):
        parts.insert(0, (arrow.border, _stretch(inverse_root(schur), points[:, arrow.border])))
    return LinearMap.pack(points.mean(axis=0), parts)


def _stretch(root: Floats, points: Floats) -> Floats:
    """Widen the map where the draws spread clearly further than the curvature says.

    That happens along curved ridges, which are what mixes slowest.
    """
    count, size = points.shape
    if count < 5 * size:
        return root
    z = np.linalg.solve(root, (points - points.mean(axis=0)).T)
    variances, directions = np.linalg.eigh(z @ z.T / count)
    by_chance = (1 + np.sqrt(size / count)) ** 2  # the Marchenko-Pastur edge
    return root @ directions * np.sqrt(np.where(variances > by_chance, variances, 1))
