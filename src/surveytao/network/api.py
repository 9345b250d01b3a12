"""Analyse a network, without a study."""

from importlib import import_module
from pathlib import Path
from typing import Any

from surveytao.config.network import parse_analysis
from surveytao.config.network_input import Analysis, OnNetwork
from surveytao.errors import InputError
from surveytao.network.graph import Network
from surveytao.network.results import NetworkResult
from surveytao.network.sources import load_network


def analyse_network(
    analysis: str, edges: Any = None, *, out: str | Path | None = None, **settings: Any
) -> NetworkResult:
    """Run any of the analyses that `surveytao network --help` lists.

    The keywords are the options of `surveytao network ANALYSIS`. A DataFrame may stand for any
    table, and `edges` may be a `Network`, such as an earlier result's. With `out`, the tables,
    the figure and the GraphML are written to that folder.
    """
    parsed = parse_analysis(analysis, {"edges": edges, **settings})
    result = run_analysis(parsed)
    if out is not None:
        written = {Path(out, name).resolve() for name in result.files}
        for path in parsed.files:
            if path.resolve() in written:
                raise InputError(f"{path}: the results would replace it. Choose another folder.")
        result.write(out)
    return result


def read_network(edges: Any = None, **settings: Any) -> Network:
    """The network that an analysis with these settings would work on."""
    return load_network(OnNetwork.parse({"edges": edges, **settings}))


def run_analysis(settings: Analysis) -> NetworkResult:
    # Imported on use, because most analyses need neither igraph nor scikit-learn.
    return import_module(f"surveytao.network.{settings.home}").run(settings)
