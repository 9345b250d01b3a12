"""Whom each node heeds in a period, and what its neighbours are like."""

import numpy as np
from scipy.sparse import csr_array

from surveytao.arrays import Floats
from surveytao.config.network_layers import MAIN
from surveytao.errors import InputError
from surveytao.network.reading.population import Population


class Peers:
    """One network of a population. Row i of its matrix weighs those whom i heeds."""

    def __init__(self, population: Population, name: str) -> None:
        self._population, self.name = population, name
        self._matrices: dict[float, csr_array] = {}
        rows = population.ties[name].rows
        if not ((rows["weight"] > 0) & (rows["source"] != rows["target"])).any():
            raise InputError(f"The network {name} has no ties in the periods studied.")
        for count, kind in (
            ((rows["weight"] < 0).sum(), "negative"),
            (rows["weight"].isna().sum(), "unknown"),
        ):
            if count:
                population.note(f"In {name}, {count:,} {kind} ties carry no influence.")

    def term(self, stem: str) -> str:
        return stem if self.name == MAIN else f"{stem}_{self.name}"

    def matrix(self, period: float | None) -> csr_array:
        population = self._population
        date = np.nan if period is None else population.ties[self.name].date(period)
        if date not in self._matrices:
            network = population.network(self.name, period)
            matrix = network.keeping(network.weight > 0).adjacency(is_weighted=True)
            is_reversed = getattr(population.settings, "reverse", False)
            self._matrices[date] = matrix.T.tocsr() if is_reversed else matrix
        return self._matrices[date]

    def total(self, values: Floats, period: float | None) -> Floats:
        """The weighted sum over neighbours, of values by draw and node."""
        return (self.matrix(period) @ np.nan_to_num(values).T).T

    def mean(self, values: Floats, period: float | None) -> Floats:
        """Over the neighbours whose values are known; NaN if there are none."""
        weight = self.total(1.0 * ~np.isnan(values), period)
        return self.total(values, period) / np.where(weight > 0, weight, np.nan)


def all_peers(population: Population) -> list[Peers]:
    return [Peers(population, name) for name in population.ties]


def scale_rows(matrix: csr_array) -> csr_array:
    sums = matrix.sum(axis=1)
    return (matrix * (1 / np.where(sums > 0, sums, 1))[:, None]).tocsr()
