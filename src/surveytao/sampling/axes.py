"""Find the axes along which varying effects shrink."""

from collections.abc import Iterator

import numpy as np

from surveytao.arrays import Bools, Floats, Ints
from surveytao.sampling.curvature import Arrow, inverse_root
from surveytao.sampling.shrinking import Axes, Shrinking

_FIRST_SHARE = 0.8
# Following costs time, so an effect may misplace this much variance when its sd moves as usual.
_UNFOLLOWED = 0.6
_LEAST_VARIANCE_OF_LOG_SD = 1e-3


def _groups(
    arrow: Arrow, positive: Ints, effects: Ints
) -> Iterator[tuple[int, Bools, Ints, dict[int, slice]]]:
    """Each block's and the border's place, unbounded coordinates, and effects among these."""
    for place, whole in enumerate([*arrow.blocks, arrow.border]):
        is_kept = ~np.isin(whole, positive)
        edges = np.searchsorted(whole[is_kept], effects[:, :2]).tolist()
        if owns := {k: slice(*pair) for k, pair in enumerate(edges) if pair[0] < pair[1]}:
            yield place, is_kept, whole[is_kept], owns


def first_axes(start: Floats, arrow: Arrow, positive: Ints, effects: Ints) -> Shrinking:
    """Before anything is known: every element mostly non-centred."""
    groups = []
    for *_, group, owns in _groups(arrow, positive, effects):
        found = []
        for k, own in owns.items():
            size, log_sd = own.stop - own.start, effects[k, 2]
            share, mean = np.full(size, _FIRST_SHARE), np.zeros(size)
            found.append(Axes(own, log_sd, start[log_sd], share, mean, np.eye(size), np.empty(0)))
        groups.append((group, found))
    return Shrinking.pack(groups)


def principal_axes(
    rows: Floats, at: Floats, points: Floats, arrow: Arrow, positive: Ints, effects: Ints
) -> Shrinking:
    """Fit the map to draws of x. `rows` is the mean `curvature` over the draws `at`."""
    log_sds = points[:, effects[:, 2]]
    reference, mean = np.median(log_sds, axis=0), points.mean(axis=0)
    to_reference = np.zeros(len(mean))
    for k, (first, end, log_sd) in enumerate(effects):
        to_reference[first:end] = np.exp(-2 * reference[k]) - np.exp(-2 * at[:, log_sd]).mean()
    precisions = [rows[: len(block), block] for block in arrow.blocks]
    precisions.append(rows[arrow.width :, arrow.border])
    usual_move = np.maximum(log_sds.var(axis=0), _LEAST_VARIANCE_OF_LOG_SD)
    allowed = _UNFOLLOWED / usual_move / (effects[:, 1] - effects[:, 0])

    groups = []
    for place, is_kept, group, owns in _groups(arrow, positive, effects):
        precision = precisions[place][np.ix_(is_kept, is_kept)] + np.diag(to_reference[group])
        root, found = inverse_root(precision), []
        for k, own in owns.items():
            covariance = root[own] @ root.T
            variances, directions = np.linalg.eigh(covariance[:, own])
            share = np.clip(variances * np.exp(-2 * reference[k]), 0, 1)
            followers = directions.T @ covariance / variances[:, None]
            followers[:, own] = 0
            stiffness = np.einsum("ij,ij->j", directions, precision[own, own] @ directions)
            error = (variances * stiffness - 1) * share**2
            order = np.argsort(-error)
            directions, followed = directions.T[order], order[error[order] > allowed[k]]
            centre = directions @ mean[group[own]]
            found.append(
                Axes(
                    own,
                    effects[k, 2],
                    reference[k],
                    share[order],
                    centre,
                    directions,
                    followers[followed],
                )
            )
        groups.append((group, found))
    return Shrinking.pack(groups)
