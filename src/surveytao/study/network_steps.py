"""The workflow's job for a network analysis."""

from typing import Any

from surveytao.config.network_input import Analysis, OnNodes
from surveytao.config.source import Source
from surveytao.config.study import Study, load_study
from surveytao.digests import digest_file
from surveytao.errors import InputError
from surveytao.study.layout import NETWORK, OPINION
from surveytao.study.steps import local_folders


def analyse_network(entry: str, cores: str = "1") -> None:
    from surveytao.network.api import run_analysis

    study = load_study()
    settings = study.network[entry]
    fit = settings.choose_fit(list(study.opinion))
    update: dict[str, Any] = {"fit": OPINION / fit} if fit else {}
    if isinstance(settings, OnNodes):
        update["aliases"] = study.countries.aliases | settings.aliases
        update["units"] = (*study.countries.units, *settings.units)
    if settings.pinned:
        _fetch_files(study, entry, settings)
    result = run_analysis(settings.model_copy(update=update), int(cores))
    result.write(NETWORK / entry, study.simulate)
    for path in (NETWORK / entry).iterdir():  # the entry may once have been another analysis
        if path.suffix in (".csv", ".png", ".pdf", ".txt") and path.name not in result.files:
            path.unlink()


def _fetch_files(study: Study, entry: str, settings: Analysis) -> None:
    from surveytao.remote.gathering import gather

    where, sources = f"network.{entry}", {}
    for path, download in settings.pinned.items():
        given = {"survey": entry, "path": path} | download.model_dump(exclude_none=True)
        sources[str(path)] = Source.parse(given, where)
    if absent := gather(sources, local_folders(study)):
        raise InputError("\n".join(f"{where}: {advice}" for advice in absent.values()))
    for path, download in settings.pinned.items():
        if (found := digest_file(path)) != download.sha256:
            raise InputError(f"{path}: its checksum is {found}, not the sha256 of {where}.")
