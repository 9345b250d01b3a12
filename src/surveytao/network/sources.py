"""From an analysis's settings to its network: read it, or build it from a fit."""

from dataclasses import replace
from typing import TYPE_CHECKING

from surveytao.config.network_input import OnNetwork
from surveytao.errors import InputError
from surveytao.network.graph import Network
from surveytao.network.reading.ties import read_ties

if TYPE_CHECKING:
    from surveytao.network.building.ensemble import Ensemble


def load_network(settings: OnNetwork, allows_unknown: bool = False) -> Network:
    if settings.tie_file is None:
        if settings.needs_fit and not settings.fit:
            raise InputError("Give a network (--edges, --matrix or --graphml) or a fit (--fit).")
        from surveytao.network.building.ties import build_ties

        network = build_ties(settings).network
    else:
        network = read_ties(settings)
        if settings.fit:
            from surveytao.network.reading.countries import join_opinion

            network = join_opinion(network, settings).network
    if len(network.unknown) and not allows_unknown:
        return network.noting(f"{len(network.unknown):,} unknown pairs count as untied here.")
    return network


def drawn_networks(ensemble: "Ensemble") -> list[Network]:
    """The network of each posterior draw."""
    declared, (a, b) = ensemble.network, ensemble.pairs
    return [
        replace(declared, source=a[row != 0], target=b[row != 0], weight=row[row != 0] * 1.0)
        for row in ensemble.signs
    ]
