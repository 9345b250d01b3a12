"""Tests between nested models."""

from typing import Literal

import numpy as np

from surveytao.sem.fitting.blocks import Freedom
from surveytao.sem.inference.fit import ChiSquare, Fit

type Correction = Literal["satorra.bentler.2001", "satorra.bentler.2010", "satorra.2000"]


def difference_test(
    free: Fit, restricted: Fit, correction: Correction | None = None
) -> tuple[ChiSquare, str]:
    """The test and its name. Where the 2001 correction is negative, that of 2010 stands in."""
    df, method = restricted.df - free.df, free.method
    chisq = max(restricted.test.chisq - free.test.chisq, 0.0)
    if not method.is_scaled or df <= 0:
        return ChiSquare(chisq, df, 1.0), "standard"
    if correction == "satorra.2000" or (not correction and method.test == "scaled.shifted"):
        return _satorra(free, restricted, chisq, df), "satorra.2000"
    trace = restricted.test.trace - (free.test.trace if free.df else 0)
    if correction == "satorra.bentler.2001" or (not correction and trace > 0):
        return ChiSquare.from_traces(chisq, df, trace), "satorra.bentler.2001"
    # The free model at the restricted estimates, which both spread over the same slots.
    if free.layout.structure.slots != restricted.layout.structure.slots:
        return _satorra(free, restricted, chisq, df), "satorra.2000"
    there = Fit(free.evidence, free.layout, restricted.solution)
    trace = restricted.test.trace - (there.test.trace if free.df else 0)
    if trace > 0 or correction:
        return ChiSquare.from_traces(chisq, df, trace), "satorra.bentler.2010"
    return _satorra(free, restricted, chisq, df), "satorra.2000"


def _satorra(free: Fit, restricted: Fit, chisq: float, df: int) -> ChiSquare:
    """Satorra (2000), scaled and shifted, with lavaan's projection of one Jacobian on the other."""
    wide, narrow = free.point.jacobian, restricted.point.jacobian
    wide = wide * free.evidence.is_observed[..., None]
    projection, crossed = free.freedom.invert(wide.mT @ wide, False), wide.mT @ narrow

    # The projected step of a group depends on the others only through a few shared numbers c.
    # They join the restricted model's shared parameters, with multipliers that hold them in place.
    (groups, _, border), own = projection.factor.shape, narrow.shape[2]
    mapping = np.concatenate(
        [projection.diagonal @ crossed, projection.factor, np.zeros_like(projection.factor)], axis=2
    )
    information = mapping.mT @ free.expected @ mapping
    holding = np.concatenate(
        [
            projection.core @ projection.factor.mT @ crossed,
            np.broadcast_to(-np.eye(border) / groups, (groups, border, border)),
        ],
        axis=2,
    )
    information[:, own + border :, : own + border] = holding
    information[:, : own + border, own + border :] = holding.mT
    kept = restricted.freedom.shared.shape[2]
    shared = np.zeros((groups, own + 2 * border, kept + 2 * border))
    shared[:, :own, :kept], shared[:, own:, kept:] = restricted.freedom.shared, np.eye(2 * border)
    is_local = np.pad(restricted.freedom.is_local, ((0, 0), (0, 2 * border)))
    inverse = Freedom(is_local, shared).invert(information, is_definite=False)

    gap = free.freedom.invert(free.expected, False) - inverse.mapped(mapping)
    return ChiSquare.from_traces(chisq, df, *gap.traces(free.meat))
