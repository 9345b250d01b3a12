"""The `cohesion` analysis, which ignores the direction and the weight of ties."""

import numpy as np
import pandas as pd

from surveytao.config.network import Cohesion
from surveytao.network.communities.subgroups import membership_table
from surveytao.network.graph import by_size
from surveytao.network.results import NetworkResult
from surveytao.network.sources import load_network

MAX_BLOCK_NODES, MAX_BLOCK_TIES = 300, 2_000


def run(settings: Cohesion) -> NetworkResult:
    network = load_network(settings).positive()
    if network.is_directed:
        network = network.undirected().noting("Cohesion ignores the direction of ties.")
    if settings.blocks:
        advice = "Use --no-blocks for cut points, bridges and cores, which bound the blocks."
        network.limit("Cohesive blocking", advice, MAX_BLOCK_NODES, MAX_BLOCK_TIES)
    graph = network.to_igraph()
    nodes = pd.DataFrame(
        {
            "id": network.ids,
            "component": by_size(graph.connected_components().membership),
            "is_cut_point": np.isin(np.arange(network.size), graph.articulation_points()),
            "core": graph.coreness(),
        }
    )
    bridges = network.edges().iloc[sorted(graph.bridges())].drop(columns="weight")
    tables = {"nodes": nodes, "bridges": bridges}
    findings = {
        "components": int(nodes["component"].max()),
        "cut_points": network.ids[nodes["is_cut_point"]].tolist(),
    }
    if settings.blocks:
        blocks = graph.cohesive_blocks()
        members = membership_table(network, list(blocks), "block")
        block = members["block"] - 1
        members["cohesion"] = np.array(blocks.cohesions())[block]
        members["parent"] = (pd.array(blocks.parents(), "Int64") + 1)[block]
        tables["blocks"], nodes["cohesion"] = members, blocks.max_cohesions()
        findings["vertex_connectivity"] = blocks.cohesion(0)
        findings["edge_connectivity"] = graph.edge_connectivity() if network.size > 1 else 0
    return NetworkResult("cohesion", tables, findings, network.with_attributes(nodes))
