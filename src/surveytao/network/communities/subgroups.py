"""Overlapping subgroups: maximal cliques, n-cliques and n-clans."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from surveytao.errors import InputError
from surveytao.network.graph import Network

MAX_SUBGROUPS, MAX_REACH_NODES = 200_000, 5_000
_ADVICE = "Use the method cores or leiden (--method)."


def cliques(graph: Any, min_size: int) -> list[list[int]]:
    # A least size is applied afterwards, so that the limit also bounds the search.
    most = MAX_SUBGROUPS + graph.ecount() + graph.vcount()
    found = graph.maximal_cliques(max_results=most + 1)
    kept = [sorted(members) for members in found if len(members) >= min_size]
    if len(found) > most or len(kept) > MAX_SUBGROUPS:
        raise InputError(f"There are over {MAX_SUBGROUPS:,} subgroups. {_ADVICE}")
    return sorted(kept, key=lambda members: (-len(members), members))


def n_cliques(network: Network, distance: int, min_size: int, are_clans: bool) -> list[list[int]]:
    """Members are within `distance` of each other; in a clan, by paths that stay inside it."""
    network.limit("The search for n-cliques", _ADVICE, nodes=MAX_REACH_NODES)
    graph = network.to_igraph()
    near = graph.neighborhood(order=min(distance, network.size), mindist=1)
    source = np.repeat(np.arange(network.size), [len(each) for each in near])
    reach = Network.from_pairs(network.nodes, source, np.concatenate(near))
    found = cliques(reach.to_igraph(), min_size)
    if not are_clans:
        return found
    return [each for each in found if graph.subgraph(each).diameter(unconn=False) <= distance]


def membership_table(network: Network, groups: Sequence[Sequence[int]], name: str) -> pd.DataFrame:
    """A row for each member of each group."""
    sizes = np.array([len(members) for members in groups], int)
    members = np.array([node for each in groups for node in each], int)
    numbers = np.repeat(np.arange(1, len(groups) + 1), sizes)
    return pd.DataFrame(
        {name: numbers, "size": np.repeat(sizes, sizes), "id": network.ids[members]}
    )
