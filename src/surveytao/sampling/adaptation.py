"""Learn the sampler's coordinates from draws, with no model-specific code."""

from concurrent.futures import Executor

import numpy as np

from surveytao.arrays import Floats
from surveytao.sampling.coordinates import Coordinates
from surveytao.sampling.curvature import curvature
from surveytao.sampling.density import Density
from surveytao.sampling.straightening import Straightening, best_knees, principal_axes
from surveytao.sampling.whitening import whiten

_POINTS_FOR_AXES = 4


def first_guess(density: Density) -> Coordinates:
    """Coordinates to begin in: near-logarithmic positives, and mostly non-centred effects."""
    start, positive, effects = density.start, density.positive, density.effects
    straightening = Straightening(
        positive,
        4 * np.exp(start[positive]),
        effects,
        start[effects[:, 2]],
        np.full(len(start), 0.8),
    )
    return Coordinates.identity(len(start))._replace(straightening=straightening)


def learn(density: Density, points: Floats, hessians: int, pool: Executor) -> Coordinates:
    """Fit coordinates to draws of x, averaging the curvature over `hessians` of them."""
    arrow, positive, effects = density.arrow, density.positive, density.effects

    def some(draws: Floats, count: int) -> Floats:
        return draws[np.linspace(0, len(draws) - 1, count).astype(int)]

    def mean_curvature(coordinates: Coordinates, draws: Floats) -> Floats:
        log_density = density.under(coordinates)
        each = pool.map(lambda draw: curvature(log_density, draw, arrow), draws)
        return np.nan_to_num(sum(each) / len(draws), nan=0, posinf=0, neginf=0)

    plain = Coordinates.identity(points.shape[1])
    reference = np.median(points[:, effects[:, 2]], axis=0)
    few = some(points, min(hessians, _POINTS_FOR_AXES))
    axes, share = principal_axes(
        mean_curvature(plain, few), few, arrow, positive, effects, reference
    )
    in_logs = Straightening(positive[:0], np.empty(0), effects, reference, share)
    straight = Coordinates(plain.whitening, in_logs, axes)
    gradients = map(density.under(straight), straight.from_model(points))
    knee = best_knees(points[:, positive], np.array([by_u[positive] for _, by_u in gradients]))
    straight = straight._replace(straightening=in_logs._replace(positive=positive, knee=knee))

    u = straight.from_model(points)
    return straight._replace(
        whitening=whiten(u, mean_curvature(straight, some(u, hessians)), arrow)
    )
