"""An outcome on the nodes, in one wave or several, with its covariates."""

from collections.abc import Mapping, Sequence

import numpy as np

from surveytao.arrays import Floats, Ints
from surveytao.config.network_influence import OnWaves
from surveytao.errors import InputError, listing
from surveytao.formula.syntax import Name
from surveytao.network import pooling
from surveytao.network.reading.population import Population
from surveytao.network.reading.variables import Variables
from surveytao.regression.design import refuse_collinear
from surveytao.regression.model import Model


def read_waves(settings: OnWaves, outcomes: Sequence[str]) -> tuple[Population, Variables, Ints]:
    """There are no waves if the outcomes are plain attributes of the nodes."""
    population = Population(settings)
    variables = Variables(population, settings.panel)
    waves = every = np.unique(np.concatenate([variables.periods(name) for name in outcomes]))
    if settings.first_year is not None:
        waves = waves[waves >= settings.first_year]
    if settings.last_year is not None:
        waves = waves[waves <= settings.last_year]
    if len(every) and not len(waves):
        raise InputError(f"The outcome's periods run from {every[0]} to {every[-1]}.")
    waves = waves[:: -settings.step][::-1]
    population.settle((waves[0], waves[-1]) if len(waves) else None, [variables.listed])
    draws = len(population.opinion.draws) if population.opinion else 1
    pooling.check_size(len(population.nodes), len(waves), draws)
    return population, variables, waves


def regress_rows(
    model: Model,
    variables: Variables,
    population: Population,
    node: Ints,
    period: Ints,
    own: Mapping[str, Floats],
) -> pooling.Fitted:
    values = variables.values(model, node, period, own)
    is_kept, left_out = pooling.usable(model, values)
    if left_out:
        population.note(pooling.explain(left_out))
    rows = pooling.Rows(population.nodes["id"].to_numpy(), node, period).keeping(is_kept)
    return pooling.regress(model, pooling.take(values, is_kept), rows, "ols")


def cross_section(
    population: Population, variables: Variables, outcome: str, covariates: str, period: Ints
) -> tuple[Ints, pooling.Columns]:
    """The nodes that have the outcome and every covariate in their period, and those columns."""
    model = Model(f"{Name(outcome)} ~ {covariates or 1}")
    if model.effects:
        raise InputError("This model absorbs no fixed effects. Write factor(x) among the terms.")
    nodes, ids = np.arange(len(population.nodes)), population.nodes["id"].to_numpy()
    values = variables.values(model, nodes, period, {})
    is_kept, _ = pooling.usable(model, values)
    if len(absent := ids[~is_kept]):
        population.note(f"{len(absent):,} with a missing value are left out: {listing(absent)}.")
    rows = pooling.Rows(ids, nodes[is_kept], None)
    columns = pooling.Columns(model, pooling.take(values, is_kept), rows)
    y, x = columns.draw(0)
    if len(y) <= len(x):
        raise InputError(f"{len(y)} nodes are too few for {len(x)} terms.")
    if np.ptp(y) == 0:
        raise InputError(f"{outcome} is the same for all the nodes used.")
    refuse_collinear(columns.names, x, x)
    return rows.node, columns
