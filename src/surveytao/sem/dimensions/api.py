"""Exploratory factor analysis and IRT of a file or DataFrame with a row for each respondent."""

import logging
from pathlib import Path
from typing import Any

from surveytao.config.dimensions import Efa, Irt
from surveytao.sem.dimensions.results import Dimensions
from surveytao.sem.rows import Data

log = logging.getLogger(__name__)


def efa(data: Data, *, out: str | Path | None = None, **settings: Any) -> Dimensions:
    """Run parallel analysis, and extract and rotate factors.

    Args:
        data: A survey file or a DataFrame.
        out: A folder for the tables and figures.
        **settings: Those of `config.dimensions.Efa`, such as `items`, `factors` and `rotation`.
    """
    from surveytao.sem.dimensions.factoring import explore_factors

    return _logged(explore_factors(data, Efa.from_keywords(settings))).deliver(out, data)


def irt(data: Data, *, out: str | Path | None = None, **settings: Any) -> Dimensions:
    """Fit a 2PL or graded response model by marginal maximum likelihood, and score respondents.

    Args:
        data: A survey file or a DataFrame.
        out: A folder for the tables and figures.
        **settings: Those of `config.dimensions.Irt`, such as `items`, `reverse` and `weight`.
    """
    from surveytao.sem.dimensions.scaling import scale_items

    return _logged(scale_items(data, Irt.from_keywords(settings))).deliver(out, data)


def _logged(result: Dimensions) -> Dimensions:
    for note in result.summary["notes"]:
        log.info("%s", note)
    for trouble in result.summary["trouble"]:
        log.warning("%s", trouble)
    log.info("%s", result.summary["verdict"])
    return result
