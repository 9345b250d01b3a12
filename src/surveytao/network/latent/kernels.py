"""The latent space likelihood, and a Hamiltonian trajectory on it.

A state is the positions node by node, then the nodes' effects, and then the coefficients.
"""

import math
from typing import Any

from surveytao.arrays import Floats
from surveytao.network.ergm.kernels import compiled


@compiled
def _likelihood(state: Floats, data: Any, gradient: Floats, has_value: bool) -> float:
    ends, effects, design, ties, dimensions = data
    first, value = len(state) - design.shape[1], 0.0
    for k in range(len(state)):
        gradient[k] = 0
    for d in range(len(ends)):
        a, b, square, odds = ends[d, 0] * dimensions, ends[d, 1] * dimensions, 1e-20, 0.0
        for k in range(dimensions):
            square += (state[a + k] - state[b + k]) ** 2
        for k in range(design.shape[1]):
            odds += design[d, k] * state[first + k]
        for k in range(effects.shape[1]):
            odds += state[effects[d, k]]
        distance = math.sqrt(square)
        odds -= distance
        small = math.exp(-abs(odds))
        residual = ties[d, 0] - ties[d, 1] * (1.0 if odds > 0 else small) / (1 + small)
        if has_value:
            value += ties[d, 0] * odds - ties[d, 1] * (max(odds, 0.0) + math.log1p(small))
        for k in range(dimensions):
            pull = residual / distance * (state[a + k] - state[b + k])
            gradient[a + k] -= pull
            gradient[b + k] += pull
        for k in range(design.shape[1]):
            gradient[first + k] += residual * design[d, k]
        for k in range(effects.shape[1]):
            gradient[effects[d, k]] += residual
    return value


@compiled
def leapfrog(
    state: Floats,
    momentum: Floats,
    gradient: Floats,
    sizes: Floats,
    steps: int,
    prior: Any,
    data: Any,
) -> float:
    """Move in place, and return the log-likelihood at the end. `gradient` is its gradient."""
    centres, precisions = prior
    value = 0.0
    for step in range(steps):
        for k in range(len(state)):
            momentum[k] += sizes[k] / 2 * (gradient[k] - precisions[k] * (state[k] - centres[k]))
            state[k] += sizes[k] * momentum[k]
        value = _likelihood(state, data, gradient, step == steps - 1)
        for k in range(len(state)):
            momentum[k] += sizes[k] / 2 * (gradient[k] - precisions[k] * (state[k] - centres[k]))
    return value
