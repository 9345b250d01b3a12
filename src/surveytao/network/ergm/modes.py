"""Two-mode networks, such as people and the events that they attend."""

from dataclasses import replace

import numpy as np
import pandas as pd

from surveytao.arrays import Bools
from surveytao.errors import InputError, listing
from surveytao.network.ergm.graphs import Graphs
from surveytao.network.ergm.terms.levels import in_order
from surveytao.network.graph import Network


def first_mode(network: Network, name: str) -> Bools:
    if network.is_directed:
        raise InputError("A bipartite network has no direction. Leave out directed (--directed).")
    column = network.attribute(name)
    if column.isna().any():
        raise InputError(f"bipartite: these have no {name}: {listing(network.ids[column.isna()])}.")
    if len(values := column.unique().tolist()) != 2:
        raise InputError(f"bipartite: {name} must have two values, and has {listing(values)}.")
    is_first = (column == in_order((value,) for value in values)[0][0]).to_numpy(bool)
    inside = network.keeping(is_first[network.source] == is_first[network.target]).edges()
    if len(inside):
        pairs = (f"{a}-{b}" for a, b in zip(inside["source"], inside["target"], strict=True))
        raise InputError(f"bipartite: these ties join nodes of one {name}: {listing(pairs, 5)}.")
    return is_first


def is_lacking(attributes: pd.DataFrame, is_first: Bools | None) -> pd.DataFrame:
    """A node does not lack an attribute that belongs to the other mode."""
    if is_first is None:
        return attributes.isna()
    return attributes.isna() & attributes.notna().groupby(is_first).transform("any")


def between_modes(graphs: Graphs, is_first: Bools | None) -> Graphs:
    if is_first is None:
        return graphs
    is_free = np.not_equal.outer(is_first, is_first)[None]
    is_unknown = graphs.is_unknown & is_free
    return replace(graphs, is_free=is_free, is_unknown=is_unknown, is_first=is_first)
