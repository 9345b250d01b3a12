"""Comparable public opinion from raw survey files.

`tabulate`, `fit` and `diagnose` each do one step; `init` and `run` act on a study.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from surveytao.errors import ConvergenceError, InputError, SurveytaoError

if TYPE_CHECKING:
    from surveytao.harmonise.api import tabulate
    from surveytao.opinion.api import fit
    from surveytao.posterior.api import diagnose
    from surveytao.study.api import init, run
    from surveytao.study.checking import check

__all__ = [
    "ConvergenceError",
    "InputError",
    "SurveytaoError",
    "check",
    "diagnose",
    "fit",
    "init",
    "run",
    "tabulate",
]

_HOMES = {
    "tabulate": "harmonise.api",
    "fit": "opinion.api",
    "diagnose": "posterior.api",
    "init": "study.api",
    "run": "study.api",
    "check": "study.checking",
    "search": "harmonise.search",
    "compare_coders": "harmonise.coders",
    "compare_marginals": "harmonise.marginals",
    "import_dcpotools": "harmonise.dcpotools.importing",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `surveytao --help` does not wait for pandas and PyMC.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
