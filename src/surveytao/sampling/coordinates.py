"""The change of variables under which NUTS runs. It is fixed during a run, so draws are exact."""

from typing import NamedTuple

from surveytao.arrays import Floats
from surveytao.sampling.linear import LinearMap
from surveytao.sampling.straightening import Straightening


class Coordinates(NamedTuple):
    """Three maps that lead, in this order, from the sampler's z to the model's x."""

    whitening: LinearMap
    straightening: Straightening
    axes: LinearMap

    @classmethod
    def identity(cls, size: int) -> "Coordinates":
        return cls(LinearMap.identity(size), Straightening.identity(), LinearMap.identity(size))

    def to_model(self, z: Floats) -> Floats:
        return self.axes.apply(self.straightening.apply(self.whitening.apply(z)))

    def from_model(self, x: Floats) -> Floats:
        return self.whitening.invert(self.straightening.invert(self.axes.invert(x)))
