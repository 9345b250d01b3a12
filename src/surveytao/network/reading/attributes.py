"""Read a table of nodes and their attributes."""

import pandas as pd

from surveytao.config.network_input import OnNetwork
from surveytao.errors import InputError, listing
from surveytao.network.reading import cells


def read_nodes(settings: OnNetwork, own: pd.DataFrame | None) -> pd.DataFrame:
    table = cells.read_table(settings.nodes, [settings.id_column], "the nodes")
    if not len(table):
        raise InputError(f"{table.attrs['source']}: it lists no nodes.")
    ids = cells.unique_ids(table.pop(settings.id_column))
    columns = {"own_id" if name == "id" else name: cells.typed(c) for name, c in table.items()}
    nodes = pd.DataFrame({"id": ids} | columns).reset_index(drop=True)
    if own is None:
        return nodes
    own = own.drop(columns=list(columns), errors="ignore")
    if not settings.fit and (absent := own["id"][~own["id"].isin(ids)].tolist()):
        raise InputError(f"{table.attrs['source']}: it lacks the nodes {listing(absent)}.")
    return nodes.merge(own, "outer" if settings.fit else "left", on="id")
