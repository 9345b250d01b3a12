"""Run one chain of nutpie's NUTS on a compiled log-density."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import nutpie
import pyarrow as pa
from nutpie.compiled_pyfunc import from_pyfunc

from surveytao.arrays import Floats
from surveytao.sampling.curvature import LogDensity

# nutpie's names for the statistics that are kept, and ArviZ's.
_STATISTICS = {
    "diverging": "diverging",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "energy": "energy",
    "mean_tree_accept": "acceptance_rate",
}
_STUCK_WINDOW = 30
_STUCK_DISTANCE = 1e-4


class StuckChainError(Exception):
    """The chain could not start, or stopped moving."""


@dataclass(frozen=True)
class Run:
    """The length and settings of one run. Tuning draws are not returned."""

    tune: int
    draws: int
    max_depth: int
    target_accept: float = 0.8


@dataclass(frozen=True)
class Chain:
    points: Floats
    statistics: dict[str, Any]


def run_chain(
    log_density: LogDensity, start: Floats, run: Run, seed: int, on_draw: Callable[[], None]
) -> Chain:
    """Sample from `start`. An exception from `on_draw` ends the run and is raised here."""
    value, gradient = log_density(start)
    if not (np.isfinite(value) and np.isfinite(gradient).all()):
        raise StuckChainError("the density at its start is not finite")
    points = np.empty((run.tune + run.draws, len(start)))
    failures: list[Exception] = []
    count = 0

    # nutpie calls this once a draw. Keeping the draws here spares two copies of them.
    def record(z: Floats) -> dict[str, Floats]:
        nonlocal count
        points[count] = z
        count += 1
        try:
            on_draw()
            if count % _STUCK_WINDOW == 0:
                moved = np.abs(z - points[count - _STUCK_WINDOW]).mean()
                if moved < _STUCK_DISTANCE:
                    raise StuckChainError(f"it stood still for {_STUCK_WINDOW} draws")
        except Exception as failure:
            failures.append(failure)  # nutpie hands back only the message
            raise
        return {"first": z[:1].copy()}

    model = from_pyfunc(
        len(start),
        lambda: log_density,
        lambda *_: record,
        [np.dtype(float)],
        [(1,)],
        ["first"],
        make_initial_point_fn=lambda _: start.copy(),
    )
    try:
        trace = nutpie.sample(
            model,
            tune=run.tune,
            draws=run.draws,
            chains=1,
            cores=1,
            seed=seed,
            target_accept=run.target_accept,
            maxdepth=run.max_depth,
            progress_bar=False,
            return_raw_trace=True,
        )
    except RuntimeError as error:
        raise (failures[0] if failures else StuckChainError(str(error))) from None
    table = pa.record_batch(trace.get_arrow_trace()[1][0]).slice(run.tune)
    statistics = {ours: np.asarray(table[theirs]) for theirs, ours in _STATISTICS.items()}
    return Chain(points[run.tune :], statistics)
