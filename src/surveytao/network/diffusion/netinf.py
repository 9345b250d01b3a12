"""NetInf (Gomez-Rodriguez, Leskovec and Krause), stopped as by Desmarais, Harden and Boehmke.

Each adoption is explained by its likeliest earlier one, which is far likelier if the network has
that pathway. A new pathway changes only what its receiver has to gain, so only that is recomputed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from surveytao.arrays import Floats

_INSIDE = np.log(0.5 / 1e-10)  # the log odds of a link inside the network against one outside


class Pathway(NamedTuple):
    source: int
    target: int
    gain: float
    p_value: float


def default_rate(times: Floats) -> float:
    """Midway between the rates if all copied the first adopter, and if all copied the last."""
    ordered = np.sort(times, axis=1)
    delays = ordered[:, 1:] - ordered[:, :1], np.diff(ordered, axis=1)
    return float(np.mean([1 / np.nanmean(delay) for delay in delays]))


def pathways(times: Floats, rate: float) -> Iterator[Pathway]:
    """The best first, from times by cascade and node, NaN where a node did not adopt."""
    count, size = times.shape
    cascades = [np.flatnonzero(~np.isnan(column)) for column in times.T]
    never_first = np.nan_to_num(times, nan=np.inf)

    def scores(target: int) -> Floats:
        """Of a link from each node, in the target's cascades, less a constant."""
        delay = never_first[cascades[target], target, None] - never_first[cascades[target]]
        return np.where(delay > 0, -rate * delay, -np.inf)

    best, gains = [], np.empty((size, size))  # by target and source
    for target in range(size):
        own = scores(target)
        best.append(np.nan_to_num(own.max(axis=1) - _INSIDE, neginf=0))
        gains[target] = np.maximum(own - best[target][:, None], 0).sum(axis=0)
    most, charged = gains.max(axis=1), np.zeros(count)
    while (gain := most.max()) > 1e-9:
        # Of equal gains the last is taken, as in NetworkInference, whatever the rounding.
        least = gain * (1 - 1e-12)
        target = int(np.flatnonzero(most >= least)[-1])
        source, own = int(np.flatnonzero(gains[target] >= least)[-1]), scores(target)
        rises = np.maximum(own[:, source] - best[target], 0)
        best[target] = np.maximum(best[target], own[:, source])
        gains[target] = np.maximum(own - best[target][:, None], 0).sum(axis=0)
        most[target] = gains[target].max()
        # As in NetworkInference, each pathway charges every cascade 1 / count, and a cascade that
        # gains has its earlier charges lifted.
        gaining = cascades[target][rises > 1e-9]
        changes = rises[rises > 1e-9] + charged[gaining]
        charged[gaining] = 0
        charged += 1 / count
        yield Pathway(source, target, gain, _vuong(changes, count))


def _vuong(rises: Floats, count: int) -> float:
    """One-sided, on the cascades' gains in log-likelihood, less 1 in all for the new parameter."""
    variance = (rises @ rises - rises.sum() ** 2 / count) / max(count - 1, 1)
    return float(ndtr((1 - rises.sum()) / np.sqrt(max(variance, 1e-300) * count)))
