"""The statistics that a CUG test knows by name."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from surveytao.errors import InputError, listing, suggest
from surveytao.network.graph import Network, ratio
from surveytao.network.structure.census import TRIADS, balance, count_triads
from surveytao.network.structure.triangles import Dyads

SIGNED = "balance", "weak-balance"
_MOST_DENSE = 4_096  # up to which a row of two-paths is counted exactly in single precision
_DENSE_GAIN = 1500  # how many of a dense product's steps take as long as one of a sparse product's


class Graph:
    """One graph, with whatever several statistics need computed once.

    `values` are the nodes' attribute: floats with NaN for missing, or codes with -1.
    """

    def __init__(self, ties: Network, values: np.ndarray | None) -> None:
        self.ties, self.values = ties, values

    @cached_property
    def network(self) -> Network:
        ties = self.ties
        return ties.from_pairs(ties.nodes, ties.source, ties.target, ties.weights, ties.is_directed)

    @cached_property
    def arcs(self) -> tuple[np.ndarray, np.ndarray]:
        a, b = self.ties.source, self.ties.target
        return (a, b) if self.ties.is_directed else (np.concatenate([a, b]), np.concatenate([b, a]))

    @cached_property
    def matrix(self) -> Any:
        size, (a, b) = self.ties.size, self.arcs
        if size > _MOST_DENSE or (size > 200 and size**4 > _DENSE_GAIN * len(a) ** 2):
            return self.ties.adjacency()
        matrix = np.zeros(size * size, np.float32)
        matrix[a * size + b] = 1
        return matrix.reshape(size, size)

    @cached_property
    def returned(self) -> float:
        if not self.ties.is_directed:
            return 2 * self.ties.ties
        return (self.matrix * self.matrix.T).sum(dtype=float)

    @cached_property
    def two_paths(self) -> tuple[float, float]:
        """How many join different nodes, and how many of those a tie closes."""
        ties = self.matrix
        paths = ties @ ties
        is_dense = isinstance(ties, np.ndarray)
        closed = np.vecdot(paths, ties) if is_dense else (paths * ties).data
        leaving = paths @ np.ones(ties.shape[0], ties.dtype) - paths.diagonal()
        return leaving.sum(dtype=float), closed.sum(dtype=float)

    @cached_property
    def triads(self) -> dict[str, int]:
        return count_triads(Dyads(self.ties))[0]

    @cached_property
    def balance(self) -> dict[str, Any]:
        return balance(self.ties)

    @cached_property
    def igraph(self) -> Any:
        return self.ties.to_igraph()


def _transitivity(graph: Graph) -> float:
    paths, closed = graph.two_paths
    return ratio(closed, paths)


def _triangles(graph: Graph) -> float:
    if not graph.ties.is_directed:
        return graph.two_paths[1] / 6
    return sum(count for code, count in graph.triads.items() if code[2] == "0")


def _assortativity(a: np.ndarray, b: np.ndarray) -> float:
    """Newman's, from the values at the two ends of each arc."""
    is_known = ~np.isnan(a + b) if a.dtype.kind == "f" else (a >= 0) & (b >= 0)
    a, b = a[is_known], b[is_known]
    if not len(a):
        return np.nan
    if a.dtype.kind == "f":
        a, b = a - a.mean(), b - b.mean()
        return ratio(a @ b, np.sqrt((a @ a) * (b @ b)))
    kinds = max(a.max(), b.max()) + 1
    chance = np.bincount(a, minlength=kinds) @ np.bincount(b, minlength=kinds) / len(a) ** 2
    return ratio(np.mean(a == b) - chance, 1 - chance)


def _degree_assortativity(graph: Graph) -> float:
    return _assortativity(*(np.bincount(end)[end].astype(float) for end in graph.arcs))


def _degree_centralisation(graph: Graph) -> float:
    degree, n = graph.ties.degree(), graph.ties.size
    return ratio((degree.max() - degree).sum(), (n - 1) * (n - 2) * (1 + graph.ties.is_directed))


def _betweenness_centralisation(graph: Graph) -> float:
    scores, n = np.array(graph.igraph.betweenness()), graph.ties.size
    most = (n - 1) ** 2 * (n - 2) / (2 - graph.ties.is_directed)
    return ratio((scores.max() - scores).sum(), most)


def _modularity(graph: Graph) -> float:
    from surveytao.network.graph import seeded_igraph

    plain = graph.network.undirected().to_igraph()
    with seeded_igraph(1):
        return plain.community_leiden("modularity").modularity


STATISTICS: dict[str, Callable[[Graph], float]] = {
    "transitivity": _transitivity,
    "density": lambda graph: graph.ties.density,
    "reciprocity": lambda graph: ratio(graph.returned, len(graph.arcs[0])),
    "mutual": lambda graph: graph.returned / 2,
    "triangles": _triangles,
    "balance": lambda graph: graph.balance["balanced"],
    "weak-balance": lambda graph: graph.balance["weakly_balanced"],
    "assortativity": lambda graph: _assortativity(*(np.take(graph.values, e) for e in graph.arcs)),  # type: ignore[arg-type]
    "degree-assortativity": _degree_assortativity,
    "degree-centralisation": _degree_centralisation,
    "betweenness-centralisation": _betweenness_centralisation,
    "mean-distance": lambda graph: graph.igraph.average_path_length(),
    "components": lambda graph: len(graph.igraph.connected_components("weak")),
    "isolates": lambda graph: (graph.ties.degree() == 0).sum(),
    "modularity": _modularity,
}


def find_statistic(wanted: str | Callable[..., float]) -> tuple[str, Callable[[Graph], float]]:
    """Its name and function. A user's own function takes a `Network`."""
    if callable(wanted):
        return getattr(wanted, "__name__", "statistic"), lambda graph: wanted(graph.network)
    if (code := wanted.upper()) in TRIADS:
        return code, lambda graph: graph.triads[code]
    name = wanted.replace("_", "-").replace("ization", "isation")
    if name not in STATISTICS:
        raise InputError(
            f"The statistic must be a triad's MAN code or one of {listing(STATISTICS, 30)}, not "
            f"{wanted!r}.{suggest(name, STATISTICS)}"
        )
    return name, STATISTICS[name]
