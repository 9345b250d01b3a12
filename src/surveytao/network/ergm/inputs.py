"""From settings to one network with its covariates, at the posterior mean and on draws."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from surveytao.arrays import Floats
from surveytao.config.network_layers import MAIN, OPINION
from surveytao.config.network_tie_models import OnPairsOfNodes
from surveytao.errors import InputError, listing
from surveytao.formula.syntax import Formula
from surveytao.network.ergm.graphs import Graphs, to_matrix
from surveytao.network.ergm.terms.arguments import words
from surveytao.network.graph import Network
from surveytao.network.reading.opinion import Opinion
from surveytao.network.reading.population import Population
from surveytao.network.sources import drawn_networks, load_network
from surveytao.tables.text_table import column_key

_MOST_NAMED = 20


@dataclass(frozen=True)
class Data:
    """`drawn` gives the graphs of each of `draws` posterior draws, if any input has them."""

    graphs: Graphs
    draws: int
    drawn: Callable[[int], Graphs]

    def changed(self, change: Callable[[Graphs], Graphs]) -> "Data":
        return Data(change(self.graphs), self.draws, lambda k: change(self.drawn(k)))

    def refits(self, most: int) -> Iterable[tuple[int, Graphs]]:
        for k in np.unique(np.linspace(0, self.draws - 1, min(most, self.draws)).round()):
            yield int(k), self.drawn(int(k))


def mentioned(formula: Formula) -> set[str]:
    return set(map(column_key, words(formula.right)))


def load(settings: OnPairsOfNodes, formula: Formula, is_weighted: bool = False) -> Data:
    """Nodes that lack an attribute of the formula are left out."""
    names, built = mentioned(formula), list[Network]()
    if settings.tie_file is None and (settings.fit or settings.ties):
        from surveytao.network.building.ties import build_ties

        ensemble = build_ties(settings)
        network, built = ensemble.network, drawn_networks(ensemble) if settings.fit else []
        if OPINION in names and settings.ties in (None, "levels"):
            raise InputError(
                "Ties built from levels of opinion are explained by opinion by construction. "
                "Give ties of your own (--edges), or use ties: comovement."
            )
        is_unjudged = np.triu(np.ones((network.size,) * 2, bool), 1)
        is_unjudged[ensemble.pairs] = False
        network = network.with_unknown(np.argwhere(is_unjudged))
    else:
        network = load_network(settings, allows_unknown=True)
    opinion = None
    if OPINION in names and settings.fit:
        levels, draws = Opinion.read(settings).levels(settings.year)
        place = pd.Index(levels["id"]).get_indexer(network.ids)
        opinion = np.where(place >= 0, draws[:, place], np.nan)
        mean = levels["opinion"].reindex(place).to_numpy()
        network = replace(network, nodes=network.nodes.assign(opinion=mean))

    used = [column for column in network.nodes if column_key(column) in names]
    is_kept = network.nodes[used].notna().all(axis=1).to_numpy()
    if not is_kept.all():
        lacking = listing(name for name in used if network.nodes[name].isna().any())
        nodes = listing(network.ids[~is_kept], _MOST_NAMED)
        network = network.subgraph(is_kept).noting(
            f"Leaving out nodes that lack {lacking}: {nodes}."
        )
    if network.size < 3:
        raise InputError(f"A model of ties needs three nodes, and there are {network.size}.")
    network, covariates = with_covariates(settings, network)
    network = network if is_weighted else unweighted(network)

    def drawn(k: int) -> Graphs:
        own = network
        if built:
            own = replace(built[k].subgraph(is_kept), nodes=own.nodes, unknown=own.unknown)
        varying = {} if opinion is None else {OPINION: opinion[k, is_kept][None]}
        return replace(Graphs.of(own, covariates), varying=varying)

    count = len(built) or (0 if opinion is None else len(opinion))
    return Data(Graphs.of(network, covariates), count, drawn)


def unweighted(network: Network) -> Network:
    if network.weights is None:
        return network
    note = "Every positive weight counts as the same tie, and a negative one as none."
    return network.keeping(network.weight > 0).noting(note)


def with_covariates(
    settings: OnPairsOfNodes, network: Network
) -> tuple[Network, dict[str, Floats]]:
    """The further networks on these nodes. Pairs that the main one does not list may be unknown."""
    if not settings.networks and settings.unlisted == "untied":
        return network, {}
    population = Population(settings.model_copy(update={"nodes": None}))
    if settings.unlisted == "untied":
        population.files.pop(MAIN, None)
    period = settings.year or (np.inf if settings.fit else None)
    labels = population.name(
        pd.Series(network.ids.astype(str), dtype="str"), settings.country_codes
    )
    population.settle(
        None if period is None else (period, period), [pd.DataFrame({"id": labels.unique()})]
    )
    place = population.ids.get_indexer(labels)
    squares = {
        name: square(population, name, period)[np.ix_(place, place)] for name in population.ties
    }
    if (main := squares.pop(MAIN, None)) is not None:
        network = network.with_unknown(np.argwhere(np.isnan(main)))
    notes = dict.fromkeys([*network.notes, *population.notes])
    return replace(network, notes=tuple(notes)), {k: x[None] for k, x in squares.items()}


def square(population: Population, name: str, period: float | None) -> Floats:
    """One network's weights, with NaN for the pairs that it does not cover."""
    values, spells = to_matrix(population.network(name, period)), population.ties[name]
    if spells.ids:  # a matrix says nothing of other nodes
        is_absent = ~population.ids.isin(spells.ids)
        values[is_absent] = values[:, is_absent] = np.nan
    if getattr(population.files[name], "unlisted", "") == "unknown":
        values[~spells.has_rows(len(values), period)] = np.nan
    np.fill_diagonal(values, 0)
    return values
