"""The convergence gate: may these draws be published?"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from surveytao.config.sampling import Gate
from surveytao.diagnostics.rank import rank_diagnostics
from surveytao.posterior.quantities import is_constant, quantities

_NEARLY = 1.02


def rank_table(posterior: xr.Dataset) -> pd.DataFrame:
    """`rhat, ess_bulk, ess_tail, is_constant`, by quantity."""
    return pd.concat(
        pd.DataFrame(rank_diagnostics(draws)._asdict() | {"is_constant": is_constant(draws)}, names)
        for names, draws in quantities(posterior)
    )


@dataclass(frozen=True)
class Verdict:
    max_rhat: float
    min_ess_bulk: float
    min_ess_tail: float
    divergences: int | None  # unknown for draws that come without sampler statistics
    is_divergent: bool
    failures: list[str]  # empty if the gate is passed


def judge(ranks: pd.DataFrame, diverging: np.ndarray | None, gate: Gate) -> Verdict:
    """Apply the gate to a `rank_table`. A quantity whose diagnostics are undefined fails it."""
    varying = ranks[~ranks["is_constant"]]
    rhat = varying["rhat"].fillna(math.inf)
    failures = ["no quantity varies"] if varying.empty else []
    if rhat.max() > gate.max_rhat:
        count = (rhat > gate.max_rhat).sum()
        failures.append(
            f"R-hat is above {gate.max_rhat:g} for {count} of {len(rhat)} quantities; "
            f"the worst is {rhat.idxmax()} at {rhat.max():.4f}"
        )
    least = {}
    for kind in "bulk", "tail":
        ess = varying[f"ess_{kind}"].fillna(0)
        least[kind] = float(ess.min())
        if least[kind] < gate.min_ess:
            failures.append(
                f"{kind} ESS is below {gate.min_ess:g} for {(ess < gate.min_ess).sum()} of "
                f"{len(ess)} quantities; the worst is {ess.idxmin()} at {math.floor(least[kind])}"
            )
    divergences, is_divergent = None, False
    if diverging is not None:
        divergences = int(diverging.sum())
        if is_divergent := divergences > gate.max_divergent_share * diverging.size:
            failures.append(f"{divergences} of {diverging.size} draws diverged")
    return Verdict(
        float(rhat.max()), least["bulk"], least["tail"], divergences, is_divergent, failures
    )


def failing(ranks: pd.DataFrame, gate: Gate) -> pd.DataFrame:
    """The rows of a `rank_table` that fail the gate."""
    passes = (ranks["rhat"] <= gate.max_rhat) & (
        ranks[["ess_bulk", "ess_tail"]].min(axis=1, skipna=False) >= gate.min_ess
    )
    return ranks[~(passes | ranks["is_constant"])]


def advice(verdict: Verdict) -> str:
    """What to try after a failure."""
    if verdict.is_divergent:
        return (
            "Divergences mean that the data say little about some scale, or contradict the model."
        )
    if verdict.max_rhat > 1.1:
        return "The chains disagree. Unless the run was very short, more draws may not help."
    if verdict.max_rhat > _NEARLY:
        return "The chains mix slowly, so it would take several times as many draws (--max-draws)."
    return "The chains nearly agree, so a higher max_draws (--max-draws) should be enough."
