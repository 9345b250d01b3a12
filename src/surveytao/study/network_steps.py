"""The workflow's job for a network analysis."""

from pathlib import Path
from typing import Any

from surveytao.config.network_input import OnNetwork
from surveytao.config.source import Source
from surveytao.config.study import Study, load_study
from surveytao.digests import digest_file
from surveytao.errors import InputError
from surveytao.study.layout import NETWORK, OPINION
from surveytao.study.steps import local_folders


def analyse_network(entry: str) -> None:
    from surveytao.network.api import run_analysis

    study = load_study()
    settings = study.network[entry]
    fit = settings.choose_fit(list(study.opinion))
    update: dict[str, Any] = {"fit": OPINION / fit} if fit else {}
    if isinstance(settings, OnNetwork):
        update["aliases"] = study.countries.aliases | settings.aliases
        update["units"] = (*study.countries.units, *settings.units)
        if settings.sha256:
            _fetch_ties(study, entry, settings)
    result = run_analysis(settings.model_copy(update=update))
    result.write(NETWORK / entry, study.simulate)
    for path in (NETWORK / entry).iterdir():  # the entry may once have been another analysis
        if path.suffix in (".csv", ".png", ".pdf") and path.name not in result.files:
            path.unlink()


def _fetch_ties(study: Study, entry: str, settings: OnNetwork) -> None:
    from surveytao.remote.gathering import gather

    path: Path = settings.tie_file
    given = {"survey": entry, "path": path, "url": settings.url, "sha256": settings.sha256}
    source = Source.parse({k: v for k, v in given.items() if v}, f"network.{entry}")
    if absent := gather({entry: source}, local_folders(study)):
        raise InputError(f"network.{entry}: {absent[entry]}")
    if (found := digest_file(path)) != settings.sha256:
        raise InputError(f"{path}: its checksum is {found}, not the sha256 of network.{entry}.")
