"""Sample until the gate is passed or the cap is reached."""

import json
import logging
import math
import time
from collections.abc import Callable, Mapping

import numpy as np
import xarray as xr

from surveytao.arrays import Floats
from surveytao.config.sampling import Sampling
from surveytao.posterior.gate import Verdict, judge, rank_table
from surveytao.sampling.chains import Chain
from surveytao.sampling.density import Density
from surveytao.sampling.sampler import Sampler
from surveytao.sampling.target import Target

log = logging.getLogger(__name__)

# Turns a batch of the model's deterministics into reported variables, each with `draw` first.
type Report = Callable[[Mapping[str, Floats], np.random.Generator], xr.Dataset]
# The same for further groups of the tree, which are not gated and get only a few of the draws.
type Extras = Callable[[Mapping[str, Floats], np.random.Generator], Mapping[str, xr.Dataset]]

TARGET_ACCEPTS = (0.9, 0.95, 0.99)
_UNSETTLED_RHAT = 1.1
_MAX_UNSETTLED_RUNS = 2
_UNSETTLED_CAP = 4_000  # chains that still disagree so much would need ten times as many draws
_MAX_RUN_VALUES = 25_000_000
_BYTES_FOR_DRAWS, _CAPS = 500e6, (5_000, 40_000)
_BATCH = 250
_EXTRA_DRAWS = 400


def sample_until_converged(
    target: Target, report: Report, settings: Sampling, cores: int, extras: Extras | None = None
) -> xr.DataTree:
    """Return the posterior whether or not it converged; `sample_stats.attrs` says how it was made.

    Draws that diverge too often, or that have not settled, count as warm-up and are replaced.
    """
    began = time.process_time()
    log.info("Compiling the model (slow only the first time)")
    sampler = Sampler(Density(target), settings.chains, settings.seed, cores)
    sampler.warm_up()
    rng = np.random.default_rng([settings.seed, 1])
    first_run = min(settings.draws, settings.max_draws or settings.draws)
    longest_run = max(500, _MAX_RUN_VALUES // (settings.chains * len(sampler.density.start)))

    accept, wanted, unsettled, discarded = settings.target_accept, first_run, 0, 0
    kept = _Draws()
    while True:
        is_first = not kept.count
        while kept.count < wanted:
            runs_left = math.ceil((wanted - kept.count) / longest_run)
            draws = math.ceil((wanted - kept.count) / runs_left)
            kept.add(sampler.draw(draws, accept), sampler.density, report, rng)
        verdict = judge(
            rank_table(kept.posterior), kept.statistics["diverging"].to_numpy(), settings
        )
        log.info(
            "After %d draws a chain: R-hat %.4f, bulk ESS %.0f, tail ESS %.0f, %d divergences",
            kept.count,
            verdict.max_rhat,
            verdict.min_ess_bulk,
            verdict.min_ess_tail,
            verdict.divergences,
        )
        if not verdict.failures:
            break
        higher = (
            [value for value in TARGET_ACCEPTS if value > accept] if verdict.is_divergent else []
        )
        cap = settings.max_draws or kept.affordable()
        if verdict.max_rhat > _UNSETTLED_RHAT and not settings.max_draws:
            cap = min(cap, _UNSETTLED_CAP)
        has_room = kept.count < cap
        is_unsettled = (
            has_room and verdict.max_rhat > _UNSETTLED_RHAT and unsettled < _MAX_UNSETTLED_RUNS
        )
        if higher or is_unsettled:
            accept, unsettled = (higher[0], unsettled) if higher else (accept, unsettled + 1)
            log.info("Treating those draws as warm-up; target acceptance is %g", accept)
            discarded += kept.count
            kept, wanted = _Draws(), first_run
            sampler.adapt()
        elif has_room and not _always_diverges(verdict, kept.count, settings):
            wanted = min(cap, _draws_needed(kept.count, verdict, settings))
            if is_first:
                sampler.adapt()
        else:
            break

    kept.statistics.attrs = {
        "inference_library": "surveytao",
        "settings": settings.model_copy(update={"draws": first_run}).model_dump_json(),
        "target_accept": accept,
        "discarded_draws": discarded,
        "restarts": json.dumps(sampler.restarts),
        "cpu_seconds": time.process_time() - began,
    }
    labels = {"chain": np.arange(settings.chains), "draw": np.arange(kept.count)}
    groups = {"posterior": kept.posterior, "sample_stats": kept.statistics}
    groups = {name: group.assign_coords(labels) for name, group in groups.items()}
    if extras:
        groups |= _extra_groups(kept.points, sampler.density, extras, rng)
    return xr.DataTree.from_dict(groups)


def _extra_groups(
    points: Floats, density: Density, extras: Extras, rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    chosen = np.unique(np.linspace(0, points.shape[1] - 1, _EXTRA_DRAWS // len(points)).astype(int))
    chains = [
        {
            name: group.astype(np.float32) if "draw" in group.dims else group
            for name, group in extras(density.expand(chain[chosen]), rng).items()
        }
        for chain in points
    ]
    labels = {"chain": np.arange(len(points)), "draw": np.arange(len(chosen))}
    return {
        name: xr.concat(
            [each[name] for each in chains], "chain", coords="minimal", compat="override"
        ).assign_coords(labels)
        if "draw" in group.dims
        else group
        for name, group in chains[0].items()
    }


def _always_diverges(verdict: Verdict, count: int, settings: Sampling) -> bool:
    """Divergences so far beyond the limit that more draws cannot dilute them."""
    return (verdict.divergences or 0) > 5 * settings.max_divergent_share * count * settings.chains


def _draws_needed(count: int, verdict: Verdict, settings: Sampling) -> int:
    """ESS grows, and R-hat's excess over 1 falls, in proportion to the draws."""
    ess = max(1.0, min(verdict.min_ess_bulk, verdict.min_ess_tail))
    shortfall = max(settings.min_ess / ess, (verdict.max_rhat - 1) / (settings.max_rhat - 1))
    return 50 * math.ceil(count * min(max(1.1 * shortfall, 1.3), 3) / 50)


class _Draws:
    """The reported draws so far, in single precision: they are most of a fit's memory."""

    def __init__(self) -> None:
        self.posterior, self.statistics = xr.Dataset(), xr.Dataset()
        self.points = np.empty(0)  # a few of each chain's, as values of x

    @property
    def count(self) -> int:
        return self.statistics.sizes.get("draw", 0)

    def affordable(self) -> int:
        """The default cap. Small models, which data constrain least, get the most draws."""
        return int(
            np.clip(round(_BYTES_FOR_DRAWS * self.count / self.posterior.nbytes, -3), *_CAPS)
        )

    def add(
        self, chains: list[Chain], density: Density, report: Report, rng: np.random.Generator
    ) -> None:
        before, added = self.count, len(chains[0].points)
        some = np.array(
            [chain.points[:: max(1, added * len(chains) // _EXTRA_DRAWS)] for chain in chains]
        )
        self.points = np.concatenate([self.points, some], axis=1) if before else some
        grown: dict[str, np.ndarray] = {}
        for k, chain in enumerate(chains):
            for first in range(0, added, _BATCH):
                batch = report(density.expand(chain.points[first : first + _BATCH]), rng)
                for name, values in batch.data_vars.items():
                    if name not in grown:
                        shape = (len(chains), before + added, *values.shape[1:])
                        grown[str(name)] = np.empty(shape, np.float32)
                        if before:
                            grown[str(name)][:, :before] = self.posterior[name]
                            del self.posterior[name]
                    grown[str(name)][k, before + first :][: len(values)] = values
        variables = {name: (("chain", *batch[name].dims), values) for name, values in grown.items()}
        self.posterior = xr.Dataset(variables, batch.coords)
        statistics = xr.Dataset(
            {
                name: (("chain", "draw"), [chain.statistics[name] for chain in chains])
                for name in chains[0].statistics
            }
        )
        self.statistics = xr.concat([self.statistics, statistics], "draw") if before else statistics
