"""nutpie's own NUTS, through public interfaces alone, for where the fast sampler does not work.

It calls the density through Python, so chains take turns on one core, and it tunes anew for each
run of draws. The posterior is the same.
"""

import copy
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import nullcontext
from typing import Self

import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc

from surveytao.arrays import Floats, Ints
from surveytao.errors import ConvergenceError
from surveytao.progress import progress_bar
from surveytao.sampling.chains import Chain
from surveytao.sampling.density import Density
from surveytao.sampling.sampler import Sampler

_TUNE = 600
# ArviZ's names for nutpie's statistics.
_STATISTICS = {
    "diverging": "diverging",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "energy": "energy",
    "tree_depth": "depth",
    "reached_max_treedepth": "maxdepth_reached",
}


class PlainSampler(Sampler):
    def fork(self, density: Density, chains: int, seed: Sequence[int]) -> Self:
        other = copy.copy(self)
        other.density = density
        other._rngs = np.random.default_rng(seed).spawn(chains)
        other._positions = np.array([rng.choice(self._positions) for rng in other._rngs])
        return other

    def draw(
        self, draws: int, target_accept: float = 0.8, *, is_quiet: bool = False
    ) -> list[Chain]:
        label = f"Sampling {len(self._rngs)} chains of {draws} draws with nutpie"
        progress = nullcontext(lambda: None) if is_quiet else progress_bar(label, len(self._rngs))
        chains = []
        with progress as advance:
            for start, rng in zip(self._positions, self._rngs, strict=True):
                if self._is_cancelled.is_set():
                    raise CancelledError
                chains.append(self._run(start, draws, target_accept, int(rng.integers(2**62))))
                advance()
        self._positions = np.array([chain.points[-1] for chain in chains])
        return chains

    def _run(self, start: Floats, draws: int, target_accept: float, seed: int) -> Chain:
        effects = self.density.effects
        if not np.isfinite(self.density(start)[0]):
            raise ConvergenceError(
                "The model gives these data no probability at a chain's start. Look for "
                "impossible values in them."
            )
        log_density = _non_centred(self.density, effects)
        model = from_pyfunc(
            ndim=len(start),
            make_logp_fn=lambda: log_density,
            make_expand_fn=lambda *_: lambda z: {"x": _scaled(z, effects, 1)},
            expanded_dtypes=[np.dtype(float)],
            expanded_shapes=[start.shape],
            expanded_names=["x"],
            make_initial_point_fn=lambda _: _scaled(start, effects, -1),
        )
        trace = nutpie.sample(
            model,
            tune=_TUNE,
            draws=draws,
            chains=1,
            cores=1,
            seed=seed,
            target_accept=target_accept,
            save_warmup=False,
            progress_bar=False,
        )
        statistics = {
            ours: trace["sample_stats"][theirs].to_numpy()[0]
            for ours, theirs in _STATISTICS.items()
        }
        return Chain(trace["posterior"]["x"].to_numpy()[0], statistics)


def _scaled(values: Floats, effects: Ints, power: int) -> Floats:
    """With each varying effect multiplied by this power of its sd."""
    scaled = np.array(values)
    for first, end, log_sd in effects:
        scaled[first:end] *= np.exp(power * values[log_sd])
    return scaled


def _non_centred(density: Density, effects: Ints) -> Callable[[Floats], tuple[float, Floats]]:
    """The density of z, where each effect is x = sd z. This removes the funnel at a small sd."""

    def log_density(z: Floats) -> tuple[float, Floats]:
        with np.errstate(all="ignore"):  # nutpie rejects a point that overflows
            x = _scaled(z, effects, 1)
            value, gradient = density(x)
            for first, end, log_sd in effects:
                # The Jacobian is sd to the number of effects.
                value += (end - first) * z[log_sd]
                gradient[log_sd] += end - first + gradient[first:end] @ x[first:end]
                gradient[first:end] *= np.exp(z[log_sd])
        return float(value), gradient

    return log_density
