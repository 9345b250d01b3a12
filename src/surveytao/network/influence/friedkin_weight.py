"""Estimate the weight of influence in Friedkin's model, from whatever waves there are."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from surveytao.arrays import Floats, Ints
from surveytao.config.network_influence import Friedkin
from surveytao.errors import InputError, listing
from surveytao.formula.syntax import Name
from surveytao.network import pooling
from surveytao.network.influence.autocorrelation import Autocorrelation, Estimate
from surveytao.network.influence.lnam import inner_matrix
from surveytao.network.influence.waves import cross_section, regress_rows
from surveytao.network.peers import Peers
from surveytao.network.reading.population import Population
from surveytao.network.reading.variables import Variables
from surveytao.regression.model import Model

_TERM = "influence"


class Weight(NamedTuple):
    """`first` is by draw and one of `nodes`. The weight is the first term of `fitted`."""

    method: str
    fitted: pooling.Fitted
    table: pd.DataFrame
    nodes: Ints
    first: Floats


def estimate(
    settings: Friedkin,
    outcome: str,
    population: Population,
    variables: Variables,
    peers: Peers,
    waves: Ints,
) -> Weight:
    size, period = len(population.nodes), waves[-1] if len(waves) else None
    start = np.full(size, waves[0] if len(waves) else 0)
    if settings.influence is None and len(waves) < 2:
        if not settings.covariates:
            raise InputError(
                "To estimate the weight, give two or more waves (--panel, --fit) or covariates "
                "that explain first opinions. Or set it yourself (--influence)."
            )
        nodes, columns = cross_section(population, variables, outcome, settings.covariates, start)
        return _from_equilibrium(columns, peers, period, nodes)
    y = variables.grid(outcome, waves if len(waves) else start[:1])
    is_seen = ~np.isnan(y[0])
    entry, nodes = is_seen.argmax(axis=1), np.flatnonzero(is_seen.any(axis=1))
    if len(absent := population.ids[~is_seen.any(axis=1)]):
        population.note(f"{len(absent):,} have no {outcome}, and are left out: {listing(absent)}.")
    if entry.any():
        population.note(f"{(entry > 0).sum():,} start from a later wave, their first with a value.")
    first = y[:, np.arange(size), entry]
    if settings.influence is not None:
        method = "given"
        fitted = pooling.Fitted([_TERM], np.full((1, 1), settings.influence), np.zeros((1, 1)))
    elif settings.settled:
        method, fitted = "settled", _from_two_ends(first, y[:, :, -1], entry, peers, waves)
    else:
        method, fitted = "rounds", _from_rounds(y, first, population, variables, peers, waves)
    table = fitted.table() if method != "given" else _given(fitted)
    if settings.covariates:
        start = waves[entry] if len(waves) else start
        table = pd.concat([table, _explain_first(settings, outcome, population, variables, start)])
    return Weight(method, fitted, table, nodes, first[:, nodes])


def _given(fitted: pooling.Fitted) -> pd.DataFrame:
    return pd.DataFrame({"term": [_TERM], "mean": fitted.coefficients[0]})


def _fitted(names: list[str], fits: list[Estimate], order: Ints) -> pooling.Fitted:
    coefficients, errors = (np.array([fit[part] for fit in fits])[:, order] for part in (0, 1))
    return pooling.Fitted(names, coefficients, errors)


def _from_equilibrium(
    columns: pooling.Columns, peers: Peers, period: int | None, nodes: Ints
) -> Weight:
    """At equilibrium the model is lnam's, whose coefficients are (1 - alpha) B."""
    weights = inner_matrix(peers, period, nodes, is_scaled=True)
    is_alone = weights.sum(axis=1) == 0
    model, fits, first = Autocorrelation([weights], []), [], []
    for y, x in map(columns.draw, range(columns.draws)):
        # For an isolate y = X B, which holds if it heeds itself in the mean but not in the error.
        alone = np.zeros(len(y))
        for _ in range(100):
            fit = model.fit(y, x, (weights @ y + alone)[None])
            if (alpha := fit.coefficients[-1]) >= 1:
                raise InputError("The weight of influence reaches 1, so there is no equilibrium.")
            own = fit.coefficients[:-1] @ x / (1 - alpha)
            if np.allclose(alone, alone := own * is_alone, atol=1e-7 * y.std()):
                break
        fits.append(fit)
        first.append(own)
    names = [_TERM, *(f"(1 - influence) {name}" for name in columns.names)]
    fitted = _fitted(names, fits, np.arange(len(names)) - 1)
    return Weight("equilibrium", fitted, fitted.table(), nodes, np.array(first))


def _from_two_ends(
    first: Floats, last: Floats, entry: Ints, peers: Peers, waves: Ints
) -> pooling.Fitted:
    """y - y(1) = alpha (W y - y(1)), in which W y is no more given than y is."""
    nodes = np.flatnonzero(~np.isnan(last[0]) & (entry < len(waves) - 1))
    weights = inner_matrix(peers, waves[-1], nodes, is_scaled=True)
    model, heeds = Autocorrelation([weights], []), weights.sum(axis=1) > 0
    fits = [
        model.fit(y - start, np.ones((1, len(y))), (weights @ y - start * heeds)[None])
        for start, y in zip(first[:, nodes], last[:, nodes], strict=True)
    ]
    return _fitted([_TERM], fits, np.array([-1]))


def _from_rounds(
    y: Floats,
    first: Floats,
    population: Population,
    variables: Variables,
    peers: Peers,
    waves: Ints,
) -> pooling.Fitted:
    """y(t) - y(1) = alpha (W y(t - 1) - y(1)), and a shift for each wave that all share."""
    around = np.stack([peers.mean(y[:, :, k], wave) for k, wave in enumerate(waves[:-1])], axis=-1)
    has_begun = np.isfinite(y[0]).cumsum(axis=1)[:, :-1] > 0
    node, column = np.nonzero(has_begun & np.isfinite(y[0, :, 1:] + around[0]))
    if not len(node):
        raise InputError("No node has a value in two waves, and a neighbour with a value.")
    own = {"moved": y[:, node, column + 1], _TERM: around[:, node, column]}
    own = {name: values - first[:, node] for name, values in own.items()}
    model, period = Model(f"moved ~ {_TERM} | period", "id"), waves[column + 1]
    return regress_rows(model, variables, population, node, period, own)


def _explain_first(
    settings: Friedkin, outcome: str, population: Population, variables: Variables, start: Ints
) -> pd.DataFrame:
    model = Model(f"{Name(outcome)} ~ {settings.covariates}")
    return regress_rows(model, variables, population, np.arange(len(start)), start, {}).table()
