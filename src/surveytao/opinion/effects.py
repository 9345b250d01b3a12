"""Varying effects over a table of questions."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from surveytao.arrays import Ints
from surveytao.opinion.model import position, zero_then


class Effects:
    """Declares Normal(0, sd) effects, and notes which country each belongs to."""

    def __init__(self, questions: pd.DataFrame, countries: pd.Index) -> None:
        self._questions, self._countries = questions, countries
        self.groups: dict[str, Ints] = {}

    def levels(self, keys: list[str], among: Any = True) -> pd.DataFrame:
        """The combinations of `keys`, in the order of their effects."""
        questions = self._questions[np.broadcast_to(among, len(self._questions))]
        return questions[keys].drop_duplicates().sort_values(keys, ignore_index=True)

    def add(self, name: str, sd: Any, keys: list[str], among: Any = True) -> Any:
        """One for each combination of `keys`. Returns each question's, or 0 outside `among`."""
        level = self._index(name, keys, among)
        values = pm.Normal(name, 0, sd, dims=f"{name}_index")
        return zero_then(values)[pm.Data(f"{name}_of", level + 1)]

    def add_last(
        self, name: str, sd: Any, keys: list[str], gap: Any, precision: Any
    ) -> tuple[Any, Any]:
        """The same prior, for effects that fill the `gap` that all other terms leave to the data.

        The free variable is an effect's distance, in standard deviations, from its mean given the
        gaps. So the fit is kept as slopes and precisions move, and they meet no funnel.
        Returns the effects, and each question's.
        """
        level = pm.Data(f"{name}_of", self._index(name, keys, True))
        z = pm.Flat(name, dims=f"{name}_index")
        width = 1 / pt.sqrt(pt.zeros_like(z)[level].inc(precision) + 1 / sd**2)
        values = width * (z + width * pt.zeros_like(z)[level].inc(precision * gap))
        pm.Potential(f"{name}_prior", (pt.log(width / sd) - (values / sd) ** 2 / 2).sum())
        return values, values[level]

    def _index(self, name: str, keys: list[str], among: Any) -> Ints:
        levels = self.levels(keys, among)
        if "country" in keys:
            self.groups[name] = self._countries.get_indexer(levels["country"])
        pm.modelcontext(None).add_coords({f"{name}_index": range(len(levels))})
        return np.where(among, position(levels, self._questions), -1)
