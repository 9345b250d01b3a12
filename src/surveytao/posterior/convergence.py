"""Sample until the gate is passed or the cap is reached."""

import json
import logging
import math
import time
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from surveytao.config.sampling import Sampling
from surveytao.posterior.gate import Verdict, failing, judge, rank_table
from surveytao.posterior.kept import Extras, KeptDraws
from surveytao.posterior.kept import Report as Report
from surveytao.sampling.engine import Sampled

log = logging.getLogger(__name__)

TARGET_ACCEPTS = (0.9, 0.95, 0.99)
_UNSETTLED_RHAT = 1.1
_MAX_UNSETTLED_RUNS = 2
_UNSETTLED_CAP = 4_000  # chains that still disagree so much would need ten times as many draws
_BYTES_FOR_DRAWS = 500e6
_CAPS = (5_000, 40_000)
_PATIENCE = 3  # first runs' worth of draws for which secondary quantities can hold up the rest


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the draws that were kept by then."""

    def __init__(self, posterior: xr.DataTree) -> None:
        super().__init__()
        self.posterior = posterior


def sample_until_converged(
    target: Sampled,
    report: Report,
    settings: Sampling,
    cores: int,
    extras: Extras | None = None,
    *,
    secondary: Collection[tuple[str, ...]] = (),
    explain: Callable[[pd.DataFrame], str] | None = None,
) -> xr.DataTree:
    """Return the posterior whether or not it converged; `sample_stats.attrs` says how it was made.

    Draws that diverge too often, or that have not settled, count as warm-up and are replaced.

    Args:
        secondary: The dimensions of variables that are not estimates. If only such quantities are
            slow, they are in the end set aside as `unsettled`, and the rest are judged alone.
        explain: Says what the failing rows of a `rank_table` have in common.

    Raises:
        Interrupted: On Ctrl-C, if there are draws to keep.
    """
    run = _Run(target, report, settings, cores, secondary, explain)
    try:
        run.sample()
    except KeyboardInterrupt:
        for kept in run.kept, run.discarded:
            if kept and kept.count:
                raise Interrupted(run.tree(kept, extras=None, is_interrupted=True)) from None
        raise
    return run.tree(run.kept, extras, is_interrupted=False)


class _Run:
    def __init__(
        self,
        target: Sampled,
        report: Report,
        settings: Sampling,
        cores: int,
        secondary: Collection[tuple[str, ...]],
        explain: Callable[[pd.DataFrame], str] | None,
    ) -> None:
        self._began = time.process_time()
        log.info("Loading the model (its first fit on a machine compiles it, in about a minute)")
        self._engine = target.start(settings.chains, settings.seed, cores)
        self._report = report
        self._settings = settings
        self._secondary = secondary
        self._explain = explain
        self._rng = np.random.default_rng([settings.seed, 1])
        self._first_run = min(settings.draws, settings.max_draws or settings.draws)
        self._accept = settings.target_accept
        self._discarded_draws = 0
        self._unsettled: list[str] = []
        self.kept = KeptDraws(self._engine, report, self._rng)
        self.discarded: KeptDraws | None = None

    def sample(self) -> None:
        settings = self._settings
        self._engine.warm_up()
        wanted = self._first_run
        unsettled_runs = 0
        while True:
            is_first = not self.kept.count
            with closing(self._engine.draw(wanted - self.kept.count, self._accept)) as batches:
                for chains in batches:
                    self.kept.add(chains)
                    self.discarded = None
            count = self.kept.count
            verdict = self._judge()
            if not verdict.failures:
                return

            higher = [value for value in TARGET_ACCEPTS if value > self._accept]
            is_unsettled = verdict.max_rhat > _UNSETTLED_RHAT
            cap = self._cap(is_unsettled)
            if verdict.is_divergent and higher:
                self._accept = higher[0]
            elif is_unsettled and count < cap and unsettled_runs < _MAX_UNSETTLED_RUNS:
                unsettled_runs += 1
            elif count < cap and not _always_diverges(verdict, count, settings):
                wanted = min(cap, _draws_needed(count, verdict, settings))
                if is_first:
                    self._engine.adapt()
                continue
            else:
                return

            log.info("Treating those draws as warm-up; target acceptance is %g", self._accept)
            self._discarded_draws += count
            self.discarded = self.kept
            self.kept = KeptDraws(self._engine, self._report, self._rng)
            wanted = self._first_run
            self._engine.adapt()

    def _judge(self) -> Verdict:
        settings = self._settings
        count = self.kept.count
        posterior = self.kept.posterior()
        diverging = self.kept.statistics()["diverging"].to_numpy()
        ranks = rank_table(posterior)
        verdict = judge(ranks, diverging, settings)
        log.info(
            "After %d draws a chain: R-hat %.4f, bulk ESS %.0f, tail ESS %.0f, %d divergences",
            count,
            verdict.max_rhat,
            verdict.min_ess_bulk,
            verdict.min_ess_tail,
            verdict.divergences,
        )
        slow = failing(ranks, settings)
        if len(slow) and self._explain:
            log.info("%s", self._explain(slow))

        secondary = [
            name for name, values in posterior.items() if values.dims[2:] in self._secondary
        ]
        is_secondary = [name.partition("[")[0] in secondary for name in slow.index]
        patience = min(_PATIENCE * self._first_run, self._cap(is_unsettled=False))
        if len(slow) and all(is_secondary) and not verdict.is_divergent:
            if count >= patience:
                self._unsettled = slow.index.tolist()
                return judge(ranks.drop(slow.index), diverging, settings)
            # However far apart they are, the estimates' draws are good, and are not begun again.
            return replace(verdict, max_rhat=min(verdict.max_rhat, _UNSETTLED_RHAT))
        return verdict

    def _cap(self, is_unsettled: bool) -> int:
        """By default small models, which data constrain least, get the most draws."""
        if self._settings.max_draws:
            return self._settings.max_draws
        affordable = _BYTES_FOR_DRAWS * self.kept.count / self.kept.posterior().nbytes
        cap = int(np.clip(round(affordable, -3), *_CAPS))
        return min(cap, _UNSETTLED_CAP) if is_unsettled else cap

    def tree(self, kept: KeptDraws, extras: Extras | None, is_interrupted: bool) -> xr.DataTree:
        statistics = kept.statistics()
        statistics.attrs = {
            "inference_library": "surveytao",
            "settings": self._settings.model_copy(
                update={"draws": self._first_run}
            ).model_dump_json(),
            "target_accept": self._accept,
            "discarded_draws": self._discarded_draws,
            "restarts": json.dumps(self._engine.restarts),
            "unsettled": json.dumps(self._unsettled),
            "interrupted": int(is_interrupted),
            "cpu_seconds": time.process_time() - self._began,
        }
        groups = {"posterior": kept.posterior(), "sample_stats": statistics}
        if extras:
            groups |= kept.extra_groups(extras)
        return xr.DataTree.from_dict(groups)


def _always_diverges(verdict: Verdict, count: int, settings: Sampling) -> bool:
    """Divergences so far beyond the limit that more draws cannot dilute them."""
    return (verdict.divergences or 0) > 5 * settings.max_divergent_share * count * settings.chains


def _draws_needed(count: int, verdict: Verdict, settings: Sampling) -> int:
    """ESS grows, and R-hat's excess over 1 falls, in proportion to the draws."""
    ess = max(1.0, min(verdict.min_ess_bulk, verdict.min_ess_tail))
    shortfall = max(settings.min_ess / ess, (verdict.max_rhat - 1) / (settings.max_rhat - 1))
    return 50 * math.ceil(count * min(max(1.1 * shortfall, 1.3), 3) / 50)
