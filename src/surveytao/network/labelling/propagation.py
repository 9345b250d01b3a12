"""The relational classifier and loopy belief propagation. A label of -1 is unknown."""

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg

from surveytao.arrays import Floats, Ints

MAX_ROUNDS, _TOLERANCE, _UNDAMPED, _TINY = 200, 1e-6, 30, 1e-300


def one_hot(labels: Ints, count: int) -> Floats:
    return (labels[:, None] == np.arange(count)).astype(float)


def relational(ties: csr_array, labels: Ints, fallback: Floats) -> tuple[Floats, bool]:
    """The limit of giving each node the weighted mean of its neighbours' probabilities.

    It solves a linear system in the graph's Laplacian. Nodes that no label reaches keep `fallback`.
    """
    component = connected_components(ties, directed=False)[1]
    is_free = (labels < 0) & np.isin(component, component[labels >= 0])
    known = one_hot(labels, fallback.shape[1])
    beliefs, is_settled = np.where((labels >= 0)[:, None], known, fallback), True
    if is_free.any():
        rows = ties[is_free]
        strength = rows.sum(axis=1)
        laplacian, scaling = diags_array(strength) - rows[:, is_free], diags_array(1 / strength)
        for label, pull in enumerate((rows @ known).T):
            beliefs[is_free, label], failed = cg(laplacian, pull, rtol=1e-12, M=scaling)
            is_settled &= not failed
    return beliefs.clip(0, 1), is_settled


def _normalised(logs: Floats) -> Floats:
    weights = np.exp(logs - logs.max(axis=0))
    return weights / weights.sum(axis=0)


def propagate(
    source: Ints, target: Ints, priors: Floats, potentials: Floats, tolerance: float = _TOLERANCE
) -> tuple[Floats, bool]:
    """Sum-product marginals, and whether the messages settled. They are exact on a tree.

    `potentials[a, b]` weighs a tie whose source has label a and whose target has label b. A known
    node has a prior of 0 for the other labels.
    """
    size, count = priors.shape
    is_open, own = priors.max(axis=1) < priors.sum(axis=1), np.log(priors.T.clip(_TINY))
    logs = np.log(potentials.clip(_TINY))
    # A known node's messages never change, so they are added once to its neighbours' priors.
    for sender, receiver, table in (source, target, logs), (target, source, logs.T):
        is_fixed = ~is_open[sender] & is_open[receiver]
        told = table[priors.argmax(axis=1)[sender[is_fixed]]]
        own += [np.bincount(receiver[is_fixed], column, size) for column in told.T]
    is_live = is_open[source] & is_open[target]
    source, target, ties = source[is_live], target[is_live], int(is_live.sum())
    messages, beliefs, change = np.zeros((2, count, ties)), own.copy(), np.inf
    ways = (source, target, potentials.T), (target, source, potentials)
    for turn in range(MAX_ROUNDS if ties else 0):
        change = 0.0
        for way, (sender, receiver, table) in enumerate(ways):
            # The product of what the sender has heard, leaving out the receiver's message.
            new = table @ _normalised(beliefs.take(sender, axis=1) - messages[1 - way]) + _TINY
            step = np.log(new / new.sum(axis=0)) - messages[way]
            change = max(change, abs(step).max())
            step *= 0.5 if turn > _UNDAMPED else 1  # damping calms oscillation around loops
            messages[way] += step
            beliefs += [np.bincount(receiver, row, size) for row in step]
        if change < tolerance:
            break
    return _normalised(beliefs).T * (priors > 0), not ties or change < tolerance


def learn_potentials(source: Ints, target: Ints, labels: Ints, count: int) -> Floats:
    """How much more often two labels are tied than their shares of ties predict.

    Ties whose ends are both known are counted. As many more as there are cells are added, half at
    random and half between like labels, so that few known ties give mild homophily.
    """
    is_known = (labels[source] >= 0) & (labels[target] >= 0)
    cells = labels[source[is_known]] * count + labels[target[is_known]]
    seen = np.bincount(cells, minlength=count**2).reshape(count, count)
    pairs = seen + seen.T + 1 + count * np.eye(count)
    return pairs * pairs.sum() / np.outer(pairs.sum(axis=1), pairs.sum(axis=0))
