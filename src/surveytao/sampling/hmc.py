"""Hamiltonian Monte Carlo for a density that is nearly standard normal.

The normal part of the motion is a rotation and is followed exactly, so steps err only on the rest
(Casas, Sanz-Serna and Shaw 2022). A trajectory that meets a narrow place is tried again in shorter
steps, by delayed rejection (Modi, Barnett and Carpenter 2024).
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from surveytao.arrays import Floats
from surveytao.sampling.chains import Chain, Run, check_moving, check_start
from surveytao.sampling.native import NativeDensity

# Log-uniform. Short ones renew the energy, which scales need, and long ones cross wide ridges.
_DURATIONS = 1.2, 4.5
_OUTER_KICK = 0.215  # of a two-stage step: 0.193 is the most accurate and 0.25 the most stable
_FIRST_STEP, _LEAST_STEP, _MOST_STEP, _JITTER = 0.4, 1e-4, 1.2, 0.15
_FAILED, _DIVERGED = 10.0, 1000.0  # ranges of the energy along a trajectory
_FINER = 3
_BATCH = 5
_STATISTICS = "diverging", "n_steps", "step_size", "energy", "longest", "acceptance_rate"

type _State = tuple[Floats, float, Floats]  # a point, its log-density and the gradient

_compiled = numba.njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})


@_compiled
def _follow(
    call: Any, table: int, state: _State, momentum: Floats, step: float, steps: int, limit: float
) -> tuple[_State, Floats, float, int]:
    """The end, its momentum, the rise in energy (infinite past `limit`), and the gradients used."""
    z, value, gradient, p = state[0].copy(), np.empty(1), state[2].copy(), momentum.copy()
    cos, sin, outer = math.cos(step / 2), math.sin(step / 2), _OUTER_KICK * step
    first = lowest = highest = energy = _kick(p, z, gradient, 0.0) - state[1]
    for taken in range(1, steps + 1):
        for kick in outer, step - 2 * outer:
            for i in range(len(z)):
                kicked = p[i] + kick * (gradient[i] + z[i])
                z[i], p[i] = cos * z[i] + sin * kicked, cos * kicked - sin * z[i]
            if call(len(z), z.ctypes.data, gradient.ctypes.data, value.ctypes.data, table):
                return state, p, math.inf, 2 * taken
        energy = _kick(p, z, gradient, outer) - value[0]
        lowest, highest = min(lowest, energy), max(highest, energy)
        if not highest - lowest < limit:
            return state, p, math.inf, 2 * taken
    return (z, value[0], gradient), p, energy - first, 2 * steps


@_compiled
def _kick(p: Floats, z: Floats, gradient: Floats, time: float) -> float:
    """Returns the kinetic energy."""
    twice = 0.0
    for i in range(len(p)):
        p[i] += time * (gradient[i] + z[i])
        twice += p[i] * p[i]
    return twice / 2


@_compiled
def _advance(
    call: Any,
    table: int,
    state: _State,
    size: float,
    most: int,
    trajectories: int,
    rng: Any,
    points: Floats,
    statistics: Floats,
) -> _State:
    """Fill `points` with draws, and `statistics`, which is zero, with their `_STATISTICS`."""
    for k in range(len(points)):
        row = statistics[k]
        for _ in range(trajectories):
            duration = math.exp(rng.uniform(math.log(_DURATIONS[0]), math.log(_DURATIONS[1])))
            steps = min(int(duration / size + rng.random()), most)
            step, p = (
                size * rng.uniform(1 - _JITTER, 1 + _JITTER),
                rng.standard_normal(len(state[0])),
            )
            row[2], row[3] = size, _kick(p, state[0], state[2], 0.0) - state[1]
            end, _, rise, cost = _follow(call, table, state, p, step, steps, _FAILED)
            row[1] += cost
            row[4] = max(row[4], 2 * steps)
            row[5] += math.exp(-max(rise, 0.0)) / trajectories
            is_retried, threshold = rise == math.inf, rng.standard_exponential()
            if is_retried:
                finer = step / _FINER, steps * _FINER
                end, p, rise, cost = _follow(call, table, state, p, finer[0], finer[1], _DIVERGED)
                row[0] += rise == math.inf
                row[1] += cost
            if is_retried and rise < threshold:
                # The move is reversible only if the way back would have been retried too.
                back = _follow(call, table, end, -p, step, steps, _FAILED)
                row[1] += back[3]
                rise = rise if back[2] == math.inf else math.inf
            if rise < threshold:
                state = end
        points[k] = state[0]
    return state


def run_chain(
    density: NativeDensity, start: Floats, run: Run, seed: int, on_draw: Callable[[], None]
) -> Chain:
    """Sample from `start`. An exception from `on_draw` ends the run."""
    check_start(density, start)
    rng, total = np.random.default_rng(seed), run.tune + run.draws
    points, statistics = np.empty((total, len(start))), np.zeros((total, len(_STATISTICS)))
    state, size, done = (start, *density(start)), _FIRST_STEP, 0
    while done < total:
        part = slice(done, done + 1 if done < run.tune else min(total, done + _BATCH))
        state = _advance(
            density.call,
            density.table.ctypes.data,
            state,
            size,
            2 ** (run.max_depth - 1),
            run.trajectories,
            rng,
            points[part],
            statistics[part],
        )
        for done in range(part.start + 1, part.stop + 1):
            on_draw()
            check_moving(points[:done])
        if done <= run.tune:  # Robbins-Monro
            size *= math.exp((statistics[done - 1, -1] - run.target_accept) * 3 / (done + 2) ** 0.8)
            size = min(max(size, _LEAST_STEP), _MOST_STEP)
    named = dict(zip(_STATISTICS, statistics[run.tune :].T, strict=True))
    longest = named.pop("longest")
    # As for NUTS, a depth is the base-2 logarithm of a trajectory's gradients.
    named["tree_depth"] = np.ceil(np.log2(longest)).astype(np.uint64)
    named["reached_max_treedepth"] = longest == 2**run.max_depth
    kinds = {"diverging": named["diverging"] > 0, "n_steps": named["n_steps"].astype(np.uint64)}
    return Chain(points[run.tune :], named | kinds)
