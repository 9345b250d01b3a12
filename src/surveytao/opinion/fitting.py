"""From counts to a posterior. Everything that this module imports bears on the draws."""

import json
import logging
from importlib import import_module

import pandas as pd
import xarray as xr

from surveytao.config.opinion import Opinion
from surveytao.opinion.panel import CELL, select_panel

log = logging.getLogger(__name__)


def sample_opinion(counts: pd.DataFrame, settings: Opinion, cores: int) -> xr.DataTree:
    """Fit the model, whose module provides `prepare(panel)`. The result may not have converged."""
    panel = select_panel(counts, settings)
    size = {
        "countries": panel.counts["country"].nunique(),
        "items": panel.counts["item"].nunique(),
        "country_years": len(panel.counts.drop_duplicates(["country", "year"])),
        "country_year_items": len(panel.counts.drop_duplicates(CELL)),
    }
    log.info(
        "Fitting %s to %d countries, %d items and %d country-years",
        settings.model,
        *list(size.values())[:3],
    )
    # PyMC is slow to import, and bad input should not wait for it.
    from surveytao.posterior.convergence import sample_until_converged

    target, report = import_module(f"surveytao.opinion.{settings.model}").prepare(panel)
    tree = sample_until_converged(target, report, settings.sampling, cores)
    facts = {
        "model": settings.model,
        "anchor": str(panel.anchor),
        "treatment": settings.treatment,
        "dichotomise": settings.dichotomise,
        "data": size,
        "left_out": panel.left_out,
    }
    tree["posterior"].attrs["fit"] = json.dumps(facts)
    return tree
